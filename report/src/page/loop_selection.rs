//! Which loops get a flow graph and a pipeline.

use instrcc_profile::model::Cycles;
use instrcc_profile::query::{Analysis, Frame, LoopRow, Metric, Time};
use std::cmp::Reverse;

/// The number of additional loops that are selected for the loops that they call.
const MAX_CALLERS: usize = 4;
/// Such a loop takes at least the run's time divided by this.
const MIN_CALLER_SHARE_DIVISOR: u64 = 10;

pub struct LoopSelection<'a> {
    /// Sorted by the time during which each was the innermost loop on the stack.
    hottest: Vec<&'a LoopRow<'a>>,
    /// Sorted by the inclusive time of their own blocks.
    callers: Vec<&'a LoopRow<'a>>,
}

impl<'a> LoopSelection<'a> {
    pub fn new(analysis: &Analysis, loops: &'a [LoopRow<'a>]) -> Self {
        let (mut innermost, mut node_loops) = (vec![Cycles::ZERO; loops.len()], Vec::new());
        for flame_node in analysis.build_flame_graph(loops, Metric::Cycles) {
            let row = if let Frame::Loop(row) = flame_node.frame {
                Some(row)
            } else {
                flame_node.parent.and_then(|parent| node_loops[parent])
            };
            row.inspect(|&row| innermost[row] += Cycles(flame_node.self_weight));
            node_loops.push(row);
        }
        let get_cycles = |time: Option<Time>| time.map_or(Cycles::ZERO, |time| time.cycles);
        let mut with_callees: Vec<_> = loops.iter().map(|row| get_cycles(row.inclusive_time)).collect();
        for row in loops {
            row.parent.inspect(|&outer| with_callees[outer] = with_callees[outer] - get_cycles(row.inclusive_time));
        }
        let rank_loops = |get_weight: &dyn Fn(usize) -> Cycles, min: Cycles| {
            let mut rows: Vec<_> = (0..loops.len()).filter(|&row| get_weight(row) >= min).collect();
            rows.sort_by_key(|&row| (Reverse(get_weight(row)), loops[row].get_hotness()));
            rows.into_iter().map(|row| &loops[row]).collect()
        };
        Self {
            hottest: rank_loops(&|row| innermost[row].max(get_cycles(loops[row].self_time)), Cycles::ZERO),
            callers: rank_loops(
                &|row| with_callees[row],
                analysis.summary.program_cycles.map_or(Cycles(u64::MAX), |total| total / MIN_CALLER_SHARE_DIVISOR),
            ),
        }
    }

    /// The `count` hottest, and a few that call hot loops.
    pub fn iter_loops(&self, count: usize) -> impl Iterator<Item = &'a LoopRow<'a>> {
        let hottest = &self.hottest[..count.min(self.hottest.len())];
        let callers = self.callers.iter().filter(|row| hottest.iter().all(|selected| selected.id != row.id));
        hottest.iter().chain(callers.take(MAX_CALLERS)).copied()
    }
}
