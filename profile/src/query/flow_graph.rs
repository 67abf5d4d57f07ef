//! The executed part of a function's control flow graph.

use super::hot_path::collect_successors;
use super::{Analysis, AnalyzedFunction, Time};
use crate::estimate::Cost;
use crate::model::{Count, is_executed, sum_saturating};
use std::collections::BTreeMap;
use std::ops::Range;

/// A control flow graph with one node for each executed label.
pub struct FlowGraph {
    /// In the order of the listing.
    pub nodes: Vec<FlowNode>,
    /// Execution counts, keyed by the indices of the source and target nodes.
    pub edges: BTreeMap<(usize, usize), u64>,
}

/// The instructions under one label, across calls. A node without instructions represents all indirect jumps.
pub struct FlowNode {
    pub instruction_indices: Range<usize>,
    pub count: Count,
    pub instructions: Count,
    pub self_time: Option<Time>,
}

impl Analysis<'_> {
    pub fn build_flow_graph(&self, analyzed: &AnalyzedFunction) -> FlowGraph {
        let (function, code) = (analyzed.function, &analyzed.function.code);
        let (successors, virtual_node) = (collect_successors(function), code.blocks.len());
        let (mut nodes, mut node_by_block) = (Vec::new(), vec![None; virtual_node + 1]);
        let blocks: Vec<_> = (0..virtual_node).collect();
        for run in blocks.chunk_by(|_, &next| code.blocks[next].label.is_empty()) {
            let instruction_indices = code.get_block_range(run[0]).start..code.get_block_range(run[run.len() - 1]).end;
            let cost = Cost::sum_costs(run.iter().map(|&block| &analyzed.blocks[block]));
            if is_executed(cost.instructions) {
                run.iter().for_each(|&block| node_by_block[block] = Some(nodes.len()));
                let (count, instructions) = (function.blocks[run[0]], cost.instructions);
                nodes.push(FlowNode {
                    instruction_indices,
                    count,
                    instructions,
                    self_time: cost.estimate_time(&self.summary),
                });
            }
        }
        if let entry_count @ 1.. = sum_saturating(successors[virtual_node].iter().map(|&(_, count)| count)) {
            node_by_block[virtual_node] = Some(nodes.len());
            nodes.push(FlowNode {
                instruction_indices: 0..0,
                count: Some(entry_count),
                instructions: Some(0),
                self_time: None,
            });
        }

        let mut edges = BTreeMap::<_, u64>::new();
        for (from, successors) in successors.iter().enumerate() {
            for &(to, count) in
                successors.iter().filter(|&&(to, _)| to == virtual_node || !code.blocks[to].label.is_empty())
            {
                let Some(endpoints) = node_by_block[from].zip(node_by_block[to]) else { continue };
                // The edge after a call is not taken if the call does not return.
                if let count @ 1.. = count.min(nodes[endpoints.1].count.unwrap_or(count)) {
                    let sum = edges.entry(endpoints).or_default();
                    *sum = sum.saturating_add(count);
                }
            }
        }
        FlowGraph { nodes, edges }
    }
}
