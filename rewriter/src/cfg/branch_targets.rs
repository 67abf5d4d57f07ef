//! An index of the instructions that direct branches and calls refer to.

use crate::analysis::FileAnalysis;
use crate::disassembly::InstructionId;
use crate::functions::Function;
use crate::isa::{ControlFlow, Target};
use crate::layout::Address;
use std::ops::Range;

/// The kinds of direct control transfer that reach an instruction.
#[derive(Clone, Copy, Default)]
pub struct Predecessors {
    has_internal_branch: bool,
    pub has_call: bool,
    /// A branch from another function.
    pub has_external_branch: bool,
    /// Any transfer from a function that is not instrumented.
    pub has_uninstrumented: bool,
}

/// The direct predecessors of all instructions in a file.
pub struct BranchTargets {
    pub by_instruction: Vec<Predecessors>,
    /// The targets that are inside an instruction, in ascending order.
    misaligned: Vec<Address>,
}

impl BranchTargets {
    pub fn new(file: &FileAnalysis, functions: &[Function]) -> Self {
        let instructions = &file.disassembly.instructions;
        let (mut by_instruction, mut misaligned) = (vec![Predecessors::default(); instructions.len()], Vec::new());
        for function in functions {
            for flow in function.iterate_instructions().map(|id| instructions[id].decoded.flow) {
                let Some(Target::Local(address)) = flow.get_target() else { continue };
                let Some(id) = file.disassembly.find_instruction(address) else {
                    let previous = file.disassembly.get_instructions_in(0..address).last().map(|id| &instructions[id]);
                    misaligned.extend(previous.filter(|previous| previous.get_end() > address).map(|_| address));
                    continue;
                };
                match flow {
                    ControlFlow::Call(_) => by_instruction[id].has_call = true,
                    _ if function.contains(id) => by_instruction[id].has_internal_branch = true,
                    _ => by_instruction[id].has_external_branch = true,
                }
            }
        }
        misaligned.sort();
        BranchTargets { by_instruction, misaligned }
    }

    /// Marks the successors of `function`, which is not instrumented.
    pub fn add_uninstrumented_code(&mut self, file: &FileAnalysis, function: &Function) {
        for instruction in function.iterate_instructions().map(|id| &file.disassembly.instructions[id]) {
            let target = match instruction.decoded.flow.get_target() {
                Some(Target::Local(address)) => file.disassembly.find_instruction(address),
                _ => None,
            };
            let next = (file.disassembly.find_instruction(instruction.get_end()))
                .filter(|_| !function.is_compiled && instruction.decoded.flow.may_fall_through());
            target.into_iter().chain(next).for_each(|id| self.by_instruction[id].has_uninstrumented = true);
        }
    }

    /// Whether a branch targets the middle of an instruction in `addresses`.
    pub fn has_misaligned_target(&self, addresses: &Range<Address>) -> bool {
        self.misaligned
            .get(self.misaligned.partition_point(|&address| address < addresses.start))
            .is_some_and(|address| addresses.contains(address))
    }

    /// Whether instruction `id` is reachable other than by fallthrough, or has a symbol.
    pub fn is_target(&self, file: &FileAnalysis, id: InstructionId) -> bool {
        let Predecessors { has_internal_branch, has_call, has_external_branch, .. } = self.by_instruction[id];
        let instruction = &file.disassembly.instructions[id];
        // The label after a call that loads the program counter is a base address for data, and not an entry point.
        let is_pic_base = instruction.decoded.is_relative_to_previous_label
            || (id > 0 && file.disassembly.instructions[id - 1].decoded.is_bundled_with_next);
        let is_referenced = || {
            !file.references.get_address_uses_in(instruction.get_label_address_range()).is_empty()
                || !file.references.get_landing_pads_in(instruction.get_label_address_range()).is_empty()
                || !file.layout.get_symbols_in(instruction.get_label_address_range()).is_empty()
        };
        has_internal_branch || has_call || has_external_branch || (!is_pic_base && is_referenced())
    }
}
