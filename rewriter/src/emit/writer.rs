//! The state that `blocks`, `probes` and `stubs` share while they emit one function.

use super::cursor::Cursor;
use crate::analysis::FileAnalysis;
use crate::asm_parser::StatementId;
use crate::backend::Plan;
use crate::cfg::FunctionCfg;
use crate::functions::Function;
use crate::insertion_points::Placement;
use crate::liveness::Liveness;
use instrcc_planner::Hook;
use instrcc_planner::address_map::{AddressMapEntry, CounterFixup};
use instrcc_planner::flow::graph::EdgeId;
use instrcc_planner::labels::LabelGenerator;
use instrcc_profile::model::code::BlockId;
use std::collections::VecDeque;

/// Out-of-line code, which is emitted at the end of the current fragment.
pub struct Stub {
    pub label: String,
    /// The statement whose unwind rules apply to the stub.
    pub unwind_statement: StatementId,
    pub body: StubBody,
}

/// What a stub does before it jumps back.
pub enum StubBody {
    /// Calls `hook` on behalf of the probe whose address map entry has the index `map_entry`.
    HookCall { hook: Hook, arguments: Vec<String>, return_label: String, map_entry: usize },
    /// Runs the probes of the edge.
    Edge(EdgeId),
}

/// Inserts the probes of one function, and builds its address map.
pub struct FunctionWriter<'a, 'f> {
    pub cursor: &'a mut Cursor<'f>,
    pub file: &'a FileAnalysis<'a>,
    pub function: &'a Function,
    pub cfg: &'a FunctionCfg,
    pub liveness: &'a Liveness<'a>,
    pub plan: &'a Plan,
    pub placement: &'a Placement,
    pub labels: LabelGenerator,
    /// By block: the index of its first instruction in the function.
    pub block_starts: Vec<usize>,
    pub address_map: Vec<AddressMapEntry>,
    pub stubs: VecDeque<Stub>,
    pub label_count: usize,
    /// The index of the current fragment.
    pub fragment: usize,
}

impl FunctionWriter<'_, '_> {
    pub fn create_label(&mut self, role: &str) -> String {
        self.label_count += 1;
        self.labels.format_label(role, self.label_count)
    }

    /// The label after the prologue of `block`.
    pub fn format_body_label(&self, block: BlockId) -> String {
        self.labels.format_label("block", block.to_index())
    }

    /// Starts an address map entry that has no instructions yet, and returns its index.
    pub fn start_map_entry(&mut self, first_instruction: usize, fixup: CounterFixup) -> usize {
        let index = self.address_map.len();
        self.cursor.emit_label(&self.labels.format_map_entry(index));
        self.address_map.push(AddressMapEntry {
            fragment: self.fragment,
            first_instruction,
            instruction_count: 0,
            fixup,
        });
        index
    }

    /// Starts an address map entry for inserted code that runs in the state at the end of the entry at `index`.
    pub fn resume_map_entry(&mut self, index: usize) {
        let entry = &self.address_map[index];
        self.start_map_entry(entry.first_instruction + entry.instruction_count, entry.fixup.clone());
    }
}
