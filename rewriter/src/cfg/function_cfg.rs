//! The control-flow graph of a function, with the instructions of its blocks.

use crate::analysis::FileAnalysis;
use crate::disassembly::{Instruction, InstructionId};
use instrcc_planner::flow::graph::{Edge, Graph, Source};
use instrcc_profile::model::code::{BlockId, EdgeKind};
use std::ops::Range;

/// `blocks` and `edges` have the same indices as those of `graph`.
#[derive(Default)]
pub struct FunctionCfg {
    pub graph: Graph,
    pub blocks: Vec<BlockInfo>,
    pub edges: Vec<EdgeInfo>,
}

/// The assembly-level properties of a block.
pub struct BlockInfo {
    pub instructions: Range<InstructionId>,
    /// Empty if the block only continues the previous one after a call.
    pub label: String,
    /// Uninstrumented code may call it, possibly on a thread that has no counters yet.
    pub is_external_entry: bool,
}

/// The assembly-level properties of an edge.
pub struct EdgeInfo {
    pub kind: EdgeKind,
    /// If this edge shares its target's label with another entry edge: the byte ranges of the jump table entries that
    /// must be redirected to distinguish it.
    pub table_entries: Vec<Range<usize>>,
}

impl FunctionCfg {
    pub fn get_instructions<'a>(&self, file: &FileAnalysis<'a>, block: BlockId) -> &'a [Instruction<'a>] {
        &file.disassembly.instructions[self.blocks[block].instructions.clone()]
    }

    pub fn get_last_instruction<'a>(&self, file: &FileAnalysis<'a>, block: BlockId) -> &'a Instruction<'a> {
        &file.disassembly.instructions[self.blocks[block].instructions.end - 1]
    }

    pub(super) fn add_edge(&mut self, from: Source, to: Option<BlockId>, probability: f64, kind: EdgeKind) {
        self.graph.edges.push(Edge { from, to, probability });
        self.edges.push(EdgeInfo { kind, table_entries: Vec::new() });
    }
}
