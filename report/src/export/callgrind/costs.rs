//! Each function's self costs and calls. The callgrind format has no other representation of stacks.

use instrcc_profile::query::{Analysis, CallGraphNode, Metric, NodeLocation};
use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Owner<'a> {
    Node(CallGraphNode<'a>),
    Lost,
    Unattributed,
    /// The caller in all calls whose counts are known only at the callee.
    IndirectCallers,
}

/// A caller, its instruction if that is known, and the callee.
type CallSite<'a> = (Owner<'a>, Option<usize>, Owner<'a>);

#[derive(Clone)]
pub struct Call {
    pub count: u64,
    /// The callee's inclusive cost for each metric.
    pub values: Vec<u64>,
}

#[derive(Default)]
pub struct FunctionCosts<'a> {
    /// For each metric, the values by instruction.
    pub self_costs: Vec<Vec<(Option<usize>, u64)>>,
    pub calls: BTreeMap<(Option<usize>, Owner<'a>), Call>,
}

pub struct Costs<'a> {
    pub functions: BTreeMap<Owner<'a>, FunctionCosts<'a>>,
    pub totals: Vec<u64>,
    /// For each metric, the cost of the stacks whose outermost frame is the function, such as a thread's entry point.
    roots: FxHashMap<Owner<'a>, Vec<u64>>,
}

impl<'a> Costs<'a> {
    pub fn new(analysis: &'a Analysis, metrics: &[Metric]) -> Self {
        let mut costs =
            Self { functions: BTreeMap::new(), totals: vec![0; metrics.len()], roots: FxHashMap::default() };
        for (caller, instruction, callee, count) in analysis.iter_direct_calls() {
            let site = (Owner::Node(CallGraphNode::Function(caller)), Some(instruction), Owner::Node(callee));
            costs.get_or_insert_call(site).count = count.unwrap_or(0);
        }
        for (column, &metric) in metrics.iter().enumerate() {
            costs.add_samples(analysis, metric, column);
        }
        costs.count_unseen_calls(analysis);
        for (column, _) in metrics.iter().enumerate().filter(|&(_, &metric)| !analysis.has_stacks(metric)) {
            costs.distribute_by_call_counts(column);
        }
        costs
    }

