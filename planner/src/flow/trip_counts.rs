//! Computes the trip count of a timed loop entry from the existing counters.
//!
//! A loop's iteration count is a linear combination of flow edge counts. The potential of a vertex is the sum of the
//! coefficients on the spanning tree's path to it. Along any walk, the tree edges then sum to a difference of
//! potentials, and the remainder is a sum over the edges with counters.

use super::counters::{CounterId, Counters, FlowEdge, Vertex, get_vertex_count};
use super::expressions::find_iteration_edges;
use super::graph::{Graph, ProbeSite};
use super::loops::LoopForest;
use instrcc_profile::model::code::LoopId;
use rustc_hash::FxHashMap;
use std::ops::Range;

/// More terms would make each timed entry slow. Such a loop gets no trip count histogram.
const MAX_TERM_COUNT: usize = 2000;

/// A value that grows by 1 with each iteration: the sum of the terms, plus an offset that depends on the probe site.
#[derive(Debug)]
pub struct TripCountExpression {
    pub terms: Vec<Term>,
    entry_offsets: FxHashMap<FlowEdge, i64>,
    exit_offsets: FxHashMap<FlowEdge, i64>,
}

/// `factor * (counter / step)`.
#[derive(Clone, Copy, Debug)]
pub struct Term {
    pub counter: CounterId,
    pub factor: i64,
    pub step: i64,
}

impl TripCountExpression {
    /// By loop. `None` unless the loop is timed, has a single header and needs at most `MAX_TERM_COUNT` terms.
    pub fn build_all(graph: &Graph, forest: &LoopForest, counters: &Counters) -> Vec<Option<Self>> {
        let tree = SpanningTree::new(graph, counters);
        let build_expression =
            |id: LoopId| forest.loops[id].is_timed.then(|| Self::new(graph, forest, counters, &tree, id))?;
        forest.iterate_loops().map(build_expression).collect()
    }

    /// For a probe that follows the site's own counter.
    pub fn get_entry_offset(&self, site: ProbeSite) -> Option<i64> {
        self.entry_offsets.get(&FlowEdge::from_site(site)?).copied()
    }

    /// For a probe that precedes an edge's counter, or follows a block's.
    pub fn get_exit_offset(&self, site: ProbeSite) -> Option<i64> {
        self.exit_offsets.get(&FlowEdge::from_site(site)?).copied()
    }

    fn new(graph: &Graph, forest: &LoopForest, counters: &Counters, tree: &SpanningTree, id: LoopId) -> Option<Self> {
        let mut coefficients = FxHashMap::<FlowEdge, i64>::default();
        for (flow_edge, coefficient) in find_iteration_edges(graph, forest, id)? {
            *coefficients.entry(flow_edge).or_default() += coefficient;
        }
        let get_potential = tree.compute_potentials(graph, &coefficients);
        let get_coefficient = |flow_edge| coefficients.get(&flow_edge).copied().unwrap_or(0);
        let mut expression = TripCountExpression {
            terms: Vec::new(),
            entry_offsets: FxHashMap::default(),
            exit_offsets: FxHashMap::default(),
        };
        let mut internal_edges = Vec::new();
        for &node in &forest.loops[id].nodes {
            internal_edges.extend(graph.to_block_id(node).map(FlowEdge::Block));
            for arc in forest.iterate_incoming(node) {
                let Some(flow_edge) = FlowEdge::from_site(arc.site).filter(|_| !forest.contains(id, arc.from)) else {
                    continue;
                };
                expression.entry_offsets.insert(flow_edge, get_potential(flow_edge.get_endpoints(graph).1));
            }
            for arc in forest.iterate_outgoing(node) {
                let Some(flow_edge) = FlowEdge::from_site(arc.site) else { continue };
                let (from, to) = flow_edge.get_endpoints(graph);
                match (flow_edge, forest.contains(id, arc.to)) {
                    (FlowEdge::Edge(_), true) => internal_edges.push(flow_edge),
                    (FlowEdge::Edge(_), false) => {
                        _ = expression.exit_offsets.insert(flow_edge, get_potential(from) + get_coefficient(flow_edge))
                    }
                    (FlowEdge::Block(_), false) => _ = expression.exit_offsets.insert(flow_edge, get_potential(to)),
                    (FlowEdge::Block(_), true) => {}
                }
            }
        }
        for flow_edge in internal_edges {
            let (from, to) = flow_edge.get_endpoints(graph);
            let factor = get_coefficient(flow_edge) - (get_potential(to) - get_potential(from));
            let counter = counters
                .get_counter(flow_edge)
                .map(|counter| (counter, 1))
                .or_else(|| tree.induction_counters.get(&flow_edge).copied());
            expression.terms.extend(counter.filter(|_| factor != 0).map(|(counter, step)| Term {
                counter,
                factor,
                step,
            }));
        }
        (expression.terms.len() <= MAX_TERM_COUNT).then_some(expression)
    }
}

struct SpanningTree {
    /// For each vertex, the preorder indices of it and its descendants.
    preorder_ranges: Vec<Range<usize>>,
    child_by_edge: FxHashMap<FlowEdge, Vertex>,
    /// The counter and the step of each block that an induction variable counts.
    induction_counters: FxHashMap<FlowEdge, (CounterId, i64)>,
}

impl SpanningTree {
    fn new(graph: &Graph, counters: &Counters) -> Self {
        let preorder = counters.traverse_tree(graph);
        let mut preorder_ranges = vec![0..0; get_vertex_count(graph)];
        for (index, &(vertex, parent_edge)) in preorder.iter().enumerate().rev() {
            preorder_ranges[vertex] = index..preorder_ranges[vertex].end.max(index + 1);
            if let Some((from, to)) = parent_edge.map(|flow_edge| flow_edge.get_endpoints(graph)) {
                let parent = from + to - vertex;
                preorder_ranges[parent].end = preorder_ranges[parent].end.max(preorder_ranges[vertex].end);
            }
        }
        let induction_counters = counters.inductions.iter().enumerate();
        SpanningTree {
            preorder_ranges,
            child_by_edge: preorder
                .into_iter()
                .filter_map(|(vertex, parent_edge)| Some((parent_edge?, vertex)))
                .collect(),
            induction_counters: induction_counters
                .map(|(counter, induction)| (FlowEdge::Block(induction.block), (counter, induction.step)))
                .collect(),
        }
    }

    fn compute_potentials(
        &self,
        graph: &Graph,
        coefficients: &FxHashMap<FlowEdge, i64>,
    ) -> impl Fn(Vertex) -> i64 + use<'_> {
        let mut prefix_sums = Vec::new();
        for (flow_edge, &coefficient) in coefficients {
            let Some(&child) = self.child_by_edge.get(flow_edge) else { continue };
            let delta = if flow_edge.get_endpoints(graph).1 == child { coefficient } else { -coefficient };
            prefix_sums.extend([(self.preorder_ranges[child].start, delta), (self.preorder_ranges[child].end, -delta)]);
        }
        prefix_sums.sort_unstable();
        for index in 1..prefix_sums.len() {
            prefix_sums[index].1 += prefix_sums[index - 1].1;
        }
        move |vertex| {
            let prefix_length = prefix_sums.partition_point(|&(index, _)| index <= self.preorder_ranges[vertex].start);
            prefix_length.checked_sub(1).map_or(0, |last| prefix_sums[last].1)
        }
    }
}
