//! Checks that inserting instructions into a function preserves its behavior.

use super::branch_targets::BranchTargets;
use crate::analysis::FileAnalysis;
use crate::asm_parser::StatementKind;
use crate::disassembly::{Instruction, InstructionId};
use crate::functions::Function;
use crate::isa::{ControlFlow, Target};

/// Why a function cannot be instrumented. The profile records the message.
#[derive(Debug, thiserror::Error)]
pub enum SkipReason {
    #[error("it is a thunk that loads the program counter, which probes also call")]
    PcThunk,
    #[error("its code comes from an included file, or is written as data")]
    NoInstructions,
    #[error("it contains bytes that do not decode to a known instruction")]
    UnknownInstruction,
    #[error("a jump targets the middle of an instruction")]
    MisalignedTarget,
    #[error("it branches inside a macro, a repeated block or an indivisible sequence")]
    BranchInsideStatement,
    #[error("an address is computed from the distance between its instructions")]
    LabelArithmetic,
    #[error("it may jump to an address that it computes from one of its labels")]
    ComputedJump,
    #[error("it starts a hardware transaction")]
    Transaction,
    #[error("it uses split stacks")]
    SplitStack,
    #[error("a branch is written as data, in a macro, or with a computed target")]
    OpaqueBranch,
    #[error("a call within it is written as data, or with a computed target")]
    OpaqueCall,
    #[error("data follows a call")]
    DataAfterCall,
}

fn check_condition(condition: bool, reason: SkipReason) -> Result<(), SkipReason> {
    if condition { Ok(()) } else { Err(reason) }
}

/// Returns the first reason to skip `function` as the error.
pub fn check_function(file: &FileAnalysis, function: &Function, targets: &BranchTargets) -> Result<(), SkipReason> {
    let (instructions, undecodable) = (&file.disassembly.instructions, &file.disassembly.undecodable_addresses);
    check_condition(!file.isa.is_pc_thunk(&function.symbol), SkipReason::PcThunk)?;
    let mut loads_label_address = false;
    for fragment in &function.fragments {
        check_condition(!fragment.instructions.is_empty(), SkipReason::NoInstructions)?;
        let next_undecodable =
            undecodable.get(undecodable.partition_point(|&address| address < fragment.addresses.start));
        check_condition(
            next_undecodable.is_none_or(|address| !fragment.addresses.contains(address)),
            SkipReason::UnknownInstruction,
        )?;
        check_condition(!targets.has_misaligned_target(&fragment.addresses), SkipReason::MisalignedTarget)?;
        for id in fragment.instructions.clone() {
            let instruction = &instructions[id];
            let (is_first, is_last) = (id == fragment.instructions.start, id + 1 == fragment.instructions.end);
            let is_start_valid = instruction.starts_statement || !(is_first || targets.is_target(file, id));
            let is_end_valid =
                instruction.ends_statement || !(is_last || instruction.decoded.flow != ControlFlow::Next);
            check_condition(is_start_valid && is_end_valid, SkipReason::BranchInsideStatement)?;
            let address_uses = file.references.get_address_uses_in(instruction.get_label_address_range());
            check_condition(address_uses.iter().all(|usage| !usage.has_offset), SkipReason::LabelArithmetic)?;
            loads_label_address |= !is_first && address_uses.iter().any(|usage| usage.is_in_instruction);
            check_transfer(file, function, instruction, (!is_last).then(|| &instructions[id + 1]))?;
        }
    }
    let is_handwritten_jump = |id: InstructionId| {
        instructions[id].decoded.flow.is_indirect_jump() && is_handwritten(file, function, &instructions[id])
    };
    let is_unlabeled_entry = |id: InstructionId| {
        let follows_jump = id > 0 && function.contains(id - 1) && !instructions[id - 1].decoded.flow.may_fall_through();
        follows_jump && !targets.is_target(file, id)
    };
    let is_jump_after_arithmetic = |id: InstructionId| {
        is_handwritten_jump(id) && id > 0 && instructions[id - 1].decoded.writes & file.isa.get_registers().flags != 0
    };
    let may_jump_between_labels = function.iterate_instructions().any(is_jump_after_arithmetic)
        || (function.iterate_instructions().any(is_handwritten_jump)
            && function.iterate_instructions().any(is_unlabeled_entry));
    check_condition(!(loads_label_address && may_jump_between_labels), SkipReason::ComputedJump)
}

fn is_handwritten(file: &FileAnalysis, function: &Function, instruction: &Instruction) -> bool {
    !function.is_compiled || file.asm.statements[instruction.first_statement].is_inline_asm
}

fn check_transfer(
    file: &FileAnalysis,
    function: &Function,
    instruction: &Instruction,
    next: Option<&Instruction>,
) -> Result<(), SkipReason> {
    let has_symbol_operand =
        || (file.asm.dialect.find_branch_target)(file.asm.statements[instruction.last_statement].text).is_some();
    match instruction.decoded.flow {
        ControlFlow::Transaction => Err(SkipReason::Transaction),
        ControlFlow::Call(Target::Symbol("__morestack")) => Err(SkipReason::SplitStack),
        ControlFlow::Jump(Target::Indirect) | ControlFlow::Next | ControlFlow::Return => Ok(()),
        ControlFlow::Jump(_) | ControlFlow::Branch(_) => {
            check_condition(instruction.starts_statement, SkipReason::BranchInsideStatement)?;
            check_condition(has_symbol_operand(), SkipReason::OpaqueBranch)
        }
        ControlFlow::Call(target) => {
            if let Target::Local(address) = target
                && file.disassembly.find_instruction(address).is_some_and(|id| function.contains(id))
            {
                check_condition(has_symbol_operand(), SkipReason::OpaqueCall)?;
            }
            // The callee may read the data through its return address.
            let precedes_data = next.is_some_and(|next| {
                next.padding_start > instruction.get_end()
                    || file.asm.statements[next.first_statement].kind == StatementKind::Data
            });
            let is_handwritten_call =
                instruction.decoded.is_function_call && is_handwritten(file, function, instruction);
            check_condition(!(precedes_data && is_handwritten_call), SkipReason::DataAfterCall)
        }
    }
}
