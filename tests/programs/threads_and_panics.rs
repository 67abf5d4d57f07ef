//! Four threads each call `work` of `work.rs` with 1,000 rounds, and then panic in the 50th iteration of a loop.

use std::hint::black_box;

#[inline(never)]
fn check_round(round: u64) {
    assert!(black_box(round) < 50);
}

#[inline(never)]
fn loop_until_panic() {
    for round in 1.. {
        check_round(round);
    }
}

fn run_thread() -> (i64, bool) {
    let work = black_box(work::work as extern "C" fn(i64) -> i64);
    (work(1000), std::panic::catch_unwind(loop_until_panic).is_err())
}

fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    let threads = [(); 4].map(|()| std::thread::spawn(run_thread));
    println!("{:?}", threads.map(|thread| thread.join().unwrap()));
}
