//! Places counters on the edges outside a maximum spanning tree (Knuth and Stevenson, 1973;
//! Ball and Larus, "Optimally profiling and tracing programs", 1994).
//!
//! The tree spans a split graph, in which each block is an edge from its start vertex to its end vertex, so that a
//! counter can be on a block or on an edge. A block with an implicit exit ends at the virtual root, where flow need
//! not be conserved.

use super::block_frequency::BlockFrequencies;
use super::graph::{EdgeId, Graph, ProbeSite};
use super::loops::LoopForest;
use instrcc_profile::model::code::{BlockId, LoopId};
use petgraph::unionfind::UnionFind;

/// The index of a counter in its function.
pub type CounterId = usize;
/// A vertex of the split graph.
pub type Vertex = usize;

/// The vertex at which all flow enters and exits the function.
pub const VIRTUAL_ROOT: Vertex = 0;

/// An edge of the split graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FlowEdge {
    Block(BlockId),
    Edge(EdgeId),
}

/// Counts `block` by an induction variable, which changes by `step` each time `block` runs and nowhere else in the
/// loop. Entry edges subtract the variable from the counter and exit edges add it, so the loop body needs no probe.
#[derive(Clone, Copy, Debug)]
pub struct InductionCounter {
    pub loop_id: LoopId,
    pub block: BlockId,
    pub step: i64,
}

/// The counter placement of one function.
#[derive(Debug, Default)]
pub struct Counters {
    pub count: usize,
    pub by_block: Vec<Option<CounterId>>,
    pub by_edge: Vec<Option<CounterId>>,
    /// In order of loop. Counter `i` belongs to `inductions[i]`.
    pub inductions: Vec<InductionCounter>,
    /// The flow edges whose counts are derived from the others.
    pub spanning_tree: Vec<FlowEdge>,
}

impl FlowEdge {
    /// The blocks, followed by the edges.
    pub fn iterate_all(graph: &Graph) -> impl Iterator<Item = FlowEdge> + use<> {
        graph.iterate_blocks().map(FlowEdge::Block).chain((0..graph.edges.len()).map(FlowEdge::Edge))
    }

    /// The flow edge whose count equals the number of times that `site` is reached.
    pub fn from_site(site: ProbeSite) -> Option<FlowEdge> {
        match site {
            ProbeSite::Edge(edge) => Some(FlowEdge::Edge(edge)),
            ProbeSite::BlockEnd(block) => Some(FlowEdge::Block(block)),
            ProbeSite::Unobservable => None,
        }
    }

    /// The source and the target.
    pub fn get_endpoints(self, graph: &Graph) -> (Vertex, Vertex) {
        let get_start = |block: BlockId| 2 * block.to_index() + 1;
        let get_end =
            |block: BlockId| if graph.blocks[block].has_implicit_exit { VIRTUAL_ROOT } else { get_start(block) + 1 };
        match self {
            FlowEdge::Block(block) => (get_start(block), get_end(block)),
            FlowEdge::Edge(edge) => {
                let edge = &graph.edges[edge];
                (edge.get_source_block().map_or(VIRTUAL_ROOT, get_end), edge.to.map_or(VIRTUAL_ROOT, get_start))
            }
        }
    }
}

pub(super) fn get_vertex_count(graph: &Graph) -> usize {
    2 * graph.blocks.len() + 1
}

pub(super) fn get_block_ending_at(vertex: Vertex) -> Option<BlockId> {
    (vertex != VIRTUAL_ROOT && vertex.is_multiple_of(2)).then(|| BlockId::new(vertex / 2 - 1))
}

