//! The most frequent path through one iteration of a loop.
//!
//! Edge counts do not determine a path's count, because branches can be correlated. They bound it: no path is taken more
//! often than its rarest edge, which is its *bottleneck*. The hot path is the one with the largest bottleneck. If one
//! path is taken in more than half of the iterations, it is therefore that one.

use super::LoopRow;
use crate::model::Function;
use crate::model::code::{EdgeKind, InstructionKind};
use std::collections::{BTreeMap, BinaryHeap};
use std::fmt;

/// A path that is certain to be taken in a smaller share of the iterations is not hot.
pub const MIN_HOT_PATH_SHARE: f64 = 0.1;

/// One iteration through a loop's own blocks.
#[derive(Clone, Debug, PartialEq)]
pub struct HotPath {
    /// In execution order. The last one has an edge back to the first.
    pub blocks: Vec<usize>,
    /// The indices of the instructions of `blocks`.
    pub instructions: Vec<usize>,
    /// The share of the iterations that take the path if its branches are independent, within the two bounds.
    pub share: f64,
    /// The lower bound of the share, which applies if no iteration deviates from the path at two branches.
    pub min_share: f64,
    /// The upper bound of the share: the bottleneck divided by the iterations.
    pub max_share: f64,
}

/// Why a loop has no hot path.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NoHotPath {
    NoCycle,
    /// `max_share` is the largest upper bound of any path, and is below [`MIN_HOT_PATH_SHARE`].
    OnlyRarePaths {
        max_share: f64,
    },
}

impl fmt::Display for NoHotPath {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NoCycle => write!(formatter, "no iteration leads to the next without entering an inner loop"),
            Self::OnlyRarePaths { max_share } => write!(
                formatter,
                "no path outside inner loops is taken in more than {:.1}% of the iterations; a hot path needs {:.0}%",
                (1000.0 * max_share).ceil() / 10.0,
                100.0 * MIN_HOT_PATH_SHARE
            ),
        }
    }
}

impl LoopRow<'_> {
    pub fn find_hot_path(&self) -> Result<HotPath, NoHotPath> {
        let graph = IterationGraph::new(self).ok_or(NoHotPath::NoCycle)?;
        let (_, bottleneck) =
            (graph.find_best_path(f64::INFINITY, |score, _, count| score.min(count))).ok_or(NoHotPath::NoCycle)?;
        // Several paths can share the bottleneck. The most probable of them is selected.
        let start_count = graph.node_counts[graph.start];
        let (nodes, expected_count) = graph
            .find_best_path(start_count, |score, from, count| match count >= bottleneck {
                true => (score * (count / graph.node_counts[from])).max(f64::MIN_POSITIVE),
                false => 0.0,
            })
            .ok_or(NoHotPath::NoCycle)?;

        let iterations = self.iterations.filter(|&count| count > 0).map_or(start_count, |count| count as f64);
        let max_share = (bottleneck / iterations).min(1.0);
        if max_share < MIN_HOT_PATH_SHARE {
            return Err(NoHotPath::OnlyRarePaths { max_share });
        }
        let min_share = ((start_count - graph.count_deviations(&nodes)) / iterations).clamp(0.0, max_share);
        let share = (expected_count / iterations).clamp(min_share, max_share);
        let code = &self.analyzed.function.code;
        let blocks: Vec<_> = nodes.into_iter().filter(|&node| node < code.blocks.len()).collect();
        let instructions = blocks.iter().flat_map(|&block| code.get_block_range(block)).collect();
        Ok(HotPath { blocks, instructions, share, min_share, max_share })
    }
}

/// The executed edges between a loop's own blocks and the virtual node of [`collect_successors`].
struct IterationGraph {
    /// The node at which each iteration starts.
    start: usize,
    /// By node, the count of the edge to each successor. An edge to `start` also counts the exits from the loop at its
    /// source, because an iteration that ends there has executed the same instructions.
    successors: Vec<BTreeMap<usize, f64>>,
    /// By node, the number of executions, which is at least the sum of its `successors`.
    node_counts: Vec<f64>,
}

