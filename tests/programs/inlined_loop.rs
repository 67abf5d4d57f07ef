//! An inlined loop with more live values than registers. LLVM gives its spills and merged instructions line 0.

use std::hint::black_box;

#[inline(never)]
fn mix_bits(value: u64) -> u64 {
    black_box(value ^ 1)
}

#[inline(always)]
fn update_state(mut state: [u64; 9], round_count: u64) -> u64 {
    let mut round = 0;
    while round < round_count {
        let [a, b, c, d, e, f, g, h, i] = state;
        state = if mix_bits(a) & 1 == 0 {
            [b + 1, mix_bits(c), d ^ a, e, f + c, g, h ^ i, i, a]
        } else {
            [c + 1, mix_bits(d), e ^ b, f, g + d, h, i ^ a, a, b]
        };
        round += 1;
    }
    state.iter().fold(0, |sum, value| sum ^ value)
}

fn main() {
    let (state, round_count) = black_box(([1, 2, 3, 4, 5, 6, 7, 8, 9], 1000));
    let result = update_state(state, round_count);
    println!("{result}");
}
