//! Keeps parameters visible to a debugger when the entry block is split. The C API can read debug records from
//! LLVM 22 on.

use super::to_non_null;
use inkwell::llvm_sys::LLVMDbgRecordKind;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::debuginfo::*;
use inkwell::llvm_sys::prelude::*;
use inkwell::values::{AnyValue, AsValueRef, InstructionValue, MetadataValue};

/// Adds a copy of each `#dbg_value` of a function argument that precedes `source` before `destination`.
pub fn copy_argument_records(source: InstructionValue, destination: InstructionValue) {
    let (source, destination) = (source.as_value_ref(), destination.as_value_ref());
    unsafe {
        let module = LLVMGetGlobalParent(LLVMGetBasicBlockParent(LLVMGetInstructionParent(destination)));
        let builder = LLVMCreateDIBuilder(module);
        let first_record = to_non_null(LLVMGetFirstDbgRecord(source));
        for record in std::iter::successors(first_record, |&record| to_non_null(LLVMGetNextDbgRecord(record))) {
            if let Some(argument) = get_argument(LLVMGetModuleContext(module), record) {
                let (variable, location) = (LLVMDbgVariableRecordGetVariable(record), LLVMDbgRecordGetDebugLoc(record));
                let expression = LLVMDbgVariableRecordGetExpression(record);
                LLVMDIBuilderInsertDbgValueRecordBefore(builder, argument, variable, expression, location, destination);
            }
        }
        LLVMDisposeDIBuilder(builder);
    }
}

/// The operand of `record`, if it is a `#dbg_value` whose only operand is a function argument.
fn get_argument(context: LLVMContextRef, record: LLVMDbgRecordRef) -> Option<LLVMValueRef> {
    unsafe {
        let LLVMDbgRecordKind::LLVMDbgRecordValue = LLVMDbgRecordGetKind(record) else { return None };
        let expression = MetadataValue::new(LLVMMetadataAsValue(context, LLVMDbgVariableRecordGetExpression(record)));
        let has_operand_list = expression.print_to_string().to_string_lossy().contains("DW_OP_LLVM_arg");
        to_non_null(LLVMIsAArgument(LLVMDbgVariableRecordGetValue(record, 0))).filter(|_| !has_operand_list)
    }
}