impl IterationGraph {
    fn new(row: &LoopRow) -> Option<Self> {
        let (function, code) = (row.analyzed.function, &row.analyzed.function.code);
        let (header, virtual_node) = (code.loops[row.index].header.to_index(), code.blocks.len());
        let is_nested = code.mark_nested_loops([row.index]);
        let get_loop = |block: usize| code.blocks[block].innermost_loop.map(|id| id.to_index());
        let is_own = |node: usize| node == virtual_node || get_loop(node) == Some(row.index);
        let is_inside = |node: usize| node == virtual_node || get_loop(node).is_some_and(|id| is_nested[id]);
        let get_block_count = |node: usize| function.blocks.get(node).copied().flatten().map(|count| count as f64);

        let own_blocks = (0..virtual_node).filter(|&block| is_own(block));
        let hottest_block = own_blocks.max_by_key(|&block| (function.blocks[block], block == header))?;
        let all_successors = collect_successors(function);
        // The iterations of a threaded interpreter are its dispatches, which outnumber the executions of any handler.
        let is_threaded = function.blocks[hottest_block].is_some_and(|count| row.iterations > Some(count))
            && all_successors[virtual_node].iter().any(|&(to, count)| count > 0 && is_own(to));
        let start = if is_threaded { virtual_node } else { hottest_block };

        let mut successors = vec![BTreeMap::new(); virtual_node + 1];
        let mut node_counts = vec![0.0; virtual_node + 1];
        for (from, edges) in all_successors.iter().enumerate().filter(|&(from, _)| is_own(from)) {
            let mut inside_count = 0.0;
            for &(to, count) in edges.iter().filter(|&&(_, count)| count > 0) {
                node_counts[from] += count as f64;
                inside_count += if is_inside(to) { count as f64 } else { 0.0 };
                if is_own(to) {
                    *successors[from].entry(to).or_default() += count as f64;
                }
            }
            node_counts[from] = node_counts[from].max(get_block_count(from).unwrap_or(0.0));
            let exit_count = node_counts[from] - inside_count;
            successors[from].entry(start).and_modify(|count| *count += exit_count);
            // The count of a call's edge includes the calls that did not return, and inexact counts can be inconsistent.
            for (&to, count) in &mut successors[from] {
                *count = [from, to].into_iter().filter_map(get_block_count).fold(*count, f64::min);
            }
        }
        Some(Self { start, successors, node_counts })
    }

    /// Dijkstra's algorithm, for the path from `start` back to `start` with the highest positive score. Returns its nodes
    /// and its score. `extend_score` takes a path's score, its last node and an edge's count, and must not increase the
    /// score.
    fn find_best_path(
        &self,
        initial_score: f64,
        extend_score: impl Fn(f64, usize, f64) -> f64,
    ) -> Option<(Vec<usize>, f64)> {
        let mut predecessors = vec![None; self.successors.len()];
        // The bit patterns of positive floats have the same order as their values.
        let mut queue = BinaryHeap::new();
        let (mut node, mut score) = (self.start, initial_score);
        loop {
            let extended = self.successors[node].iter().map(|(&to, &count)| (extend_score(score, node, count), to));
            queue.extend(extended.filter(|&(score, _)| score > 0.0).map(|(score, to)| (score.to_bits(), to, node)));
            let (bits, to, from) = std::iter::from_fn(|| queue.pop()).find(|&(_, to, _)| predecessors[to].is_none())?;
            (node, score, predecessors[to]) = (to, f64::from_bits(bits), Some(from));
            if node == self.start {
                let get_predecessor = |&node: &usize| predecessors[node].filter(|_| node != self.start);
                let mut nodes: Vec<_> = std::iter::successors(Some(from), get_predecessor).collect();
                nodes.reverse();
                return Some((nodes, score));
            }
        }
    }

    /// The executions of `nodes` that did not continue with the next one.
    fn count_deviations(&self, nodes: &[usize]) -> f64 {
        let edges = nodes.iter().zip(nodes.iter().cycle().skip(1));
        edges.map(|(&from, to)| self.node_counts[from] - self.successors[from][to]).sum()
    }
}

/// The successors of each block, with edge counts. One additional node represents all indirect jumps.
pub(super) fn collect_successors(function: &Function) -> Vec<Vec<(usize, u64)>> {
    let code = &function.code;
    let virtual_node = code.blocks.len();
    let mut successors = vec![Vec::new(); virtual_node + 1];
    let mut has_edge = vec![false; virtual_node + 1];
    for (edge, count) in code.edges.iter().zip(&function.edges) {
        let from = edge.from.map(|from| from.to_index()).or((edge.kind == EdgeKind::Indirect).then_some(virtual_node));
        if let Some(from) = from {
            has_edge[from] = true;
            successors[from].extend(edge.to.map(|to| (to.to_index(), count.unwrap_or(0))));
        }
    }
    for block in (0..virtual_node).filter(|&block| !has_edge[block]) {
        let Some(last) = code.instructions[code.get_block_range(block)].last() else { continue };
        let count = function.blocks[block].unwrap_or(0);
        if last.kind == InstructionKind::Call {
            successors[block].extend((block + 1 < virtual_node).then_some((block + 1, count)));
        } else if last.kind != InstructionKind::Return {
            successors[block].push((virtual_node, count));
        }
    }
    successors
}
