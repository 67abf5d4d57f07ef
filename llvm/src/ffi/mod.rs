//! Safe wrappers for the functions of LLVM's C API that inkwell lacks. All unsafe code is in this module.
//!
//! Every argument is an inkwell handle, whose validity is all that these functions need to be sound.

mod blocks;
mod debug_location;
#[cfg(any(feature = "llvm22", feature = "llvm23", feature = "rustc"))]
mod debug_records;
mod globals;
mod instructions;

pub use blocks::*;
pub use debug_location::DebugLocation;
pub use globals::*;
pub use instructions::*;

use inkwell::context::Context;
use inkwell::llvm_sys::LLVMDiagnosticSeverity;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::error::LLVMGetErrorMessage;
use inkwell::llvm_sys::prelude::*;
use inkwell::llvm_sys::support::LLVMParseCommandLineOptions;
use inkwell::llvm_sys::transforms::pass_builder::*;
use inkwell::module::Module;
use inkwell::targets::TargetMachine;
use std::ffi::{CStr, CString, c_char, c_void};
use std::iter::successors;
use std::ptr::null_mut;

fn to_non_null<T>(pointer: *mut T) -> Option<*mut T> {
    (!pointer.is_null()).then_some(pointer)
}

/// Copies the string that `get_pointer` returns. `get_pointer` stores the length in its argument.
fn read_string<Length: Default + TryInto<usize>>(get_pointer: impl FnOnce(&mut Length) -> *const c_char) -> String {
    let mut length = Length::default();
    let start = get_pointer(&mut length);
    match length.try_into() {
        Ok(length @ 1..) => {
            instrcc_profile::source::encode_bytes(unsafe { std::slice::from_raw_parts(start.cast(), length) }).into()
        }
        _ => String::new(),
    }
}

fn iterate_uses(value: LLVMValueRef) -> impl Iterator<Item = LLVMUseRef> {
    let first_use = to_non_null(unsafe { LLVMGetFirstUse(value) });
    successors(first_use, |&value_use| to_non_null(unsafe { LLVMGetNextUse(value_use) }))
}

/// An absent operand is null.
fn get_node_operands(node: LLVMValueRef) -> Vec<LLVMValueRef> {
    let mut operands = vec![null_mut(); unsafe { LLVMGetMDNodeNumOperands(node) } as usize];
    unsafe { LLVMGetMDNodeOperands(node, operands.as_mut_ptr()) };
    operands
}

/// Makes target machines created after this call emit a trap for `unreachable`, except after a `noreturn` call.
pub fn enable_trap_on_unreachable() {
    let arguments = [c"instrcc-llvm", c"-trap-unreachable", c"-no-trap-after-noreturn"].map(CStr::as_ptr);
    unsafe { LLVMParseCommandLineOptions(arguments.len() as i32, arguments.as_ptr(), c"".as_ptr()) }
}

/// Exits the process on an error diagnostic. Warnings are dropped, because the compiler has already printed them.
pub fn install_diagnostic_handler(context: &Context) {
    extern "C" fn handle_diagnostic(info: LLVMDiagnosticInfoRef, _: *mut c_void) {
        if unsafe { LLVMGetDiagInfoSeverity(info) } == LLVMDiagnosticSeverity::LLVMDSError {
            crate::exit_with_error(&unsafe { CStr::from_ptr(LLVMGetDiagInfoDescription(info)) }.to_string_lossy());
        }
    }
    unsafe { LLVMContextSetDiagnosticHandler(context.raw(), Some(handle_diagnostic), null_mut()) }
}

/// If `machine` is `None`, the passes use the target-independent cost model.
pub fn run_passes(module: &Module, pipeline: &str, machine: Option<&TargetMachine>) -> anyhow::Result<()> {
    let (pipeline, machine) = (CString::new(pipeline)?, machine.map_or(null_mut(), TargetMachine::as_mut_ptr));
    unsafe {
        let options = LLVMCreatePassBuilderOptions();
        LLVMPassBuilderOptionsSetSLPVectorization(options, 1);
        let error = LLVMRunPasses(module.as_mut_ptr(), pipeline.as_ptr(), machine, options);
        LLVMDisposePassBuilderOptions(options);
        anyhow::ensure!(error.is_null(), "{}", CStr::from_ptr(LLVMGetErrorMessage(error)).to_string_lossy());
    }
    Ok(())
}

/// The flag's value in IR syntax, without its type or quotes.
pub fn get_module_flag(module: &Module, name: &str) -> Option<String> {
    let text = unsafe {
        let flag = to_non_null(LLVMGetModuleFlag(module.as_mut_ptr(), name.as_ptr().cast(), name.len()))?;
        let value = LLVMMetadataAsValue(LLVMGetModuleContext(module.as_mut_ptr()), flag);
        CStr::from_ptr(LLVMPrintValueToString(value)).to_string_lossy()
    };
    text.trim_end_matches('"').rsplit([' ', '"']).next().map(str::to_owned)
}