impl Counters {
    /// `get_probe_cost` gives the cost of one counter update, relative to a plain increment. All entries and exits of
    /// `guarded_loops` get counters, so that the runtime can detect an unobserved exit.
    pub fn place_with_spanning_tree(
        graph: &Graph,
        forest: &LoopForest,
        frequencies: &BlockFrequencies,
        inductions: Vec<InductionCounter>,
        guarded_loops: &[LoopId],
        get_probe_cost: impl Fn(FlowEdge) -> f64,
    ) -> Self {
        let mut has_induction_counter = vec![false; graph.blocks.len()];
        let mut is_guarded = vec![false; forest.loops.len()];
        guarded_loops.iter().for_each(|&id| is_guarded[id] = true);
        inductions.iter().for_each(|induction| has_induction_counter[induction.block] = true);
        let mut counters = Self::new(graph, inductions);
        let mut candidates = Vec::new();
        for flow_edge in FlowEdge::iterate_all(graph) {
            let frequency = match flow_edge {
                FlowEdge::Block(block) if has_induction_counter[block] => continue,
                FlowEdge::Block(block) => frequencies.by_node[block],
                FlowEdge::Edge(edge) => {
                    let arc = &forest.arcs[edge];
                    let (exited, entered) = forest.get_crossed_loops(arc);
                    if exited.iter().chain(&entered).any(|&id| is_guarded[id]) {
                        counters.add_counter(flow_edge);
                        continue;
                    }
                    frequencies.get_arc_frequency(arc)
                }
            };
            candidates.push((frequency * get_probe_cost(flow_edge), flow_edge));
        }
        counters.build_spanning_tree(graph, candidates);
        counters
    }

    /// No block count is derived, so this is an independent check on [`Self::place_with_spanning_tree`].
    pub fn place_in_every_block(graph: &Graph) -> Self {
        let mut counters = Self::new(graph, Vec::new());
        graph.iterate_blocks().for_each(|block| counters.add_counter(FlowEdge::Block(block)));
        counters.build_spanning_tree(graph, (0..graph.edges.len()).map(|edge| (0.0, FlowEdge::Edge(edge))).collect());
        counters
    }

    /// `None` if `flow_edge` is in the spanning tree or has an induction counter.
    pub fn get_counter(&self, flow_edge: FlowEdge) -> Option<CounterId> {
        match flow_edge {
            FlowEdge::Block(block) => self.by_block[block],
            FlowEdge::Edge(edge) => self.by_edge[edge],
        }
    }

    pub fn find_induction_counter(&self, id: LoopId) -> Option<CounterId> {
        self.inductions.binary_search_by_key(&id, |induction| induction.loop_id).ok()
    }

    /// All vertices in preorder, each with the tree edge to its parent.
    pub(super) fn traverse_tree(&self, graph: &Graph) -> Vec<(Vertex, Option<FlowEdge>)> {
        let vertex_count = get_vertex_count(graph);
        let mut neighbors = vec![Vec::new(); vertex_count];
        for &flow_edge in &self.spanning_tree {
            let (from, to) = flow_edge.get_endpoints(graph);
            neighbors[from].push((to, flow_edge));
            neighbors[to].push((from, flow_edge));
        }
        let mut is_visited = vec![false; vertex_count];
        let mut preorder = Vec::new();
        for root in VIRTUAL_ROOT..vertex_count {
            let mut stack = vec![(root, None)];
            while let Some((vertex, parent_edge)) = stack.pop() {
                if !std::mem::replace(&mut is_visited[vertex], true) {
                    preorder.push((vertex, parent_edge));
                    stack.extend(neighbors[vertex].iter().map(|&(next, flow_edge)| (next, Some(flow_edge))));
                }
            }
        }
        preorder
    }

    pub(crate) fn new(graph: &Graph, inductions: Vec<InductionCounter>) -> Self {
        Counters {
            count: inductions.len(),
            by_block: vec![None; graph.blocks.len()],
            by_edge: vec![None; graph.edges.len()],
            inductions,
            spanning_tree: Vec::new(),
        }
    }

    fn add_counter(&mut self, flow_edge: FlowEdge) {
        match flow_edge {
            FlowEdge::Block(block) => self.by_block[block] = Some(self.count),
            FlowEdge::Edge(edge) => self.by_edge[edge] = Some(self.count),
        }
        self.count += 1;
    }

    /// Kruskal's algorithm. Each of the weighted `candidates` that would close a cycle gets a counter.
    fn build_spanning_tree(&mut self, graph: &Graph, mut candidates: Vec<(f64, FlowEdge)>) {
        candidates.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut components = UnionFind::<Vertex>::new(get_vertex_count(graph));
        for (_, flow_edge) in candidates {
            let (from, to) = flow_edge.get_endpoints(graph);
            if components.union(from, to) { self.spanning_tree.push(flow_edge) } else { self.add_counter(flow_edge) }
        }
    }
}
