//! Standard containers, traits and a panic, with the same instructions in every run.

use std::collections::BTreeMap;

#[inline(never)]
fn count_residues(numbers: &[u32]) -> BTreeMap<u32, usize> {
    let mut counts = BTreeMap::new();
    numbers.iter().for_each(|number| *counts.entry(number % 97).or_insert(0) += 1);
    counts
}

fn main() {
    let step = |state: &u32| Some(state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223));
    let mut numbers: Vec<u32> = std::iter::successors(Some(1), step).take(5000).collect();
    numbers.sort_unstable();
    std::panic::set_hook(Box::new(|_| {}));
    let beyond = std::panic::catch_unwind(|| numbers[count_residues(&numbers).len() * 100]);
    println!("{:?} {}", count_residues(&numbers).last_key_value(), beyond.is_err());
}
