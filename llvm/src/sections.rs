//! Assigns globals to ELF sections. The C API cannot set the target options that do this, so it is done in the IR.

use crate::ffi::{self, Structor};
use inkwell::comdat::ComdatSelectionKind;
use inkwell::module::{Linkage, Module};
use inkwell::values::{AnyValue, FunctionValue, GlobalValue};
use instrcc_planner::job::Codegen;

/// The priority of a constructor or destructor that specifies none.
const DEFAULT_PRIORITY: u64 = 65535;

/// Must run after the last optimization pass, which would delete the unreferenced globals that this adds.
pub fn assign_sections(module: &Module, codegen: &Codegen) {
    lower_structors(module, "llvm.global_ctors", ".init_array");
    lower_structors(module, "llvm.global_dtors", ".fini_array");
    let functions = module.get_functions().map(FunctionValue::as_global_value).filter(|_| codegen.function_sections);
    let variables = module.get_globals().filter(|_| codegen.data_sections);
    // A global in a comdat gets its own section, as do a function's jump tables and exception tables.
    for (index, global) in functions.chain(variables).filter(|&global| is_in_default_section(global)).enumerate() {
        let comdat = module.get_or_insert_comdat(&format!("instrcc.group.{index}"));
        comdat.set_selection_kind(ComdatSelectionKind::NoDuplicates);
        global.set_comdat(comdat);
    }
}

fn is_emitted(global: GlobalValue) -> bool {
    !global.is_declaration() && global.get_linkage() != Linkage::AvailableExternally
}

fn is_in_default_section(global: GlobalValue) -> bool {
    is_emitted(global)
        && !matches!(global.get_linkage(), Linkage::Common | Linkage::Appending)
        && global.get_comdat().is_none()
        && !ffi::has_explicit_section(global)
}

/// Replaces the array `list_name` by pointers in `section`. The code generator would use `.ctors` and `.dtors`,
/// which lld does not convert and the C library does not run.
fn lower_structors(module: &Module, list_name: &str, section: &str) {
    for Structor { priority, function, key } in ffi::take_structors(module, list_name) {
        if key.is_some_and(|key| !is_emitted(key)) {
            continue;
        }
        let pointer = module.add_global(function.get_type(), None, "instrcc.structor");
        pointer.set_linkage(Linkage::Private);
        pointer.set_initializer(&function);
        let suffix = if priority < DEFAULT_PRIORITY { format!(".{priority}") } else { String::new() };
        pointer.set_section(Some(&format!("{section}{suffix}")));
        if let Some(comdat) = key.and_then(GlobalValue::get_comdat) {
            pointer.set_comdat(comdat);
        }
    }
}

/// The name of the function's section group, if the linker deduplicates that group.
pub fn get_comdat_name(module: &Module, function: FunctionValue) -> Option<String> {
    let comdat = function.as_global_value().get_comdat();
    let comdat = comdat.filter(|comdat| comdat.get_selection_kind() == ComdatSelectionKind::Any)?;
    // The C API exposes the name only in printed IR. Printing a global takes time linear in the size of its module.
    let context = module.get_context();
    let scratch_module = context.create_module("");
    let variable = scratch_module.add_global(context.i8_type(), None, "");
    variable.set_comdat(comdat);
    let text = variable.as_pointer_value().print_to_string().to_string();
    Some(unescape_name(text.split_once("comdat($")?.1.rsplit_once(')')?.0))
}

/// Decodes an IR identifier, which may be quoted and contain `\\` and `\XX`.
fn unescape_name(identifier: &str) -> String {
    let identifier = identifier.trim_matches('"').replace("\\\\", "\\5C");
    let mut parts = identifier.split('\\');
    let mut bytes = Vec::from(parts.next().unwrap_or_default());
    for (digits, rest) in parts.filter_map(|part| part.split_at_checked(2)) {
        bytes.extend(u8::from_str_radix(digits, 16).into_iter().chain(rest.bytes()));
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
