use std::path::Path;

fn main() {
    let programs = std::env::var("PROGRAMS").unwrap();
    cc::Build::new().file(Path::new(&programs).join("work.c")).file("count_down.S").compile("native");
}
