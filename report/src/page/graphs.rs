//! The flow graphs of the hot functions, laid out by dagre.

use super::loop_selection::LoopSelection;
use dagre::graph::GraphOptions;
use dagre::layout::types::LabelPos;
use dagre::{EdgeLabel, LayoutOptions, NodeLabel};
use instrcc_profile::model::Count;
use instrcc_profile::model::Cycles;
use instrcc_profile::query::{Analysis, AnalyzedFunction, FunctionRow, LoopIndex, LoopRow};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

/// The number of functions, and of loops, that get a graph.
const MAX_GRAPHS: usize = 12;
/// More would be slow to lay out, and hard to read.
const MAX_NODES: usize = 40;
/// The remaining nodes are selected by execution count, which tends to keep the graph connected.
const NODES_SELECTED_BY_TIME: usize = 10;
/// In pixels.
const NODE_SIZE: [f64; 2] = [176.0, 46.0];
const EDGE_LABEL_SIZE: [f64; 2] = [44.0, 14.0];

type Layout = dagre::graph::Graph<NodeLabel, EdgeLabel>;
/// The centre's x and y, the width and the height.
type Bounds = [f32; 4];

#[derive(Serialize)]
pub struct Graph {
    nodes: Vec<Node>,
    edges: Vec<Edge>,
    /// By the row of the loop, so that a loop comes before those in it.
    loops: BTreeMap<usize, Bounds>,
    /// How many blocks ran and are not drawn.
    #[serde(rename = "left_out")]
    omitted_count: usize,
}

#[derive(Serialize)]
struct Node {
    bounds: Bounds,
    /// The range of its instructions. It is empty for the virtual node of indirect jumps.
    #[serde(rename = "ordinals")]
    instruction_indices: [usize; 2],
    count: Count,
    instructions: Count,
    cycles: Option<Cycles>,
}

#[derive(Serialize)]
struct Edge {
    from: usize,
    to: usize,
    count: u64,
    points: Vec<[f32; 2]>,
    label: [f32; 2],
}

/// A function's graph is keyed by its index. A hot loop in a truncated graph gets its own, keyed by the loop's id.
pub fn build_hottest_graphs(
    analysis: &Analysis,
    functions: &[FunctionRow],
    loops: &[LoopRow],
    selection: &LoopSelection,
    index: &LoopIndex,
) -> BTreeMap<String, Graph> {
    let build_graph = |analyzed, loop_id| Graph::new(analysis, analyzed, loop_id, loops, index);
    let mut graphs = BTreeMap::new();
    for row in functions.iter().take(MAX_GRAPHS) {
        graphs.insert(row.analyzed.index.to_string(), build_graph(row.analyzed, None));
    }
    for row in selection.iter_loops(MAX_GRAPHS) {
        if graphs.entry(row.analyzed.index.to_string()).or_insert_with(|| build_graph(row.analyzed, None)).omitted_count
            > 0
        {
            graphs.insert(row.id.clone(), build_graph(row.analyzed, Some(&row.id)));
        }
    }
    graphs
}

