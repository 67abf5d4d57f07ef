//! The time of a loop, which both samples and timestamps may measure.

use super::cost::Cost;
use super::summary::Summary;
use super::time::Time;
use crate::model::code::Code;
use crate::model::{Cycles, TimestampEstimate};

/// The measurements of one loop and its inner loops.
#[derive(Clone)]
pub(crate) struct LoopCost {
    /// The cost of the loop's own blocks.
    pub exclusive: Cost,
    inner: Cost,
    timestamps: Option<TimestampEstimate>,
    /// The sum over the direct inner loops.
    inner_timestamps: Option<TimestampEstimate>,
    all_inner_have_timestamps: bool,
}

impl LoopCost {
    pub fn new(timestamps: Option<TimestampEstimate>) -> Self {
        Self {
            exclusive: Cost::ZERO,
            inner: Cost::ZERO,
            timestamps,
            inner_timestamps: None,
            all_inner_have_timestamps: true,
        }
    }

    /// Adds a direct inner loop, to which its own inner loops have been added.
    pub fn add_inner_loop(&mut self, inner: &Self) {
        self.inner.add_values(&inner.get_nest_cost());
        match (&mut self.inner_timestamps, &inner.timestamps) {
            (_, None) => self.all_inner_have_timestamps = false,
            (Some(sum), Some(timestamps)) => sum.add_values(timestamps),
            (none, timestamps) => *none = *timestamps,
        }
    }

    /// The cost of the loop and its inner loops, without callees.
    pub fn get_nest_cost(&self) -> Cost {
        Cost::sum_costs([&self.exclusive, &self.inner])
    }

    /// Uses the clock with the smaller error. Timestamps give a self time only if the loop calls nothing and all inner
    /// loops have them too. `upper_bound` is from [`find_upper_bounds`].
    pub fn estimate_self_time(&self, upper_bound: Option<Time>, summary: &Summary) -> Option<Time> {
        let usable = self.timestamps.filter(|_| !self.exclusive.has_calls && self.all_inner_have_timestamps);
        let from_timestamps = usable.map(|exclusive| Time::from_timestamps(&exclusive, self.inner_timestamps.as_ref()));
        Some(
            Time::select_more_precise(self.exclusive.estimate_time(summary), from_timestamps)?
                .clamp_to_parent(upper_bound)
                .clamp_max(summary.program_cycles)
                .with_probe_error(summary),
        )
    }

    /// The loop's timestamps or `sampled`, whichever has the smaller error.
    pub fn select_inclusive_time(&self, sampled: Option<Time>) -> Option<Time> {
        Time::select_more_precise(sampled, self.timestamps.map(|exclusive| Time::from_timestamps(&exclusive, None)))
    }
}

/// For each loop, the timestamp estimate with the lowest upper bound among the loop and its ancestors. Loop ids depend
/// on self times, so the runtime applies the same rule. It does not read stacks, so they are not used here.
pub(crate) fn find_upper_bounds(code: &Code, timestamp_estimates: &[Option<TimestampEstimate>]) -> Vec<Option<Time>> {
    let mut upper_bounds: Vec<Option<Time>> = Vec::with_capacity(timestamp_estimates.len());
    for (machine_loop, timestamps) in code.loops.iter().zip(timestamp_estimates) {
        let outer = machine_loop.parent.and_then(|parent| upper_bounds[parent]);
        let exclusive = timestamps.as_ref().map(|timestamps| Time::from_timestamps(timestamps, None));
        upper_bounds.push(outer.into_iter().chain(exclusive).min_by_key(Time::get_upper_bound));
    }
    upper_bounds
}

/// The times of one loop, in a list where a loop follows its parent.
pub(crate) struct LoopTimes {
    pub parent: Option<usize>,
    pub self_time: Option<Time>,
    pub inclusive_time: Option<Time>,
}

/// Corrects inclusive times that estimates from different clocks have made inconsistent. Afterwards each is at least
/// every self time in its nest, and at most its parent's and `run_cycles`. Where a parent and a child conflict, the one
/// with the larger error is changed.
pub(crate) fn reconcile_inclusive_times(rows: &mut [LoopTimes], run_cycles: Option<Cycles>) {
    let mut largest_inner: Vec<Option<Time>> = vec![None; rows.len()];
    let mut largest_self = vec![Cycles::ZERO; rows.len()];
    for (id, row) in rows.iter_mut().enumerate().rev() {
        let lower_bound = largest_self[id].max(row.self_time.map_or(Cycles::ZERO, |time| time.cycles));
        row.inclusive_time =
            row.inclusive_time.map(|total| total.raise_to_child(largest_inner[id]).clamp_min(lower_bound));
        if let Some(parent) = row.parent {
            largest_self[parent] = largest_self[parent].max(lower_bound);
            let candidates = [largest_inner[parent], row.inclusive_time.or(largest_inner[id])];
            largest_inner[parent] = candidates.into_iter().flatten().max_by_key(|time| time.cycles);
        }
    }
    let mut limits = Vec::with_capacity(rows.len());
    for row in rows {
        let outer = row.parent.map_or(run_cycles, |parent| limits[parent]);
        row.inclusive_time = row.inclusive_time.map(|total| total.clamp_max(outer));
        limits.push(row.inclusive_time.map(|total| total.cycles).or(outer));
    }
}
