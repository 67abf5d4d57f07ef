//! The program, its build script and its macro all use this.

#[inline(never)]
pub fn count_digits(mut number: u64) -> u64 {
    let mut digits = 0;
    while number > 0 {
        number = std::hint::black_box(number / 10);
        digits += 1;
    }
    digits
}

#[test]
fn counts_seven_digits_in_a_million() {
    assert_eq!(count_digits(std::hint::black_box(1_000_000)), 7);
}

/// ```
/// assert_eq!(digits::count_digits(12), 2);
/// ```
pub struct DocumentationTest;
