//! The expressions that derive the counts of all blocks, edges and loops from the counters. The runtime evaluates them
//! in order (`runtime/c/dump/count_reconstruction.c`) over one array of values, which [`ValueLayout`] indexes.

use super::counters::{Counters, FlowEdge, VIRTUAL_ROOT, get_block_ending_at, get_vertex_count};
use super::graph::{Graph, NodeId, ProbeSite};
use super::loops::LoopForest;
use instrcc_abi::records::{GraphSize, LoopValue, ValueGroup};
use instrcc_profile::model::code::{BlockId, LoopId};

/// An index into the array of values.
pub type ValueId = usize;

/// The index of each value, in the order of [`ValueGroup`].
#[derive(Clone, Copy, Debug)]
pub struct ValueLayout(pub GraphSize);

/// How an expression combines its terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Sum,
    /// The maximum of the terms, the result's previous value and 0.
    Max,
    /// The sum divided by an induction step. It is invalid if any [`Operation::Check`] fails.
    Divide(i64),
    /// The sum is 0 unless the function had an unobserved exit. There is no result.
    Check,
}

/// An operand of an expression.
#[derive(Clone, Copy, Debug)]
pub struct Term {
    pub value: ValueId,
    pub is_negative: bool,
}

/// Assigns the value at index `result`.
#[derive(Clone, Debug)]
pub struct CounterExpression {
    pub result: ValueId,
    pub operation: Operation,
    pub terms: Vec<Term>,
}

impl ValueLayout {
    pub fn new(graph: &Graph, forest: &LoopForest, counters: &Counters) -> Self {
        ValueLayout(GraphSize {
            counter_count: counters.count,
            block_count: graph.blocks.len(),
            edge_count: graph.edges.len(),
            loop_count: forest.loops.len(),
        })
    }

    /// The runtime sets this value to the number of times that a signal interrupted `block` and did not resume it.
    pub fn get_interruptions_index(self, block: BlockId) -> ValueId {
        self.0.get_group_start(ValueGroup::Interruptions) + block.to_index()
    }

    pub fn get_count_index(self, flow_edge: FlowEdge) -> ValueId {
        match flow_edge {
            FlowEdge::Block(block) => self.0.get_group_start(ValueGroup::Blocks) + block.to_index(),
            FlowEdge::Edge(edge) => self.0.get_group_start(ValueGroup::Edges) + edge,
        }
    }

    pub fn get_entries_index(self, id: LoopId) -> ValueId {
        self.0.get_loop_value_index(id.to_index(), LoopValue::Entries)
    }

    pub fn get_iterations_index(self, id: LoopId) -> ValueId {
        self.0.get_loop_value_index(id.to_index(), LoopValue::Iterations)
    }
}

fn to_positive_term(value: ValueId) -> Term {
    Term { value, is_negative: false }
}

fn to_negative_term(value: ValueId) -> Term {
    Term { value, is_negative: true }
}

/// Returns the expressions in evaluation order.
pub fn build_expressions(graph: &Graph, forest: &LoopForest, counters: &Counters) -> Vec<CounterExpression> {
    let layout = ValueLayout::new(graph, forest, counters);
    let read_counter = |flow_edge, operation, counter| CounterExpression {
        result: layout.get_count_index(flow_edge),
        operation,
        terms: vec![to_positive_term(counter)],
    };
    let mut expressions = Vec::new();
    for flow_edge in FlowEdge::iterate_all(graph) {
        expressions
            .extend(counters.get_counter(flow_edge).map(|counter| read_counter(flow_edge, Operation::Sum, counter)));
    }
    for (counter, induction) in counters.inductions.iter().enumerate() {
        expressions.push(read_counter(FlowEdge::Block(induction.block), Operation::Divide(induction.step), counter));
    }
    add_tree_expressions(graph, counters, layout, &mut expressions);
    add_loop_expressions(graph, forest, layout, &mut expressions);
    expressions
}

