//! Functions, global variables and their comdats.

use super::{iterate_uses, to_non_null};
use inkwell::llvm_sys::core::*;
use inkwell::module::Module;
use inkwell::values::{AsValueRef, FunctionValue, GlobalValue, InstructionValue, PointerValue};

/// An element of `llvm.global_ctors` or `llvm.global_dtors`.
pub struct Structor<'c> {
    pub priority: u64,
    pub function: PointerValue<'c>,
    /// The function runs only if the linker keeps this module's definition of the key.
    pub key: Option<GlobalValue<'c>>,
}

/// Removes the array `list_name` from `module`, and returns its elements up to the first null function.
pub fn take_structors<'c>(module: &Module<'c>, list_name: &str) -> Vec<Structor<'c>> {
    let Some(list) = module.get_global(list_name) else { return Vec::new() };
    let read_element = |array, index| unsafe {
        let element = to_non_null(LLVMGetAggregateElement(array, index))?;
        let [priority, function, key] = [0, 1, 2].map(|field| LLVMGetAggregateElement(element, field));
        (LLVMIsNull(function) == 0).then(|| Structor {
            priority: LLVMConstIntGetZExtValue(priority),
            function: PointerValue::new(function),
            key: to_non_null(LLVMIsAGlobalObject(key)).map(|key| GlobalValue::new(key)),
        })
    };
    let array = list.get_initializer().map(|array| array.as_value_ref());
    let structors = (0..).map_while(|index| read_element(array?, index)).collect();
    unsafe { list.delete() };
    structors
}

/// The name in the object file, without the prefix that disables mangling.
pub fn get_symbol_name(function: FunctionValue) -> String {
    function.get_name().to_string_lossy().trim_start_matches('\u{1}').to_owned()
}

pub fn has_explicit_section(global: GlobalValue) -> bool {
    unsafe { LLVMGetSection(global.as_value_ref()).as_ref() }.is_some_and(|&first_byte| first_byte != 0)
}

/// One item for each use of `function`: the calling function, or `None` if the use takes its address.
pub fn iterate_callers<'c>(function: FunctionValue<'c>) -> impl Iterator<Item = Option<FunctionValue<'c>>> {
    iterate_uses(function.as_value_ref()).map(|function_use| unsafe {
        let user = LLVMGetUser(function_use);
        let is_call = !LLVMIsACallInst(user).is_null() || !LLVMIsAInvokeInst(user).is_null();
        let is_callee = is_call && LLVMGetOperandUse(user, LLVMGetNumOperands(user) as u32 - 1) == function_use;
        is_callee.then(|| InstructionValue::new(user).get_parent()?.get_parent())?
    })
}

pub fn get_ifunc_resolvers<'c>(module: &Module<'c>) -> Vec<FunctionValue<'c>> {
    let first_ifunc = to_non_null(unsafe { LLVMGetFirstGlobalIFunc(module.as_mut_ptr()) });
    let ifuncs = std::iter::successors(first_ifunc, |&ifunc| to_non_null(unsafe { LLVMGetNextGlobalIFunc(ifunc) }));
    ifuncs.filter_map(|ifunc| unsafe { FunctionValue::new(LLVMGetGlobalIFuncResolver(ifunc)) }).collect()
}
