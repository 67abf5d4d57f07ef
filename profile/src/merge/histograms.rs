//! Sums the histograms of loops.

use super::coalesce_by_key;
use crate::model::{Bin, Function, Histograms};

/// A histogram must cover all entries of its loop, so it is dropped if one side entered the loop and has none.
pub(super) fn merge_histograms(first: &Function, second: &Function) -> Vec<Histograms> {
    let mut is_missing = vec![false; first.loops.len()];
    for side in [first, second] {
        let mut lacks: Vec<_> = side.loops.iter().map(|counts| counts.entries != Some(0)).collect();
        side.histograms.iter().for_each(|histograms| lacks[histograms.loop_id] = false);
        is_missing.iter_mut().zip(lacks).for_each(|(is_missing, lacks)| *is_missing |= lacks);
    }
    let all = first.histograms.iter().chain(&second.histograms);
    let mut merged = all.filter(|histograms| !is_missing[histograms.loop_id]).cloned().collect();
    normalize_histograms(&mut merged);
    merged
}

/// Sorts and coalesces `all` to one item for each loop, with one bin for each power of two.
pub(super) fn normalize_histograms(all: &mut Vec<Histograms>) {
    coalesce_by_key(
        all,
        |histograms| histograms.loop_id,
        |sum, addend| {
            sum.timed_entries = sum.timed_entries.saturating_add(addend.timed_entries);
            for (sum, addend) in [(&mut sum.trips, &addend.trips), (&mut sum.cycles, &addend.cycles)] {
                if sum.is_empty() || addend.is_empty() { sum.clear() } else { sum.extend(addend) }
            }
        },
    );
    for bins in all.iter_mut().flat_map(|histograms| [&mut histograms.trips, &mut histograms.cycles]) {
        // The runtime bins times in ticks, so their bounds in cycles are not powers of two. The mean decides.
        coalesce_by_key(bins, |bin| (bin.sum / bin.entries.max(1)).checked_ilog2(), Bin::add_values);
    }
}

impl Bin {
    fn add_values(&mut self, other: &Bin) {
        self.entries = self.entries.saturating_add(other.entries);
        self.sum = self.sum.saturating_add(other.sum);
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
    }
}
