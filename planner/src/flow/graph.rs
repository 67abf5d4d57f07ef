//! The control-flow graph of one function.
//!
//! Counts depend only on [`Edge`]s: an indirect branch counts as an exit from the function and an entry from outside,
//! whatever its real target. [`VirtualNode`]s add its presumed targets, which affect loop detection but can never make
//! the count of a block wrong.

use instrcc_profile::model::code::BlockId;

/// An index into [`Graph::edges`].
pub type EdgeId = usize;
/// An index into [`Graph::virtual_nodes`].
pub type VirtualNodeId = usize;
/// The index of a block, or that of a virtual node plus the number of blocks.
pub type NodeId = usize;

const THROW_PROBABILITY: f64 = 1e-4;

/// What a back end builds for the planner.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub blocks: Vec<Block>,
    pub edges: Vec<Edge>,
    pub virtual_nodes: Vec<VirtualNode>,
}

/// A basic block. A call ends one.
#[derive(Clone, Copy, Debug, Default)]
pub struct Block {
    /// Control may leave or reenter without following an edge: the block ends in a call, a return or an indirect jump.
    pub has_implicit_exit: bool,
    /// The block only evaluates a condition, as the test at the top of a `while` does.
    pub is_condition_only: bool,
}

/// A control transfer that a probe can be placed on.
#[derive(Clone, Copy, Debug)]
pub struct Edge {
    pub from: Source,
    /// `None` exits the function.
    pub to: Option<BlockId>,
    /// The estimated fraction of the source's executions that take this edge. It is exactly 0 after a call that the
    /// compiler marks as not returning: such an edge is counted, but is in no loop.
    pub probability: f64,
}

/// The origin of an edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    External,
    Block(BlockId),
    Virtual(VirtualNodeId),
}

/// A jump table, the labels of a computed goto, or a landing pad.
#[derive(Clone, Debug, Default)]
pub struct VirtualNode {
    pub predecessors: Vec<BlockId>,
    /// The predecessors are calls that reach this node only when they throw.
    pub is_landing_pad: bool,
}

/// An edge, or a transfer into a virtual node. A missing endpoint is outside the function.
#[derive(Clone, Copy, Debug)]
pub struct Arc {
    pub from: Option<NodeId>,
    pub to: Option<NodeId>,
    pub probability: f64,
    pub site: ProbeSite,
}

/// Where a probe can observe the traversals of an arc.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProbeSite {
    Edge(EdgeId),
    /// Before the jump that ends the block.
    BlockEnd(BlockId),
    Unobservable,
}

impl Edge {
    /// `None` if the source is external or a virtual node.
    pub fn get_source_block(&self) -> Option<BlockId> {
        match self.from {
            Source::Block(block) => Some(block),
            Source::External | Source::Virtual(_) => None,
        }
    }
}

impl Graph {
    pub fn get_node_count(&self) -> usize {
        self.blocks.len() + self.virtual_nodes.len()
    }

    pub fn iterate_blocks(&self) -> impl Iterator<Item = BlockId> + use<> {
        (0..self.blocks.len()).map(BlockId::new)
    }

    /// `None` if `node` is a virtual node.
    pub fn to_block_id(&self, node: NodeId) -> Option<BlockId> {
        (node < self.blocks.len()).then(|| BlockId::new(node))
    }

    pub fn add_virtual_node(&mut self, node: VirtualNode) -> VirtualNodeId {
        self.virtual_nodes.push(node);
        self.virtual_nodes.len() - 1
    }

    /// The edges, with the same indices, followed by the transfers into virtual nodes.
    pub fn build_arcs(&self) -> Vec<Arc> {
        let edges = self.edges.iter().enumerate().map(|(id, edge)| Arc {
            from: match edge.from {
                Source::Block(block) => Some(block.to_index()),
                Source::Virtual(node) if !self.virtual_nodes[node].predecessors.is_empty() => {
                    Some(self.blocks.len() + node)
                }
                Source::Virtual(_) | Source::External => None,
            },
            to: edge.to.map(BlockId::to_index),
            probability: edge.probability,
            site: ProbeSite::Edge(id),
        });
        let into_virtual_nodes = self.virtual_nodes.iter().enumerate().flat_map(|(id, node)| {
            node.predecessors.iter().map(move |&block| Arc {
                from: Some(block.to_index()),
                to: Some(self.blocks.len() + id),
                probability: if node.is_landing_pad { THROW_PROBABILITY } else { 1.0 },
                site: if node.is_landing_pad { ProbeSite::Unobservable } else { ProbeSite::BlockEnd(block) },
            })
        });
        edges.chain(into_virtual_nodes).collect()
    }
}
