//! Queries and edits of the control-flow graph.

use super::{get_operand, iterate_uses};
use inkwell::basic_block::BasicBlock;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::debuginfo::{LLVMInstructionGetDebugLoc, LLVMInstructionSetDebugLoc};
use inkwell::values::{AsValueRef, BasicValueEnum, InstructionValue};
use rustc_hash::{FxHashMap, FxHashSet};

/// Maps an old predecessor to its replacement, or to `None` if its edges were removed.
pub type PredecessorMap<'c> = FxHashMap<BasicBlock<'c>, Option<BasicBlock<'c>>>;

pub fn get_successors<'c>(block: BasicBlock<'c>) -> Vec<BasicBlock<'c>> {
    unsafe {
        let terminator = LLVMGetBasicBlockTerminator(block.as_mut_ptr());
        let indices = 0..LLVMGetNumSuccessors(terminator);
        indices.filter_map(|index| BasicBlock::new(LLVMGetSuccessor(terminator, index))).collect()
    }
}

pub fn get_incoming_value<'c>(phi: InstructionValue<'c>, predecessor: BasicBlock) -> Option<BasicValueEnum<'c>> {
    let is_match =
        |&index: &u32| unsafe { LLVMGetIncomingBlock(phi.as_value_ref(), index) } == predecessor.as_mut_ptr();
    get_operand(phi, (0..phi.get_num_operands()).find(is_match)?)
}

/// Redirects every edge from `source` to `old_target`. If `source` ends in `indirectbr`, the address of `old_target`
/// is replaced too. The caller updates the phis.
pub fn redirect_edges(source: BasicBlock, old_target: BasicBlock, new_target: BasicBlock) {
    unsafe {
        let terminator = LLVMGetBasicBlockTerminator(source.as_mut_ptr());
        for index in 0..LLVMGetNumSuccessors(terminator) {
            if LLVMGetSuccessor(terminator, index) == old_target.as_mut_ptr() {
                LLVMSetSuccessor(terminator, index, new_target.as_mut_ptr());
            }
        }
        if !LLVMIsAIndirectBrInst(terminator).is_null() {
            let function = LLVMGetBasicBlockParent(source.as_mut_ptr());
            let [old, new] = [old_target, new_target].map(|block| LLVMBlockAddress(function, block.as_mut_ptr()));
            LLVMReplaceAllUsesWith(old, new);
        }
    }
}

/// Moves the instructions before `instruction` into a new block, which takes over the predecessors of `block`.
/// Returns the new block, without a terminator.
///
/// The terminator stays in `block`, so no phi changes. Debug records stay there too, after the values they refer to.
pub fn split_block_before<'c>(block: BasicBlock<'c>, instruction: InstructionValue<'c>) -> BasicBlock<'c> {
    let context = block.get_context();
    let (head, builder) = (context.prepend_basic_block(block, ""), context.create_builder());
    let users = iterate_uses(unsafe { LLVMBasicBlockAsValue(block.as_mut_ptr()) }).map(|block_use| unsafe {
        let user = LLVMIsAInstruction(LLVMGetUser(block_use));
        (!user.is_null()).then(|| InstructionValue::new(user).get_parent())?
    });
    // A new use goes to the front of the use list, so the reverse order preserves the order of the predecessors.
    for predecessor in Vec::from_iter(users.flatten()).into_iter().rev() {
        redirect_edges(predecessor, block, head);
    }
    builder.position_at_end(head);
    while let Some(first) = block.get_first_instruction().filter(|&first| first != instruction) {
        first.remove_from_basic_block();
        builder.insert_instruction(&first, None);
    }
    // A parameter has a location at the function's first address only if its record is in the entry block.
    #[cfg(any(feature = "llvm22", feature = "llvm23", feature = "rustc"))]
    if let (None, Some(last)) = (head.get_previous_basic_block(), head.get_last_instruction()) {
        super::debug_records::copy_argument_records(instruction, last);
    }
    head
}

/// Replaces `phi` by a copy with the incoming blocks of `replacements`, since the C API cannot change them in place.
/// A replacement has one entry, even if the old predecessor had several. The handle `phi` is invalid afterwards.
pub fn rebuild_phi(phi: InstructionValue, replacements: &PredecessorMap) {
    let (old, mut replaced) = (phi.as_value_ref(), FxHashSet::default());
    unsafe {
        let builder = LLVMCreateBuilderInContext(LLVMGetTypeContext(LLVMTypeOf(old)));
        LLVMPositionBuilderBefore(builder, old);
        let new = LLVMBuildPhi(builder, LLVMTypeOf(old), c"".as_ptr());
        LLVMDisposeBuilder(builder);
        for index in 0..LLVMCountIncoming(old) {
            let predecessor = BasicBlock::new(LLVMGetIncomingBlock(old, index));
            let predecessor = match predecessor.and_then(|block| replacements.get(&block)) {
                Some(replacement) => replacement.filter(|&block| replaced.insert(block)),
                None => predecessor,
            };
            if let Some(block) = predecessor {
                LLVMAddIncoming(new, &mut LLVMGetIncomingValue(old, index), &mut block.as_mut_ptr(), 1);
            }
        }
        LLVMInstructionSetDebugLoc(new, LLVMInstructionGetDebugLoc(old));
        if LLVMCanValueUseFastMathFlags(old) != 0 {
            LLVMSetFastMathFlags(new, LLVMGetFastMathFlags(old));
        }
        let name = phi.get_name().unwrap_or_default().to_owned();
        LLVMReplaceAllUsesWith(old, new);
        LLVMInstructionEraseFromParent(old);
        LLVMSetValueName2(new, name.as_ptr(), name.count_bytes());
    }
}
