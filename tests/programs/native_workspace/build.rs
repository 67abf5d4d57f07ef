fn main() {
    println!("cargo::rustc-env=BUILD_SCRIPT_RESULT={}", unsafe { native::work(12) } + 11);
    cc::Build::new().file("local.c").compile("local");
}
