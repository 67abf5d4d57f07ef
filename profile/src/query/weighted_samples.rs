//! Splits a metric into weighted samples with stacks, which sum to the rows of the reports.

use super::Analysis;
use super::call_tree::{NodeId, NodeLocation, NodeSamples};
use crate::model::sum_saturating;
use rustc_hash::FxHashMap;

/// The unit of the weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metric {
    Cycles,
    Instructions,
    /// An index into [`CallTree::events`](super::CallTree::events).
    Event(usize),
}

/// The part of a metric at one location under one caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WeightedSample {
    /// `None` at the start of a stack, and where no stack is known.
    pub caller: Option<NodeId>,
    /// `None` for the time that is in no function's row.
    pub location: Option<NodeLocation>,
    pub value: u64,
}

impl Analysis<'_> {
    /// The metrics that the profile has. The first is the best indicator of where time was spent.
    pub fn get_metrics(&self) -> Vec<Metric> {
        let mut blocks = self.analyzed_functions.iter().flat_map(|analyzed| &analyzed.blocks);
        let is_timed = blocks.any(|block| block.estimate_time(&self.summary).is_some());
        let events = (0..self.get_call_tree().events.len()).map(Metric::Event);
        is_timed.then_some(Metric::Cycles).into_iter().chain([Metric::Instructions]).chain(events).collect()
    }

    pub fn get_metric_name(&self, metric: Metric) -> &str {
        match metric {
            Metric::Cycles => "cycles",
            // The hardware event of this name also counts library code, so it needs a distinct name.
            Metric::Event(event) if self.get_call_tree().events[event].name == "instructions" => "sampled-instructions",
            Metric::Event(event) if self.get_call_tree().events[event].name == "cycles" => "sampled-cycles",
            Metric::Instructions => "instructions",
            Metric::Event(event) => &self.get_call_tree().events[event].name,
        }
    }

    /// Whether the weighted samples of `metric` have callers.
    pub fn has_stacks(&self, metric: Metric) -> bool {
        match metric {
            Metric::Cycles => self.summary.is_sampled() && self.get_call_tree().time.sum.count > 0,
            Metric::Instructions => false,
            Metric::Event(_) => true,
        }
    }

    /// Returns only samples with a nonzero value.
    pub fn get_weighted_samples(&self, metric: Metric) -> Vec<WeightedSample> {
        let mut weighted_samples = match metric {
            Metric::Cycles => self.weigh_by_time(),
            Metric::Instructions => self.weigh_by_instructions(),
            Metric::Event(event) => self.weigh_by_samples(&self.get_call_tree().events[event]).collect(),
        };
        weighted_samples.retain(|sample| sample.value > 0);
        weighted_samples
    }

    fn weigh_by_instructions(&self) -> Vec<WeightedSample> {
        let weighted_samples = self.analyzed_functions.iter().flat_map(|analyzed| {
            analyzed.instructions.iter().enumerate().map(|(instruction_index, cost)| WeightedSample {
                caller: None,
                location: Some(NodeLocation::Code { function: analyzed.index, instruction: Some(instruction_index) }),
                value: cost.instructions.unwrap_or(0),
            })
        });
        weighted_samples.filter(|sample| sample.value > 0).collect()
    }

    fn weigh_by_samples(&self, weights: &NodeSamples) -> impl Iterator<Item = WeightedSample> {
        let nodes = self.get_call_tree().nodes.iter().zip(&weights.exclusive);
        nodes.map(|(node, exclusive)| WeightedSample {
            caller: node.caller,
            location: Some(node.location),
            value: exclusive.weight,
        })
    }

    /// A long run keeps only a subset of its stacks, but all samples by instruction. So the latter give each
    /// instruction's time, and the stacks only split it among the callers.
    fn weigh_by_time(&self) -> Vec<WeightedSample> {
        let (tree, mut weighted_samples) = (self.get_call_tree(), Vec::new());
        let mut callers = FxHashMap::<_, Vec<_>>::default();
        if self.has_stacks(Metric::Cycles) {
            weighted_samples.extend(
                self.weigh_by_samples(&tree.time)
                    .filter(|sample| !matches!(sample.location, Some(NodeLocation::Code { .. }))),
            );
            for (id, node) in tree.nodes.iter().enumerate() {
                let NodeLocation::Code { function, instruction } = node.location else { continue };
                let (exclusive, inclusive) = (tree.time.exclusive[id].weight, tree.time.inclusive[id].weight);
                let at_instruction = instruction.map(|_| (instruction, exclusive));
                for (key, weight) in
                    at_instruction.into_iter().chain([(None, inclusive)]).filter(|&(_, weight)| weight > 0)
                {
                    callers.entry((function, key)).or_default().push((node.caller, weight));
                }
            }
        }
        for analyzed in &self.analyzed_functions {
            for (instruction_index, cycles) in self.get_self_cycles(analyzed) {
                let location =
                    Some(NodeLocation::Code { function: analyzed.index, instruction: Some(instruction_index) });
                let known =
                    [Some(instruction_index), None].into_iter().find_map(|key| callers.get(&(analyzed.index, key)));
                let shares = split_proportionally(cycles, known.map_or(&[(None, 1)], Vec::as_slice));
                weighted_samples.extend(shares.map(|(caller, value)| WeightedSample { caller, location, value }));
            }
        }
        let unattributed = self
            .summary
            .program_cycles
            .map_or(0, u64::from)
            .saturating_sub(sum_saturating(weighted_samples.iter().map(|sample| sample.value)));
        weighted_samples.push(WeightedSample { caller: None, location: None, value: unattributed });
        weighted_samples
    }

    /// The instructions with a nonzero time. If only the block has a time, its first instruction gets all of it.
    fn get_self_cycles(&self, analyzed: &super::AnalyzedFunction) -> Vec<(usize, u64)> {
        let get_cycles = |cost: &super::Cost| cost.estimate_time(&self.summary).map(|time| time.cycles.0);
        let mut results = Vec::new();
        for (block, cost) in analyzed.blocks.iter().enumerate() {
            let Some(block_cycles @ 1..) = get_cycles(cost) else { continue };
            let range = analyzed.function.code.get_block_range(block);
            let instruction_cycles = range.clone().map(|instruction_index| {
                Some((instruction_index, get_cycles(&analyzed.instructions[instruction_index])?))
            });
            results.extend(
                instruction_cycles.collect::<Option<Vec<_>>>().unwrap_or_else(|| vec![(range.start, block_cycles)]),
            );
        }
        results.retain(|&(_, cycles)| cycles > 0);
        results
    }

    /// The display name of the time that is in no function's row.
    pub fn get_unattributed_name(&self) -> &'static str {
        if self.has_stacks(Metric::Cycles) { "[unsampled]" } else { "[libraries and kernel]" }
    }
}

/// Splits `value` in proportion to `weights`, which must not all be 0. The shares sum to `value` exactly.
fn split_proportionally<T: Copy>(value: u64, weights: &[(T, u64)]) -> impl Iterator<Item = (T, u64)> {
    let all: u128 = weights.iter().map(|&(_, weight)| u128::from(weight)).sum();
    weights.iter().scan((value, all), |(remaining, all), &(key, weight)| {
        let share = (u128::from(*remaining) * u128::from(weight) / (*all).max(1)) as u64;
        (*remaining, *all) = (*remaining - share, *all - u128::from(weight));
        Some((key, share))
    })
}

#[cfg(test)]
mod tests {
    use super::split_proportionally;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn preserves_sum_of_shares(value: u64, weights in prop::collection::vec((Just(()), 1..=u64::MAX), 1..9)) {
            prop_assert_eq!(split_proportionally(value, &weights).map(|(_, share)| share).sum::<u64>(), value);
        }
    }

    #[test]
    fn splits_in_proportion_to_weights() {
        assert_eq!(Vec::from_iter(split_proportionally(100, &[('a', 1), ('b', 3)])), [('a', 25), ('b', 75)]);
    }
}