impl Graph {
    fn new(
        analysis: &Analysis,
        analyzed: &AnalyzedFunction,
        loop_id: Option<&str>,
        loops: &[LoopRow],
        index: &LoopIndex,
    ) -> Self {
        let flow = analysis.build_flow_graph(analyzed);
        let iter_enclosing_loops = |flow_node: usize| {
            flow.nodes[flow_node]
                .instruction_indices
                .clone()
                .take(1)
                .flat_map(|instruction_index| index.iter_enclosing_rows(analyzed.index, instruction_index))
        };
        let is_virtual = |flow_node: usize| flow.nodes[flow_node].instruction_indices.is_empty();
        let is_selected =
            |flow_node| loop_id.is_none_or(|id| iter_enclosing_loops(flow_node).any(|row| loops[row].id == id));
        let reaches_virtual_node = flow.edges.keys().any(|&(from, to)| is_virtual(to) && is_selected(from));
        let mut shown: Vec<_> = (0..flow.nodes.len())
            .filter(|&flow_node| is_selected(flow_node) || (is_virtual(flow_node) && reaches_virtual_node))
            .collect();
        let omitted_count = shown.len().saturating_sub(MAX_NODES);
        shown.sort_by_key(|&flow_node| {
            Reverse((flow.nodes[flow_node].self_time.map(|time| time.cycles), flow.nodes[flow_node].count))
        });
        let timed_count = shown.len().min(NODES_SELECTED_BY_TIME);
        shown[timed_count..].sort_by_key(|&flow_node| Reverse(flow.nodes[flow_node].count));
        shown.truncate(MAX_NODES);
        // The layout treats an edge to an earlier node as a back edge.
        shown.sort_unstable();
        let find_node = |flow_node| shown.binary_search(&flow_node).ok();
        let edges =
            flow.edges.iter().filter_map(|(&(from, to), &count)| Some((find_node(from)?, find_node(to)?, count)));
        let edges: Vec<_> = edges.collect();

        let mut layout = Layout::with_options(GraphOptions { directed: true, multigraph: true, compound: true });
        let mut drawn_loops = BTreeSet::new();
        for (node, &flow_node) in shown.iter().enumerate() {
            let ([width, height], mut name) = (NODE_SIZE, node.to_string());
            layout.set_node(name.clone(), Some(NodeLabel { width, height, ..NodeLabel::default() }));
            for row in iter_enclosing_loops(flow_node) {
                if drawn_loops.insert(row) {
                    layout.set_node(loops[row].id.clone(), Some(NodeLabel::default()));
                }
                layout.set_parent(&std::mem::replace(&mut name, loops[row].id.clone()), Some(&loops[row].id));
            }
        }
        let max = edges.iter().map(|&(.., count)| count).max().unwrap_or(1) as f64;
        for &(from, to, count) in &edges {
            // A heavy edge is kept short and straight.
            let ([width, height], weight) = (EDGE_LABEL_SIZE, 1 + (8.0 * count as f64 / max) as i32);
            let label = EdgeLabel { width, height, weight, labelpos: LabelPos::Center, ..EdgeLabel::default() };
            layout.set_edge(from.to_string(), to.to_string(), Some(label), None);
        }
        let spacing = LayoutOptions { nodesep: 24.0, edgesep: 16.0, ranksep: 30.0, ..LayoutOptions::default() };
        dagre::layout(&mut layout, Some(spacing));

        let nodes = shown.iter().map(|&flow_node| &flow.nodes[flow_node]).enumerate().map(|(node, flow_node)| Node {
            bounds: get_bounds(&layout, &node.to_string()),
            instruction_indices: [flow_node.instruction_indices.start, flow_node.instruction_indices.end],
            count: flow_node.count,
            instructions: flow_node.instructions,
            cycles: flow_node.self_time.map(|time| time.cycles),
        });
        Self {
            nodes: nodes.collect(),
            edges: edges.into_iter().filter_map(|(from, to, count)| Edge::new(&layout, from, to, count)).collect(),
            loops: drawn_loops.into_iter().map(|row| (row, get_bounds(&layout, &loops[row].id))).collect(),
            omitted_count,
        }
    }
}

impl Edge {
    fn new(layout: &Layout, from: usize, to: usize, count: u64) -> Option<Self> {
        let edge_label = layout.edge(&from.to_string(), &to.to_string(), None)?;
        let points = edge_label.points.iter().map(|point| [point.x, point.y].map(round_to_pixels)).collect();
        Some(Self {
            from,
            to,
            count,
            points,
            label: [edge_label.x, edge_label.y].map(|n| round_to_pixels(n.unwrap_or_default())),
        })
    }
}

fn get_bounds(layout: &Layout, name: &str) -> Bounds {
    let to_bounds =
        |node: &NodeLabel| [node.x.unwrap_or_default(), node.y.unwrap_or_default(), node.width, node.height];
    layout.node(name).map(to_bounds).unwrap_or_default().map(round_to_pixels)
}

fn round_to_pixels(length: f64) -> f32 {
    length.round() as f32
}
