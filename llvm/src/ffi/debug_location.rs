//! `DILocation` nodes and their inline chains.

use super::{get_node_operands, read_string, to_non_null};
use inkwell::builder::Builder;
use inkwell::context::Context;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::debuginfo::*;
use inkwell::llvm_sys::prelude::*;
use inkwell::values::{AsValueRef, FunctionValue, InstructionValue};
use instrcc_planner::metadata::Frame;
use std::path::Path;
use std::ptr::null_mut;

/// Operand indices of `DILexicalBlock` and `DISubprogram`, for which the C API has no accessors.
const PARENT_SCOPE_INDEX: usize = 1;
const NAME_INDEX: usize = 2;
const LINKAGE_NAME_INDEX: usize = 3;

/// A line, a column, a scope and the call site that the scope was inlined at.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct DebugLocation(LLVMMetadataRef);

/// The linkage name, or else the name, of the subprogram that contains `scope`.
fn get_subprogram_name(context: &Context, scope: LLVMMetadataRef) -> String {
    unsafe {
        let operands = get_node_operands(LLVMMetadataAsValue(context.raw(), scope));
        if !matches!(LLVMGetMetadataKind(scope), LLVMMetadataKind::LLVMDISubprogramMetadataKind) {
            return get_subprogram_name(context, LLVMValueAsMetadata(operands[PARENT_SCOPE_INDEX]));
        }
        let name = to_non_null(operands[LINKAGE_NAME_INDEX]).or(to_non_null(operands[NAME_INDEX]));
        name.map(|name| read_string(|length| LLVMGetMDString(name, length))).unwrap_or_default()
    }
}

impl DebugLocation {
    fn new(node: LLVMMetadataRef) -> Option<Self> {
        to_non_null(node).map(DebugLocation)
    }

    pub fn from_instruction(instruction: InstructionValue) -> Option<Self> {
        Self::new(unsafe { LLVMInstructionGetDebugLoc(instruction.as_value_ref()) })
    }

    /// Line 0 in the scope of `function`, if that has debug information.
    pub fn create_line_zero(context: &Context, function: FunctionValue) -> Option<Self> {
        let scope = function.get_subprogram()?.as_mut_ptr();
        Self::new(unsafe { LLVMDIBuilderCreateDebugLocation(context.raw(), 0, 0, scope, null_mut()) })
    }

    pub fn get_line(self) -> u32 {
        unsafe { LLVMDILocationGetLine(self.0) }
    }

    pub fn with_line(self, context: &Context, line: u32) -> Self {
        unsafe {
            let (column, scope) = (LLVMDILocationGetColumn(self.0), LLVMDILocationGetScope(self.0));
            let inlined_at = LLVMDILocationGetInlinedAt(self.0);
            DebugLocation(LLVMDIBuilderCreateDebugLocation(context.raw(), line, column, scope, inlined_at))
        }
    }

    pub fn attach_to_instruction(self, instruction: InstructionValue) {
        unsafe { LLVMInstructionSetDebugLoc(instruction.as_value_ref(), self.0) }
    }

    pub fn attach_to_builder(self, builder: &Builder) {
        unsafe { LLVMSetCurrentDebugLocation2(builder.as_mut_ptr(), self.0) }
    }

    /// The inline chain, innermost frame first. Paths under `directory` are made relative to it.
    pub fn get_frames(self, context: &Context, directory: &str) -> Vec<Frame> {
        let get_inlined_at = |location: &Self| Self::new(unsafe { LLVMDILocationGetInlinedAt(location.0) });
        let to_frame = |location: Self| unsafe {
            let scope = LLVMDILocationGetScope(location.0);
            let file = to_non_null(LLVMDIScopeGetFile(scope)).filter(|_| location.get_line() > 0)?;
            let path = Path::new(&read_string(|length| LLVMDIFileGetDirectory(file, length)))
                .join(read_string(|length| LLVMDIFileGetFilename(file, length)));
            Some(Frame {
                file: path.strip_prefix(directory).unwrap_or(&path).to_string_lossy().into_owned(),
                line: location.get_line(),
                function: Some(get_subprogram_name(context, scope)),
            })
        };
        // Line 0 marks code that has no single source line. It does not belong to the call site either.
        std::iter::successors((self.get_line() > 0).then_some(self), get_inlined_at).filter_map(to_frame).collect()
    }
}
