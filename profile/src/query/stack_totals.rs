//! Sums stack samples by row, for inclusive times and event counts.

use super::call_tree::{CallTree, NodeId, NodeSamples};
use super::{Analysis, SourceLocation};
use crate::estimate::{Cost, EventCount, Time};
use crate::model::code::DebugLocationId;
use crate::model::{Cycles, Samples};

use rustc_hash::{FxHashMap, FxHashSet};
use std::hash::Hash;

/// A node, with a function and one of its debug locations.
pub(super) type UserLine = (NodeId, (usize, DebugLocationId));

/// The count of one event, or the off-CPU time, of a row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RowEvents {
    /// Includes the library functions that the row calls.
    pub exclusive: EventCount,
    /// Includes all inner loops and callees.
    pub inclusive: EventCount,
}

/// The samples whose stacks contain a row. A sample counts once, even if the row occurs several times in its stack.
#[derive(Clone, Copy, Default)]
pub(super) struct InclusiveSamples {
    pub all: Samples,
    /// The samples whose innermost frame is in the row.
    pub exclusive: Samples,
}

impl InclusiveSamples {
    pub fn get_callee_samples(&self) -> Samples {
        Samples {
            count: self.all.count.saturating_sub(self.exclusive.count),
            weight: self.all.weight.saturating_sub(self.exclusive.weight),
            variance: (self.all.variance - self.exclusive.variance).max(0.0),
            parts: self.all.parts.subtract_part(&self.exclusive.parts),
        }
    }
}

/// The time samples and event samples of all rows of one kind.
pub(super) struct StackTotals<'t, K> {
    tree: &'t CallTree,
    time: FxHashMap<K, InclusiveSamples>,
    events: Vec<(FxHashMap<K, Samples>, FxHashMap<K, InclusiveSamples>)>,
}

impl<'t, K: Copy + Eq + Hash> StackTotals<'t, K> {
    /// `get_rows` returns the rows that contain a node. `get_owner` returns the row that gets its exclusive samples.
    pub fn new<I: IntoIterator<Item = K>>(
        tree: &'t CallTree,
        get_rows: impl Fn(NodeId) -> I,
        get_owner: impl Fn(NodeId) -> Option<K>,
    ) -> Self {
        let events = tree
            .events
            .iter()
            .map(|event| (event.attribute_samples(&get_owner), tree.sum_inclusive_samples(event, &get_rows)));
        Self { tree, time: tree.sum_inclusive_samples(&tree.time, &get_rows), events: events.collect() }
    }

    pub fn get_time_samples(&self, row: K) -> InclusiveSamples {
        self.time.get(&row).copied().unwrap_or_default()
    }

    pub fn estimate_events(&self, row: K) -> Vec<RowEvents> {
        let shares = self.tree.events.iter().zip(&self.events).map(|(event, (exclusive, inclusive))| {
            let estimate_count = |samples| EventCount::from_samples(&event.name, samples, event.sum);
            let total = estimate_count(inclusive.get(&row).map_or_else(Samples::default, |inclusive| inclusive.all));
            RowEvents {
                exclusive: estimate_count(exclusive.get(&row).copied().unwrap_or_default()),
                inclusive: total.with_lost_events(event.lost),
            }
        });
        shares.collect()
    }
}

impl NodeSamples {
    pub(super) fn attribute_samples<K: Eq + Hash>(
        &self,
        get_owner: impl Fn(NodeId) -> Option<K>,
    ) -> FxHashMap<K, Samples> {
        let mut sums = FxHashMap::<K, Samples>::default();
        for (node, samples) in self.exclusive.iter().enumerate().filter(|(_, samples)| samples.count > 0) {
            if let Some(row) = get_owner(node) {
                sums.entry(row).or_default().add_values(samples);
            }
        }
        sums
    }
}

