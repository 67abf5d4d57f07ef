//! Merges the per-thread counts of processes and runs.

use super::{add_count_slices, add_loop_counts, coalesce_by_key};
use crate::model::{Cycles, SlotCounts};
use std::cmp::Reverse;

/// The runtime has the same limit for one process. Further slots appear only in the totals.
const MAX_LISTED_SLOTS: u32 = 256;

/// Offsets the slot indices by `first`, the number of slots already merged, unless the profile has repeated runs.
pub(super) fn renumber_slots(thread_slots: &mut Vec<SlotCounts>, first: u32, is_repeated: bool) {
    if first > 0 {
        thread_slots.iter_mut().for_each(|slot| slot.blocks = Vec::new());
    }
    if !is_repeated {
        thread_slots.iter_mut().for_each(|slot| slot.slot = slot.slot.saturating_add(first));
        thread_slots.retain(|slot| slot.slot < MAX_LISTED_SLOTS);
    }
}

pub(super) fn merge_slots(sums: &mut Vec<SlotCounts>, mut addend: Vec<SlotCounts>, is_repeated: bool) {
    if is_repeated {
        sort_by_iterations(sums);
        sort_by_iterations(&mut addend);
    }
    sums.extend(addend);
    coalesce_by_key(
        sums,
        |slot| slot.slot,
        |sum, addend| {
            sum.blocks.truncate(addend.blocks.len());
            add_count_slices(&mut sum.blocks, &addend.blocks);
            add_loop_counts(&mut sum.loops, &addend.loops);
            sum.loop_cycles.resize(sum.loop_cycles.len().max(addend.loop_cycles.len()), Cycles::ZERO);
            sum.loop_cycles.iter_mut().zip(&addend.loop_cycles).for_each(|(sum, &addend)| *sum += addend);
        },
    );
}

/// Numbers the slots by rank, because threads have no identity across passes, and keeps at most `max_count`.
pub(super) fn convert_to_ranks(thread_slots: &mut Vec<SlotCounts>, max_count: usize) {
    sort_by_iterations(thread_slots);
    thread_slots.truncate(max_count);
    thread_slots.iter_mut().for_each(|slot| slot.blocks = Vec::new());
}

/// Gives each of the ranked `thread_slots` the times of the slot of the same rank in `timed`.
pub(super) fn copy_times_by_rank(thread_slots: &mut [SlotCounts], mut timed: Vec<SlotCounts>) {
    sort_by_iterations(&mut timed);
    thread_slots.iter_mut().zip(timed).for_each(|(slot, timed)| slot.loop_cycles = timed.loop_cycles);
}

/// Sorts each loop's counts and times across slots, by iterations and then by time, because threads have no identity
/// across runs.
fn sort_by_iterations(thread_slots: &mut [SlotCounts]) {
    if thread_slots.iter().any(|slot| !slot.loop_cycles.is_empty()) {
        thread_slots.iter_mut().for_each(|slot| slot.loop_cycles.resize(slot.loops.len(), Cycles::ZERO));
    }
    for id in 0..thread_slots.first().map_or(0, |slot| slot.loops.len()) {
        let mut values =
            Vec::from_iter(thread_slots.iter().map(|slot| (slot.loops[id], slot.loop_cycles.get(id).copied())));
        values.sort_by_key(|&(counts, cycles)| Reverse((counts.iterations, cycles, counts.entries)));
        for (slot, (counts, cycles)) in thread_slots.iter_mut().zip(values) {
            slot.loops[id] = counts;
            cycles.inspect(|&cycles| slot.loop_cycles[id] = cycles);
        }
    }
    thread_slots.iter_mut().zip(0..).for_each(|(slot, number)| slot.slot = number);
}
