//! Operands, types and metadata of instructions.

use super::{get_node_operands, read_string};
use inkwell::builder::Builder;
use inkwell::context::Context;
use inkwell::llvm_sys::LLVMAttributeFunctionIndex;
use inkwell::llvm_sys::LLVMTypeKind::*;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::target::{LLVMABISizeOfType, LLVMGetModuleDataLayout};
use inkwell::module::Module;
use inkwell::values::{
    AnyValueEnum, AsValueRef, BasicValueEnum, FunctionValue, InstructionValue, IntValue, PointerValue,
};

pub enum Callee<'c> {
    Function(FunctionValue<'c>),
    InlineAssembly(String),
    Indirect,
}

/// `None` unless `instruction` is a `call`, an `invoke` or a `callbr`.
pub fn get_callee<'c>(instruction: InstructionValue<'c>) -> Option<Callee<'c>> {
    let call = instruction.as_value_ref();
    unsafe {
        let is_call = [LLVMIsACallInst, LLVMIsAInvokeInst, LLVMIsACallBrInst].iter().any(|cast| !cast(call).is_null());
        let callee = is_call.then(|| LLVMGetCalledValue(call))?;
        Some(match FunctionValue::new(callee) {
            Some(function) => Callee::Function(function),
            None if LLVMIsAInlineAsm(callee).is_null() => Callee::Indirect,
            None => Callee::InlineAssembly(read_string(|length| LLVMGetInlineAsmAsmString(callee, length))),
        })
    }
}

pub fn has_call_attribute(call: InstructionValue, kind: u32) -> bool {
    !unsafe { LLVMGetCallSiteEnumAttribute(call.as_value_ref(), LLVMAttributeFunctionIndex, kind) }.is_null()
}

/// `None` if `index` is out of range or inkwell has no type for the operand, as for a label or metadata.
pub fn get_operand<'c>(instruction: InstructionValue<'c>, index: u32) -> Option<BasicValueEnum<'c>> {
    let value = (index < instruction.get_num_operands())
        .then(|| unsafe { LLVMGetOperand(instruction.as_value_ref(), index) })?;
    let is_basic_value = !matches!(
        unsafe { LLVMGetTypeKind(LLVMTypeOf(value)) },
        LLVMLabelTypeKind | LLVMMetadataTypeKind | LLVMTokenTypeKind | LLVMTargetExtTypeKind | LLVMX86_AMXTypeKind
    );
    is_basic_value.then(|| unsafe { BasicValueEnum::new(value) })
}

/// The instruction that computes the condition, if `branch` is a conditional `br`.
pub fn get_branch_condition<'c>(branch: InstructionValue<'c>) -> Option<InstructionValue<'c>> {
    branch
        .is_conditional()
        .ok()?
        .then(|| unsafe { IntValue::new(LLVMGetCondition(branch.as_value_ref())) })?
        .as_instruction()
}

/// The result of `instruction`, which must be an integer or a pointer.
pub fn get_result<'c>(instruction: InstructionValue<'c>) -> BasicValueEnum<'c> {
    unsafe { AnyValueEnum::new(instruction.as_value_ref()) }.try_into().expect("the result is a basic value")
}

/// The lane count and total bit width of the result; the minimum for a scalable vector.
/// The width is 0 unless the result is a vector, an integer or an `fp128`.
pub fn get_result_size(module: &Module, instruction: InstructionValue) -> (u32, u64) {
    unsafe {
        let result_type = LLVMTypeOf(instruction.as_value_ref());
        let (lane_count, element_type) = match LLVMGetTypeKind(result_type) {
            LLVMVectorTypeKind | LLVMScalableVectorTypeKind => {
                (LLVMGetVectorSize(result_type), LLVMGetElementType(result_type))
            }
            LLVMIntegerTypeKind | LLVMFP128TypeKind => (1, result_type),
            _ => return (1, 0),
        };
        let element_size = LLVMABISizeOfType(LLVMGetModuleDataLayout(module.as_mut_ptr()), element_type);
        (lane_count, u64::from(lane_count) * 8 * element_size)
    }
}

/// The size in bytes of the source element type of a `getelementptr`, unless it is scalable.
pub fn get_gep_element_size(module: &Module, gep: InstructionValue) -> Option<i64> {
    unsafe {
        let element_type = LLVMGetGEPSourceElementType(gep.as_value_ref());
        let is_fixed = LLVMGetTypeKind(element_type) != LLVMScalableVectorTypeKind;
        is_fixed.then(|| LLVMABISizeOfType(LLVMGetModuleDataLayout(module.as_mut_ptr()), element_type) as i64)
    }
}

/// One weight for each successor, or an empty list if `branch` has no `!prof` metadata.
pub fn get_branch_weights(context: &Context, branch: InstructionValue) -> Vec<f64> {
    let Some(node) = branch.get_metadata(context.get_kind_id("prof")) else { return Vec::new() };
    let operands = get_node_operands(node.as_value_ref()).into_iter();
    let weights = operands.filter(|&operand| !unsafe { LLVMIsAConstantInt(operand) }.is_null());
    weights.map(|weight| unsafe { LLVMConstIntGetZExtValue(weight) } as f64).collect()
}

/// Builds `base + byte_offset`, which may point outside the object at `base`.
pub fn build_byte_gep<'c>(
    builder: &Builder<'c>,
    context: &'c Context,
    base: PointerValue<'c>,
    byte_offset: IntValue<'c>,
) -> anyhow::Result<PointerValue<'c>> {
    Ok(unsafe { builder.build_gep(context.i8_type(), base, &[byte_offset], "") }?)
}
