//! The loop forest, by nested strongly connected components (Steensgaard, "Sequentializing program
//! dependence graphs for irreducible programs", 1993). A loop with several entries has several
//! headers, so its hot cycle is not attributed to a header that rarely runs.

use super::graph::{Arc, Graph, NodeId, ProbeSite};
use instrcc_profile::model::code::LoopId;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::DfsPostOrder;
use rustc_hash::FxHashMap;
use std::ops::Range;

/// Each level costs a pass over its nodes, so deeper loops are merged into their parent.
pub const MAX_DEPTH: usize = 256;
/// Several indirect jumps that share this many targets are treated as a threaded interpreter.
const MIN_INTERPRETER_HANDLERS: usize = 32;
/// An edge needs a probe for each timed loop that it crosses. Of those, this many innermost and outermost ones
/// are timed.
const TIMED_LOOPS_PER_END: usize = 4;

/// A strongly connected component of its parent, once the parent's back arcs are removed.
#[derive(Debug)]
pub struct Loop {
    pub parent: Option<LoopId>,
    pub depth: usize,
    pub headers: Vec<NodeId>,
    /// With those of inner loops, in reverse postorder.
    pub nodes: Vec<NodeId>,
    pub has_children: bool,
    /// False for an inner cycle of a threaded interpreter, which is entered and exited every few dispatches, and
    /// in the middle of a deep nest that one jump enters or exits.
    pub is_timed: bool,
}

/// The loops of a function, and the adjacency lists that they were computed from.
#[derive(Debug)]
pub struct LoopForest {
    /// A loop comes after its parent.
    pub loops: Vec<Loop>,
    /// By node.
    pub innermost: Vec<Option<LoopId>>,
    pub arcs: Vec<Arc>,
    /// Indices into `arcs`, by node.
    pub outgoing: Vec<Vec<usize>>,
    pub incoming: Vec<Vec<usize>>,
    /// The nodes that are reachable with a probability above 0, in reverse postorder.
    pub order: Vec<NodeId>,
    /// The index of each node in `order`.
    pub rank: Vec<Option<usize>>,
    /// For each loop, the preorder indices of it and its descendants.
    preorder_ranges: Vec<Range<usize>>,
}

impl LoopForest {
    pub fn new(graph: &Graph) -> Self {
        let arcs = graph.build_arcs();
        let node_count = graph.get_node_count();
        let mut forest = LoopForest {
            loops: Vec::new(),
            innermost: vec![None; node_count],
            outgoing: vec![Vec::new(); node_count],
            incoming: vec![Vec::new(); node_count],
            order: compute_reverse_postorder(node_count, &arcs),
            rank: vec![None; node_count],
            preorder_ranges: Vec::new(),
            arcs,
        };
        for (rank, &node) in forest.order.iter().enumerate() {
            forest.rank[node] = Some(rank);
        }
        for (id, arc) in forest.arcs.iter().enumerate() {
            arc.from.inspect(|&from| forest.outgoing[from].push(id));
            arc.to.inspect(|&to| forest.incoming[to].push(id));
        }
        let mut is_removed: Vec<bool> = forest.arcs.iter().map(|arc| !forest.is_reachable(arc)).collect();
        forest.add_loops_in(&forest.order.clone(), None, &mut is_removed);
        let mut next = 0;
        while next < forest.loops.len() {
            if forest.loops[next].depth + 1 < MAX_DEPTH {
                forest.add_loops_in(&forest.loops[next].nodes.clone(), Some(LoopId::new(next)), &mut is_removed);
            }
            next += 1;
        }
        forest.preorder_ranges = compute_preorder_ranges(&forest.loops);
        forest.exclude_loops_from_timing(graph);
        forest
    }

    fn exclude_loops_from_timing(&mut self, graph: &Graph) {
        for virtual_node in graph.blocks.len()..graph.get_node_count() {
            let is_threaded =
                self.incoming[virtual_node].len() > 1 && self.outgoing[virtual_node].len() >= MIN_INTERPRETER_HANDLERS;
            let mut enclosing = self.innermost[virtual_node].filter(|_| is_threaded);
            while let Some(inner) = enclosing.map(|id| &mut self.loops[id]).filter(|inner| inner.parent.is_some()) {
                (inner.is_timed, enclosing) = (false, inner.parent);
            }
        }
        for arc in 0..self.arcs.len() {
            for nest in <[_; 2]>::from(self.get_crossed_loops(&self.arcs[arc])) {
                for &id in nest.iter().skip(TIMED_LOOPS_PER_END).rev().skip(TIMED_LOOPS_PER_END) {
                    self.loops[id].is_timed = false;
                }
            }
        }
    }

