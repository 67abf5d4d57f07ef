fn main() {
    println!("cargo::rustc-env=DIGITS={}", digits::count_digits(12345));
}
