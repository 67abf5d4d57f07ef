//! The call graph and the hottest stacks.

use super::call_tree::{NodeId, NodeLocation};
use super::calls::Target;
use super::{Analysis, AnalyzedFunction, SourceLocation, Time, get_hotness};
use crate::estimate::Cost;
use crate::model::{Count, Cycles, Samples, add_counts, is_executed};
use rustc_hash::FxHashMap;

/// A caller or callee.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum CallGraphNode<'a> {
    /// An index into the profile's functions.
    Function(usize),
    /// The symbol of a function that is not instrumented.
    Library(&'a str),
}

/// All calls of one function by another.
pub struct CallRow<'a> {
    /// `None` for the sum of all indirect calls and calls from libraries.
    pub caller: Option<CallGraphNode<'a>>,
    pub callee: CallGraphNode<'a>,
    /// The line of the most frequently executed call.
    pub location: Option<SourceLocation<'a>>,
    /// The exact number of direct calls. 0 where only the stacks show the call.
    pub calls: Count,
    /// The callee's inclusive time under this caller.
    pub inclusive_time: Option<Time>,
}

/// One distinct stack of functions.
pub struct StackRow<'a> {
    /// Outermost first. The first is `None` if the stack could not be fully unwound.
    pub frames: Vec<Option<CallGraphNode<'a>>>,
    /// The self time of the innermost function in this stack.
    pub self_time: Option<Time>,
}

impl<'p> Analysis<'p> {
    pub fn get_analyzed_function(&self, function: usize) -> &AnalyzedFunction<'p> {
        &self.analyzed_functions[function]
    }

    pub fn get_symbol<'a>(&'a self, graph_node: CallGraphNode<'a>) -> &'a str {
        match graph_node {
            CallGraphNode::Function(function) => self.analyzed_functions[function].get_symbol(),
            CallGraphNode::Library(symbol) => symbol,
        }
    }

    /// `None` for lost callers.
    pub fn get_call_graph_node(&self, node: NodeId) -> Option<CallGraphNode<'_>> {
        let tree = self.get_call_tree();
        match tree.nodes[node].location {
            NodeLocation::Code { function, .. } => Some(CallGraphNode::Function(function)),
            NodeLocation::Library(external_function) => {
                Some(CallGraphNode::Library(&tree.external_functions[external_function].symbol))
            }
            NodeLocation::Lost => None,
        }
    }

    /// The direct calls that ran: the calling function, its instruction, the callee and the count.
    pub fn iter_direct_calls(&self) -> impl Iterator<Item = (usize, usize, CallGraphNode<'_>, Count)> {
        let calls = self.get_calls();
        calls.by_caller.iter().enumerate().flat_map(move |(caller, made)| {
            made.iter().filter_map(move |call| {
                let callee = match call.target {
                    Target::Function(function) => CallGraphNode::Function(function),
                    Target::Library(symbol) => CallGraphNode::Library(&calls.symbols[symbol]),
                    Target::Pointer => return None,
                };
                Some((caller, call.instruction, callee, call.count))
            })
        })
    }

    /// The edges of the call graph, hottest first.
    pub fn get_call_rows(&self) -> Vec<CallRow<'_>> {
        let tree = self.get_call_tree();
        let get_endpoints =
            |node: NodeId| Some((self.get_call_graph_node(tree.nodes[node].caller?)?, self.get_call_graph_node(node)?));
        let times = tree.sum_inclusive_samples(&tree.time, get_endpoints);
        let mut edges: FxHashMap<_, _> = times.keys().map(|&endpoints| (endpoints, (Some(0), Some(0), None))).collect();
        for (caller, instruction, callee, count) in self.iter_direct_calls() {
            let analyzed = &self.analyzed_functions[caller];
            let code = &analyzed.function.code;
            let (sum, max, location) =
                edges.entry((CallGraphNode::Function(caller), callee)).or_insert((Some(0), Some(0), None));
            *sum = add_counts(*sum, count);
            if location.is_none() || count > *max {
                let debug_location = code.instructions[instruction].debug_location;
                let user_location = code
                    .iter_inline_chain(debug_location)
                    .map(|debug_location| SourceLocation::new(analyzed, debug_location))
                    .find(SourceLocation::is_user_code);
                (*max, *location) =
                    (count, user_location.or(SourceLocation::from_debug_location_id(analyzed, debug_location)));
            }
        }
        let empty_cost = Cost::from_samples(Samples::default(), &self.summary).with_calls();
        let direct_rows = edges.into_iter().map(|((caller, callee), (calls, _, location))| {
            let samples = times.get(&(caller, callee)).map(|inclusive| inclusive.all).unwrap_or_default();
            CallRow {
                caller: Some(caller),
                callee,
                location,
                calls,
                inclusive_time: self.estimate_inclusive_time(empty_cost, samples, Cycles::ZERO),
            }
        });
        let indirect = self.get_calls().indirect.iter().enumerate().filter(|(_, calls)| is_executed(**calls));
        let indirect_rows = indirect.map(|(function, &calls)| CallRow {
            caller: None,
            callee: CallGraphNode::Function(function),
            location: None,
            calls,
            inclusive_time: None,
        });
        let mut rows: Vec<_> = direct_rows.chain(indirect_rows).collect();
        rows.sort_by_key(|row| (get_hotness(row.inclusive_time, row.calls), row.caller, row.callee));
        rows
    }

    /// The `limit` hottest stacks of functions, and the total number of stacks.
    pub fn get_hottest_stacks(&self, limit: usize) -> (Vec<StackRow<'_>>, usize) {
        let tree = self.get_call_tree();
        // Nodes that differ only in their instructions form one stack, represented by the first such node.
        let (mut representatives, mut representative_by_node) =
            (FxHashMap::default(), Vec::with_capacity(tree.nodes.len()));
        for (id, node) in tree.nodes.iter().enumerate() {
            let caller = node.caller.map(|caller| representative_by_node[caller]);
            representative_by_node.push(*representatives.entry((caller, self.get_call_graph_node(id))).or_insert(id));
        }
        let sampled =
            tree.time.attribute_samples(|node| self.summary.is_sampled().then_some(representative_by_node[node]));
        let mut stacks: Vec<_> = sampled.into_iter().collect();
        stacks.sort_by_key(|&(node, samples)| (std::cmp::Reverse(samples.weight), node));
        let rows = stacks.iter().take(limit).map(|&(node, samples)| {
            let mut frames: Vec<_> = tree.iter_stack(node).map(|node| self.get_call_graph_node(node)).collect();
            frames.reverse();
            StackRow { frames, self_time: Cost::from_samples(samples, &self.summary).estimate_time(&self.summary) }
        });
        (rows.collect(), stacks.len())
    }
}