    fn is_reachable(&self, arc: &Arc) -> bool {
        arc.probability > 0.0 && arc.from.is_none_or(|from| self.rank[from].is_some())
    }

    fn add_loops_in(&mut self, nodes: &[NodeId], parent: Option<LoopId>, is_removed: &mut [bool]) {
        let local_indices: FxHashMap<NodeId, u32> = nodes.iter().copied().zip(0..).collect();
        let inner_arcs = nodes.iter().flat_map(|&node| &self.outgoing[node]).filter(|&&id| !is_removed[id]);
        let region = DiGraph::<(), ()>::from_edges(inner_arcs.filter_map(|&id| {
            let arc = &self.arcs[id];
            Some((local_indices[&arc.from?], *local_indices.get(&arc.to?)?))
        }));
        let mut components = petgraph::algo::kosaraju_scc(&region);
        components.retain(|members| members.len() > 1 || region.contains_edge(members[0], members[0]));
        components.iter_mut().for_each(|members| members.sort());
        components.sort();
        for members in components {
            let members: Vec<NodeId> = members.iter().map(|member| nodes[member.index()]).collect();
            let id = LoopId::new(self.loops.len());
            members.iter().for_each(|&node| self.innermost[node] = Some(id));
            let is_entry = |&arc: &usize| {
                let arc = &self.arcs[arc];
                self.is_reachable(arc) && self.get_innermost_loop(arc.from) != Some(id)
            };
            let headers: Vec<NodeId> =
                members.iter().copied().filter(|&node| self.incoming[node].iter().any(is_entry)).collect();
            self.remove_back_arcs(id, &headers, is_removed);
            parent.inspect(|&parent| self.loops[parent].has_children = true);
            let depth = parent.map_or(0, |parent| self.loops[parent].depth + 1);
            self.loops.push(Loop { parent, depth, headers, nodes: members, has_children: false, is_timed: true });
        }
    }

    /// Removes the arcs to `headers`. If there are several, a cycle that is reachable from only one of them is
    /// kept: it is an inner loop with an entry from outside its parent.
    fn remove_back_arcs(&self, id: LoopId, headers: &[NodeId], is_removed: &mut [bool]) {
        let mut sole_header: FxHashMap<NodeId, Option<NodeId>> = FxHashMap::default();
        if headers.len() > 1 {
            sole_header.extend(headers.iter().map(|&header| (header, Some(header))));
            let mut worklist = headers.to_vec();
            while let Some(node) = worklist.pop() {
                let origin = sole_header[&node];
                for to in
                    self.outgoing[node].iter().filter(|&&arc| !is_removed[arc]).filter_map(|&arc| self.arcs[arc].to)
                {
                    let known = sole_header.get(&to).copied();
                    let merged = known.map_or(origin, |known| known.filter(|_| known == origin));
                    if self.innermost[to] == Some(id) && known != Some(Some(to)) && known != Some(merged) {
                        sole_header.insert(to, merged);
                        worklist.push(to);
                    }
                }
            }
        }
        for &header in headers {
            for &arc in &self.incoming[header] {
                let origin = self.arcs[arc].from.and_then(|from| *sole_header.get(&from)?);
                is_removed[arc] |= origin != Some(header);
            }
        }
    }

    /// A parent precedes its children.
    pub fn iterate_loops(&self) -> impl DoubleEndedIterator<Item = LoopId> + use<> {
        (0..self.loops.len()).map(LoopId::new)
    }

    pub fn iterate_incoming(&self, node: NodeId) -> impl Iterator<Item = &Arc> {
        self.incoming[node].iter().map(|&arc| &self.arcs[arc])
    }

    pub fn iterate_outgoing(&self, node: NodeId) -> impl Iterator<Item = &Arc> {
        self.outgoing[node].iter().map(|&arc| &self.arcs[arc])
    }

    pub fn get_innermost_loop(&self, node: Option<NodeId>) -> Option<LoopId> {
        self.innermost[node?]
    }

    /// Whether `node` is in `outer` or in one of its descendants.
    pub fn contains(&self, outer: LoopId, node: Option<NodeId>) -> bool {
        self.get_innermost_loop(node)
            .is_some_and(|inner| self.preorder_ranges[outer].contains(&self.preorder_ranges[inner].start))
    }

    /// Whether flow can enter and exit loop `id` only by edges: it has no call and no indirect jump.
    pub fn is_closed(&self, graph: &Graph, id: LoopId) -> bool {
        self.loops[id].nodes.iter().all(|&node| graph.blocks.get(node).is_some_and(|block| !block.has_implicit_exit))
    }