/// Solves flow conservation at each vertex for its parent edge, from the leaves of the spanning tree to the root.
fn add_tree_expressions(
    graph: &Graph,
    counters: &Counters,
    layout: ValueLayout,
    expressions: &mut Vec<CounterExpression>,
) {
    let mut inflow: Vec<Vec<Term>> = vec![Vec::new(); get_vertex_count(graph)];
    for flow_edge in FlowEdge::iterate_all(graph) {
        let (from, to) = flow_edge.get_endpoints(graph);
        inflow[from].push(to_negative_term(layout.get_count_index(flow_edge)));
        inflow[to].push(to_positive_term(layout.get_count_index(flow_edge)));
    }
    for (vertex, terms) in inflow.iter_mut().enumerate().filter(|(_, terms)| !terms.is_empty()) {
        terms.extend(get_block_ending_at(vertex).map(|block| to_negative_term(layout.get_interruptions_index(block))));
    }
    for &(vertex, parent_edge) in counters.traverse_tree(graph).iter().rev() {
        let mut terms = std::mem::take(&mut inflow[vertex]);
        if let Some(flow_edge) = parent_edge {
            let result = layout.get_count_index(flow_edge);
            let is_incoming = flow_edge.get_endpoints(graph).1 == vertex;
            terms.retain(|term| term.value != result);
            terms.iter_mut().for_each(|term| term.is_negative ^= is_incoming);
            expressions.push(CounterExpression { result, operation: Operation::Sum, terms });
        } else if vertex != VIRTUAL_ROOT && !terms.is_empty() {
            expressions.push(CounterExpression { result: 0, operation: Operation::Check, terms });
        }
    }
}

fn add_loop_expressions(
    graph: &Graph,
    forest: &LoopForest,
    layout: ValueLayout,
    expressions: &mut Vec<CounterExpression>,
) {
    let to_term = |flow_edge| to_positive_term(layout.get_count_index(flow_edge));
    let mut entry_terms = vec![Vec::new(); forest.loops.len()];
    for arc in &forest.arcs {
        for id in forest.get_crossed_loops(arc).1 {
            entry_terms[id].extend(FlowEdge::from_site(arc.site).map(to_term));
        }
    }
    for (id, terms) in forest.iterate_loops().zip(entry_terms) {
        expressions.push(CounterExpression { result: layout.get_entries_index(id), operation: Operation::Sum, terms });
        let result = layout.get_iterations_index(id);
        let mut block_terms = Vec::new();
        if let Some(flow_edges) = find_iteration_edges(graph, forest, id) {
            let terms =
                flow_edges.map(|(flow_edge, sign)| Term { is_negative: sign < 0, ..to_term(flow_edge) }).collect();
            expressions.push(CounterExpression { result, operation: Operation::Sum, terms });
        } else {
            // An irreducible loop may have no block that is on every cycle, so its highest block count is used.
            let blocks = forest.iterate_exclusive_nodes(id).filter_map(|node| graph.to_block_id(node));
            block_terms.extend(blocks.map(FlowEdge::Block).map(to_term));
        }
        expressions.push(CounterExpression { result, operation: Operation::Max, terms: block_terms });
    }
}

/// The flow edges whose counts, each multiplied by 1 or -1, sum to the iterations of loop `id`. `None` if it has
/// several headers.
pub(super) fn find_iteration_edges(
    graph: &Graph,
    forest: &LoopForest,
    id: LoopId,
) -> Option<impl Iterator<Item = (FlowEdge, i64)>> {
    let [header] = forest.loops[id].headers[..] else { return None };
    let header_edges = match graph.to_block_id(header) {
        Some(block) => vec![FlowEdge::Block(block)],
        None => forest.iterate_outgoing(header).filter_map(|arc| FlowEdge::from_site(arc.site)).collect(),
    };
    let exits = find_top_test_exits(graph, forest, id, header).into_iter().filter_map(FlowEdge::from_site);
    Some(header_edges.into_iter().map(|flow_edge| (flow_edge, 1)).chain(exits.map(|flow_edge| (flow_edge, -1))))
}

/// The exits of a condition at the top of a loop. An execution of `header` that takes one is not an iteration.
fn find_top_test_exits(graph: &Graph, forest: &LoopForest, id: LoopId, header: NodeId) -> Vec<ProbeSite> {
    let mut latches = forest.iterate_incoming(header).filter_map(|arc| arc.from);
    let is_condition_only = |node: NodeId| graph.blocks.get(node).is_some_and(|block| block.is_condition_only);
    if latches.any(|latch| forest.innermost[latch] == Some(id) && forest.is_exiting(id, latch)) {
        return Vec::new();
    }
    let mut exits = Vec::new();
    let mut node = header;
    for _ in &forest.loops[id].nodes {
        if !is_condition_only(node) || forest.innermost[node] != Some(id) {
            break;
        }
        let arcs = forest.iterate_outgoing(node).filter(|arc| arc.site != ProbeSite::Unobservable);
        let (internal_arcs, exit_arcs): (Vec<&_>, Vec<&_>) = arcs.partition(|arc| forest.contains(id, arc.to));
        exits.extend(exit_arcs.iter().map(|arc| arc.site));
        match internal_arcs[..] {
            [arc] if exits.is_empty() && arc.to != Some(header) => node = arc.to.unwrap_or(header),
            _ => break,
        }
    }
    exits
}