impl CallTree {
    pub(super) fn sum_inclusive_samples<K: Copy + Eq + Hash, I: IntoIterator<Item = K>>(
        &self,
        weights: &NodeSamples,
        get_rows: impl Fn(NodeId) -> I,
    ) -> FxHashMap<K, InclusiveSamples> {
        let mut sums = FxHashMap::<K, (InclusiveSamples, Option<NodeId>)>::default();
        let (mut active_rows, mut active_stack) = (FxHashSet::default(), Vec::new());
        for &node in self.preorder.iter().filter(|&&node| weights.inclusive[node].count > 0) {
            let depth = self.nodes[node].depth;
            while let Some((_, row)) = active_stack.pop_if(|&mut (row_depth, _)| row_depth >= depth) {
                active_rows.remove(&row);
            }
            for row in get_rows(node) {
                let (inclusive, last) = sums.entry(row).or_default();
                if active_rows.insert(row) {
                    active_stack.push((depth, row));
                    inclusive.all.add_values(&weights.inclusive[node]);
                }
                if last.replace(node) != Some(node) {
                    inclusive.exclusive.add_values(&weights.exclusive[node]);
                }
            }
        }
        sums.into_iter().map(|(row, (inclusive, _))| (row, inclusive)).collect()
    }
}

impl Analysis<'_> {
    /// The time of `cost` plus `callees`. `uncertainty` is time that the stacks may have misattributed.
    pub(super) fn estimate_inclusive_time(&self, cost: Cost, callees: Samples, uncertainty: Cycles) -> Option<Time> {
        let stacks = &self.get_call_tree().time;
        cost.estimate_inclusive_time(callees, uncertainty, stacks.sum, Cycles(stacks.lost), &self.summary)
    }

    /// The function and source debug locations of a node, from the inside out.
    pub(super) fn iter_node_debug_locations(&self, node: NodeId) -> impl Iterator<Item = (usize, DebugLocationId)> {
        self.get_call_tree().get_code_location(node).into_iter().flat_map(|(function, instruction)| {
            let code = &self.analyzed_functions[function].function.code;
            let innermost = instruction.and_then(|instruction| code.instructions[instruction].debug_location);
            code.iter_debug_location_ids(innermost).map(move |debug_location| (function, debug_location))
        })
    }

    fn get_location(&self, (function, debug_location): (usize, DebugLocationId)) -> SourceLocation<'_> {
        let analyzed = &self.analyzed_functions[function];
        SourceLocation::new(analyzed, &analyzed.function.code.debug_locations[debug_location as usize])
    }

    /// The innermost user line in the stack of `node`, and the node that has it.
    pub(super) fn find_user_line(&self, node: NodeId) -> Option<UserLine> {
        let lines = self.user_lines.get_or_init(|| {
            let mut lines: Vec<Option<_>> = Vec::new();
            for (id, node) in self.get_call_tree().nodes.iter().enumerate() {
                let exclusive = self
                    .iter_node_debug_locations(id)
                    .find(|&debug_location| self.get_location(debug_location).is_user_code());
                lines.push(exclusive.map(|debug_location| (id, debug_location)).or_else(|| lines[node.caller?]));
            }
            lines
        });
        lines[node]
    }

    /// For each function of a system header, the user line that led to more than two thirds of its time, if any.
    pub(super) fn find_dominant_callers(&self) -> FxHashMap<usize, SourceLocation<'_>> {
        let tree = self.get_call_tree();
        let all = tree.sum_inclusive_samples(&tree.time, |node| tree.get_function(node));
        let by_caller = tree.sum_inclusive_samples(&tree.time, |node| {
            let (_, user_debug_location) = self.find_user_line(node).filter(|&(user_node, _)| user_node != node)?;
            Some((tree.get_function(node)?, user_debug_location))
        });
        let dominant =
            by_caller.into_iter().filter(|((function, _), part)| part.all.weight > all[function].all.weight / 3 * 2);
        dominant
            .map(|((function, user_debug_location), _)| (function, self.get_location(user_debug_location)))
            .collect()
    }
}
