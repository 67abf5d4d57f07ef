//! Rows by loop and thread.

use super::{Analysis, LoopRow};
use crate::model::{Count, Cycles, LoopCounts, Pass, SlotCounts, ThreadSlot, is_executed, sum_counts};
use std::cmp::Reverse;

/// The counts and time of one loop in one thread group.
pub struct ThreadRow<'a> {
    pub loop_row: &'a LoopRow<'a>,
    pub group: ThreadGroup,
    pub entries: Count,
    pub iterations: Count,
    /// With inner loops and callees.
    pub cycles: Option<Cycles>,
}

/// The threads that a [`ThreadRow`] covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ThreadGroup {
    /// A thread slot of a single run.
    ThreadSlot { number: usize, pid: u32, slot: ThreadSlot },
    /// With several runs or passes: 1 for the slot with most iterations in each run, 2 for the next, and so on. Threads have no
    /// identity across runs, and their start order varies.
    Rank(usize),
    /// All slots whose counts the profile omits.
    Others,
}

impl ThreadRow<'_> {
    /// Its fraction of the loop's iterations.
    pub fn get_iteration_share(&self) -> Option<f64> {
        crate::model::divide_counts(self.iterations, self.loop_row.iterations)
    }

    pub fn get_cycles_per_iteration(&self) -> Option<f64> {
        crate::model::divide_counts(self.cycles.map(u64::from), self.iterations)
    }
}

impl Analysis<'_> {
    /// The counts of each of `loops` in each slot that executed it, most iterations first.
    pub fn get_thread_rows<'a>(&self, loops: impl IntoIterator<Item = &'a LoopRow<'a>>) -> Vec<ThreadRow<'a>> {
        let thread_slots: Vec<_> = self.profile.iter_thread_slots().collect();
        let get_group = |number: usize, rank: usize| match (self.summary.run_count, thread_slots[number]) {
            (1, (process, &slot)) if self.summary.pass != Pass::Joined || thread_slots.len() == 1 => {
                ThreadGroup::ThreadSlot { number, pid: process.pid, slot }
            }
            _ => ThreadGroup::Rank(rank),
        };
        let mut rows: Vec<ThreadRow> = Vec::new();
        for loop_row in loops {
            let (listed, remainder) = get_counts_by_slot(loop_row);
            let build_row = |group, (LoopCounts { entries, iterations }, cycles)| ThreadRow {
                loop_row,
                group,
                entries,
                iterations,
                cycles,
            };
            let first = rows.len();
            rows.extend(
                listed.into_iter().zip(1..).map(|((number, counts), rank)| build_row(get_group(number, rank), counts)),
            );
            if has_activity(&remainder.0)
                && (remainder.0.iterations.is_some() || rows.len() == first || !loop_row.analyzed.unit.is_probe_free)
            {
                // A process with one thread lists no counts by slot.
                let single_threaded = rows.len() == first && thread_slots.len() as u64 == self.summary.run_count;
                rows.push(build_row(if single_threaded { get_group(0, 1) } else { ThreadGroup::Others }, remainder));
            }
        }
        rows
    }
}

type SlotValues = (LoopCounts, Option<Cycles>);

/// The listed slots that executed the loop, most iterations first, and the values of all unlisted slots.
fn get_counts_by_slot(loop_row: &LoopRow) -> (Vec<(usize, SlotValues)>, SlotValues) {
    let time = loop_row.get_inclusive_or_self_time().map(|time| time.cycles);
    let get_values =
        |slot: &SlotCounts| (slot.loops[loop_row.index], time.and(slot.loop_cycles.get(loop_row.index).copied()));
    let thread_slots = loop_row.analyzed.function.thread_slots.iter();
    let mut listed = Vec::from_iter(thread_slots.map(|slot| (slot.slot as usize, get_values(slot))));
    listed.retain(|(_, (counts, _))| has_activity(counts));
    listed.sort_by_key(|&(_, (counts, cycles))| Reverse((counts.iterations, cycles)));
    let get_remainder = |all: Count, field: fn(&SlotValues) -> Count| {
        Some(all?.saturating_sub(sum_counts(listed.iter().map(|(_, values)| field(values)))?))
    };
    let counts = LoopCounts {
        entries: get_remainder(loop_row.entries, |(counts, _)| counts.entries),
        iterations: get_remainder(loop_row.iterations, |(counts, _)| counts.iterations),
    };
    let cycles = get_remainder(time.map(u64::from), |(_, cycles)| cycles.map(u64::from)).map(Cycles);
    (listed, (counts, cycles))
}

fn has_activity(counts: &LoopCounts) -> bool {
    is_executed(counts.entries) || is_executed(counts.iterations)
}
