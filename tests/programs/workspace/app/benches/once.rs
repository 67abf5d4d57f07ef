fn main() {
    println!("{}", digits::count_digits(std::hint::black_box(123)));
}