    fn get_or_insert_function(&mut self, owner: Owner<'a>) -> &mut FunctionCosts<'a> {
        let columns = self.totals.len();
        self.functions
            .entry(owner)
            .or_insert_with(|| FunctionCosts { self_costs: vec![Vec::new(); columns], ..FunctionCosts::default() })
    }

    fn get_or_insert_call(&mut self, (caller, instruction, callee): CallSite<'a>) -> &mut Call {
        let columns = self.totals.len();
        self.get_or_insert_function(callee);
        let call = self.get_or_insert_function(caller).calls.entry((instruction, callee));
        call.or_insert_with(|| Call { count: 0, values: vec![0; columns] })
    }

    fn add_samples(&mut self, analysis: &'a Analysis, metric: Metric, column: usize) {
        let tree = analysis.get_call_tree();
        let get_owner = |location: Option<NodeLocation>| match location {
            Some(NodeLocation::Code { function, instruction }) => {
                (Owner::Node(CallGraphNode::Function(function)), instruction)
            }
            Some(NodeLocation::Library(external_function)) => {
                (Owner::Node(CallGraphNode::Library(&tree.external_functions[external_function].symbol)), None)
            }
            Some(NodeLocation::Lost) => (Owner::Lost, None),
            None => (Owner::Unattributed, None),
        };
        let (mut stack, mut entered) = (Vec::new(), FxHashSet::default());
        for sample in analysis.get_weighted_samples(metric) {
            let (leaf, instruction) = get_owner(sample.location);
            self.get_or_insert_function(leaf).self_costs[column].push((instruction, sample.value));
            let add_value = |sum: &mut u64| *sum = sum.saturating_add(sample.value);
            add_value(&mut self.totals[column]);
            let callers = sample.caller.into_iter().flat_map(|caller| tree.iter_stack(caller));
            stack.clear();
            stack.push((leaf, instruction));
            stack.extend(callers.map(|node| get_owner(Some(tree.nodes[node].location))));
            let (root, _) = stack[stack.len() - 1];
            add_value(&mut self.roots.entry(root).or_insert_with(|| vec![0; self.totals.len()])[column]);
            entered.clear();
            entered.insert(root);
            for (&(callee, _), &(caller, instruction)) in stack.iter().zip(&stack[1..]).rev() {
                let call = self.get_or_insert_call((caller, instruction, callee));
                // Readers add up the calls of a function, so under recursion only the outermost has the cost.
                if entered.insert(callee) {
                    add_value(&mut call.values[column]);
                }
            }
        }
    }

    /// Viewers treat a call with a count of 0 as self cost of the caller. So a call that appears only in stacks
    /// counts as 1, and the callee's remaining calls come from a synthetic caller.
    fn count_unseen_calls(&mut self, analysis: &Analysis) {
        let mut incoming_counts = FxHashMap::<Owner, u64>::default();
        for (&(_, callee), call) in self.functions.values_mut().flat_map(|function_costs| &mut function_costs.calls) {
            call.count = call.count.max(1);
            let sum = incoming_counts.entry(callee).or_default();
            *sum = sum.saturating_add(call.count);
        }
        for analyzed in analysis.get_analyzed_functions() {
            let callee = Owner::Node(CallGraphNode::Function(analyzed.index));
            let known = incoming_counts.get(&callee).copied().unwrap_or(0);
            if known == 0 && analyzed.get_symbol() == "main" {
                continue;
            }
            if let count @ 1.. = analyzed.function.get_call_count().unwrap_or(0).saturating_sub(known) {
                let values = self.roots.remove(&callee).unwrap_or_else(|| vec![0; self.totals.len()]);
                *self.get_or_insert_call((Owner::IndirectCallers, None, callee)) = Call { count, values };
            }
        }
    }

    /// Without stacks, all calls of a function get equal cost. A strongly connected component counts as one.
    fn distribute_by_call_counts(&mut self, column: usize) {
        let owners: Vec<_> = self.functions.keys().copied().collect();
        let get_index = |owner: Owner| owners.binary_search(&owner).expect("every callee has a body");
        let mut functions: Vec<_> = self.functions.values_mut().collect();
        let mut graph = DiGraph::<(), u64, usize>::default();
        let nodes: Vec<_> = owners.iter().map(|_| graph.add_node(())).collect();
        for (&caller, function_costs) in nodes.iter().zip(&functions) {
            graph.extend_with_edges(
                function_costs.calls.iter().map(|(&(_, callee), call)| (caller, nodes[get_index(callee)], call.count)),
            );
        }
        let callees_first = kosaraju_scc(&graph);
        let mut group_of = vec![0; owners.len()];
        for (group, members) in callees_first.iter().enumerate() {
            members.iter().for_each(|member| group_of[member.index()] = group);
        }
        let mut entries = vec![0.0; callees_first.len()];
        let (mut is_called_from_outside, mut calls_within_group) = (vec![false; owners.len()], vec![0.0; owners.len()]);
        for edge in graph.raw_edges().iter().filter(|edge| edge.source() != edge.target()) {
            let [from, to] = [edge.source(), edge.target()].map(|node| group_of[node.index()]);
            if from == to {
                calls_within_group[edge.target().index()] += edge.weight as f64;
            } else {
                entries[to] += edge.weight as f64;
                is_called_from_outside[edge.target().index()] = true;
            }
        }
        let (mut totals, mut member_totals) = (vec![0.0; callees_first.len()], vec![0.0; owners.len()]);
        for (group, members) in callees_first.iter().enumerate() {
            for member in members.iter().map(|member| member.index()) {
                let function_costs = &mut functions[member];
                member_totals[member] =
                    function_costs.self_costs[column].iter().map(|&(_, value)| value as f64).sum::<f64>();
                for (&(_, callee), call) in &mut function_costs.calls {
                    let to = group_of[get_index(callee)];
                    let share = if to == group { 0.0 } else { totals[to] * call.count as f64 / entries[to] };
                    call.values[column] = share.round() as u64;
                    member_totals[member] += share;
                }
                totals[group] += member_totals[member];
            }
        }
        // A function that only its component calls would otherwise have less inclusive cost than self cost.
        for (caller, function_costs) in functions.iter_mut().enumerate() {
            for (&(_, callee), call) in &mut function_costs.calls {
                let callee = get_index(callee);
                if callee != caller && !is_called_from_outside[callee] {
                    call.values[column] =
                        (member_totals[callee] * call.count as f64 / calls_within_group[callee]).round() as u64;
                }
            }
        }
    }
}