    /// The outermost closed loops.
    pub fn find_closed_nests(&self, graph: &Graph) -> Vec<LoopId> {
        let closed: Vec<bool> = self.iterate_loops().map(|id| self.is_closed(graph, id)).collect();
        self.iterate_loops()
            .filter(|&id| closed[id] && self.loops[id].parent.is_none_or(|parent| !closed[parent]))
            .collect()
    }

    /// The nodes of a loop that are in no inner loop.
    pub fn iterate_exclusive_nodes(&self, id: LoopId) -> impl Iterator<Item = NodeId> {
        self.loops[id].nodes.iter().copied().filter(move |&node| self.innermost[node] == Some(id))
    }

    /// Whether `node` has an observable, possible arc out of loop `id`.
    pub fn is_exiting(&self, id: LoopId, node: NodeId) -> bool {
        self.iterate_outgoing(node)
            .any(|arc| arc.site != ProbeSite::Unobservable && arc.probability > 0.0 && !self.contains(id, arc.to))
    }

    /// The loops that `arc` exits, innermost first, and those that it enters, outermost first.
    pub fn get_crossed_loops(&self, arc: &Arc) -> (Vec<LoopId>, Vec<LoopId>) {
        let (mut from, mut to) = (self.get_innermost_loop(arc.from), self.get_innermost_loop(arc.to));
        let (mut exited, mut entered) = (Vec::new(), Vec::new());
        let get_depth = |id: Option<LoopId>| id.map(|id| self.loops[id].depth);
        while from != to {
            let (deeper, list) =
                if get_depth(from) >= get_depth(to) { (&mut from, &mut exited) } else { (&mut to, &mut entered) };
            list.extend(*deeper);
            *deeper = deeper.and_then(|id| self.loops[id].parent);
        }
        entered.reverse();
        (exited, entered)
    }
}

fn compute_preorder_ranges(loops: &[Loop]) -> Vec<Range<usize>> {
    let mut sizes = vec![1; loops.len()];
    for (id, loop_info) in loops.iter().enumerate().rev() {
        loop_info.parent.inspect(|&parent| sizes[parent] += sizes[id]);
    }
    // Each range grows as the loop's children are assigned theirs.
    let (mut preorder_ranges, mut outermost) = (Vec::<Range<usize>>::new(), 0);
    for (loop_info, size) in loops.iter().zip(sizes) {
        let end = loop_info.parent.map_or(&mut outermost, |parent| &mut preorder_ranges[parent].end);
        let start = std::mem::replace(end, *end + size);
        preorder_ranges.push(start..start + 1);
    }
    preorder_ranges
}

fn compute_reverse_postorder(node_count: usize, arcs: &[Arc]) -> Vec<NodeId> {
    let mut graph = DiGraph::<(), ()>::with_capacity(node_count + 1, arcs.len());
    for _ in 0..=node_count {
        graph.add_node(());
    }
    let root = NodeIndex::new(node_count);
    for arc in arcs.iter().filter(|arc| arc.probability > 0.0) {
        if let Some(to) = arc.to {
            graph.add_edge(arc.from.map_or(root, NodeIndex::new), NodeIndex::new(to), ());
        }
    }
    let mut search = DfsPostOrder::new(&graph, root);
    let mut order: Vec<NodeId> = std::iter::from_fn(|| search.next(&graph)).map(NodeIndex::index).collect();
    order.pop();
    order.reverse();
    order
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::flow::graph::{Block, Edge, Source};
    use instrcc_profile::model::code::BlockId;

    #[test]
    fn limits_timed_loops_on_exit_from_deep_nest() {
        const DEPTH: usize = 30;
        let create_edge =
            |from, to| Edge { from: Source::Block(BlockId::new(from)), to: Some(BlockId::new(to)), probability: 0.5 };
        let mut graph = Graph { blocks: vec![Block::default(); 2 * DEPTH + 1], ..Graph::default() };
        graph.edges.push(Edge { from: Source::External, ..create_edge(0, 0) });
        graph.edges.extend((0..2 * DEPTH).map(|block| create_edge(block, block + 1)));
        graph.edges.extend((0..DEPTH).map(|header| create_edge(2 * DEPTH - 1 - header, header)));
        let count_timed_loops =
            |graph: &Graph| LoopForest::new(graph).loops.iter().filter(|loop_info| loop_info.is_timed).count();
        assert_eq!(count_timed_loops(&graph), DEPTH);
        graph.edges.push(create_edge(DEPTH, 2 * DEPTH));
        assert_eq!(count_timed_loops(&graph), 2 * TIMED_LOOPS_PER_END);
    }
}
