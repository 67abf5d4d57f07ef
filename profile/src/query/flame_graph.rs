//! The tree of a flame graph, in which both functions and loops are frames.

use super::call_tree::NodeLocation;
use super::{Analysis, LoopRow, Metric};
use rustc_hash::FxHashMap;

/// What a node of the flame graph represents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Frame {
    /// An index into the profile's functions.
    Function(usize),
    /// An index into the rows of the loops.
    Loop(usize),
    /// An index into [`CallTree::external_functions`](super::CallTree::external_functions).
    Library(usize),
    /// Callers that could not be unwound.
    Lost,
    /// The time that is in no function's row.
    Unattributed,
}

/// One box of the flame graph. Its weights are in the unit of the metric.
#[derive(Clone, Copy, Debug)]
pub struct FlameNode {
    /// The index of the parent, which is lower than this node's.
    pub parent: Option<usize>,
    pub frame: Frame,
    pub self_weight: u64,
    /// Includes all descendants. It is 0 for a stack that only another metric has.
    pub inclusive_weight: u64,
}

/// Finds the rows of the loops around an instruction.
pub struct LoopIndex<'a> {
    analysis: &'a Analysis<'a>,
    rows: FxHashMap<(usize, usize), usize>,
}

impl<'a> LoopIndex<'a> {
    pub fn new(analysis: &'a Analysis, loops: &[LoopRow]) -> Self {
        let rows = loops.iter().enumerate().map(|(id, row)| (row.get_key(), id));
        Self { analysis, rows: rows.collect() }
    }

    /// The row indices of the loops that contain `instruction`, innermost first.
    pub fn iter_enclosing_rows(&self, function: usize, instruction: usize) -> impl Iterator<Item = usize> {
        let loops = self.analysis.analyzed_functions[function].function.code.iter_enclosing_loops(instruction);
        loops.filter_map(move |loop_id| self.rows.get(&(function, loop_id.to_index())).copied())
    }
}

impl Analysis<'_> {
    /// Returns the nodes, each after its parent. `loops` must come from [`Self::get_loop_rows`].
    pub fn build_flame_graph(&self, loops: &[LoopRow], metric: Metric) -> Vec<FlameNode> {
        let index = LoopIndex::new(self, loops);
        let (mut nodes, mut ids, mut frames) = (Vec::new(), FxHashMap::default(), Vec::new());
        let mut add_frames = |nodes: &mut Vec<FlameNode>, mut parent: Option<usize>, location: Option<NodeLocation>| {
            match location {
                Some(NodeLocation::Code { function, instruction }) => {
                    frames.extend(
                        instruction
                            .into_iter()
                            .flat_map(|index_in_function| index.iter_enclosing_rows(function, index_in_function))
                            .map(Frame::Loop),
                    );
                    frames.push(Frame::Function(function));
                }
                Some(NodeLocation::Library(external_function)) => frames.push(Frame::Library(external_function)),
                Some(NodeLocation::Lost) => frames.push(Frame::Lost),
                None => frames.push(Frame::Unattributed),
            }
            while let Some(frame) = frames.pop() {
                parent = Some(*ids.entry((parent, frame)).or_insert_with(|| {
                    nodes.push(FlameNode { parent, frame, self_weight: 0, inclusive_weight: 0 });
                    nodes.len() - 1
                }));
            }
            parent.expect("every location has a frame")
        };

        let mut flame_by_node = Vec::new();
        for node in self.get_call_tree().nodes.iter().filter(|_| self.has_stacks(metric)) {
            flame_by_node.push(add_frames(
                &mut nodes,
                node.caller.map(|caller| flame_by_node[caller]),
                Some(node.location),
            ));
        }
        for sample in self.get_weighted_samples(metric) {
            let id = add_frames(&mut nodes, sample.caller.map(|caller| flame_by_node[caller]), sample.location);
            nodes[id].self_weight = nodes[id].self_weight.saturating_add(sample.value);
        }
        for id in (0..nodes.len()).rev() {
            let FlameNode { parent, self_weight, inclusive_weight, .. } = nodes[id];
            nodes[id].inclusive_weight = inclusive_weight.saturating_add(self_weight);
            if let Some(parent) = parent {
                nodes[parent].inclusive_weight =
                    nodes[parent].inclusive_weight.saturating_add(nodes[id].inclusive_weight);
            }
        }
        nodes
    }
}
