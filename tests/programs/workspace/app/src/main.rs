use std::hint::black_box;

#[inline(never)]
fn sum_even_digit_counts(values: &[u64]) -> u64 {
    values.iter().map(|&value| digits::count_digits(value)).filter(|digits| digits % 2 == 0).sum()
}

#[inline(never)]
fn loop_until_panic(last: u64) {
    for round in 1.. {
        check_round(round, last);
    }
}

fn main() {
    let values: Vec<u64> = (1000..1000 + twice::twice!(500)).collect();
    std::panic::set_hook(Box::new(|_| {}));
    std::thread::scope(|scope| {
        let threads = [(); 4].map(|()| scope.spawn(|| (sum_even_digit_counts(&values), std::panic::catch_unwind(|| loop_until_panic(black_box(50))).is_err())));
        println!("{:?} {}", threads.map(|thread| thread.join().unwrap()), env!("DIGITS"));
    });
}

#[inline(never)]
fn check_round(round: u64, last: u64) {
    assert!(black_box(round) < last);
}
