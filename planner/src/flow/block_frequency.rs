//! Estimates how often each node runs (Wu and Larus, "Static branch frequency and program profile
//! analysis", 1994). A bad estimate increases the overhead, but never affects a count.

use super::graph::{Arc, NodeId};
use super::loops::LoopForest;

const MAX_BACK_EDGE_PROBABILITY: f64 = 0.97;
/// Keeps deep nests and long chains within the range of a float.
const FREQUENCY_RANGE: (f64, f64) = (1e-100, 1e100);

/// Estimated executions for each entry of the function.
#[derive(Debug)]
pub struct BlockFrequencies {
    pub by_node: Vec<f64>,
}

impl BlockFrequencies {
    pub fn new(forest: &LoopForest) -> Self {
        let node_count = forest.innermost.len();
        let mut frequencies = BlockFrequencies { by_node: vec![0.0; node_count] };
        let mut trip_counts = vec![1.0; node_count];
        for id in forest.iterate_loops().rev() {
            let loop_info = &forest.loops[id];
            let first = loop_info.nodes[0];
            loop_info.nodes.iter().for_each(|&node| frequencies.by_node[node] = 0.0);
            frequencies.by_node[first] = 1.0;
            frequencies
                .propagate_frequencies(forest, &loop_info.nodes, &trip_counts, |to| forest.contains(id, Some(to)));
            let back_edge_probability: f64 = (loop_info.headers.iter())
                .filter(|&&header| forest.innermost[header] == Some(id))
                .flat_map(|&header| forest.iterate_incoming(header))
                .filter(|arc| forest.contains(id, arc.from) && !is_forward(forest, arc))
                .map(|arc| frequencies.get_arc_frequency(arc))
                .sum();
            trip_counts[first] /= 1.0 - back_edge_probability.min(MAX_BACK_EDGE_PROBABILITY);
        }
        frequencies.by_node.fill(0.0);
        for arc in forest.arcs.iter().filter(|arc| arc.from.is_none()) {
            arc.to.inspect(|&to| frequencies.by_node[to] += arc.probability);
        }
        frequencies.propagate_frequencies(forest, &forest.order, &trip_counts, |_| true);
        frequencies
    }

    fn propagate_frequencies(
        &mut self,
        forest: &LoopForest,
        nodes: &[NodeId],
        trip_counts: &[f64],
        is_in_region: impl Fn(NodeId) -> bool,
    ) {
        for &node in nodes {
            self.by_node[node] = (self.by_node[node] * trip_counts[node]).clamp(FREQUENCY_RANGE.0, FREQUENCY_RANGE.1);
            for arc in forest.iterate_outgoing(node) {
                if let Some(to) = arc.to.filter(|&to| is_forward(forest, arc) && is_in_region(to)) {
                    self.by_node[to] += self.get_arc_frequency(arc);
                }
            }
        }
    }

    pub fn get_arc_frequency(&self, arc: &Arc) -> f64 {
        arc.from.map_or(1.0, |from| self.by_node[from]) * arc.probability
    }
}

fn is_forward(forest: &LoopForest, arc: &Arc) -> bool {
    let get_rank = |node: Option<NodeId>| forest.rank[node?];
    get_rank(arc.from) < get_rank(arc.to)
}
