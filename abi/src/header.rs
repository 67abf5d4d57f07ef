//! Generates the runtime's `abi.h`.

use crate::MAX_SAMPLE_RATE;
use crate::gathering::{MARKER_SUFFIX, PROFILE_PATTERN, RUN_DIRECTORY_DESCRIPTOR, RUN_LOCK_NAME};
use crate::hooks::{HOOKS, MAPPED_SYMBOL, OWNER_SYMBOL, SLOT_BASE_SYMBOL, Trampoline};
use crate::records::{
    self, COUNTERS_SECTION, INDEX_ENTRY_MAGIC, INDEX_SECTION, MAX_FRAGMENTS, PROBE_COST_SCALE, ValueGroup,
};

/// Returns a self-contained C header with every definition in this crate that the runtime reads.
pub fn generate_c_header() -> String {
    [
        include_str!("prelude.h").to_owned(),
        define_constants(),
        records::declare_c_enums(),
        records::declare_c_structs(),
        records::declare_c_items(),
        define_value_indices(),
        define_hook_lists(),
    ]
    .concat()
}

fn define_constants() -> String {
    format!(
        "#define INDEX_SECTION {INDEX_SECTION:?}\n\
         #define COUNTERS_SECTION {COUNTERS_SECTION:?}\n\
         #define OWNER_SYMBOL {OWNER_SYMBOL:?}\n\
         #define MAPPED_SYMBOL {MAPPED_SYMBOL:?}\n\
         #define SLOT_BASE_SYMBOL {SLOT_BASE_SYMBOL:?}\n\
         #define INDEX_ENTRY_MAGIC {INDEX_ENTRY_MAGIC:#x}\n\
         #define PROFILE_PATTERN {PROFILE_PATTERN:?}\n\
         #define MARKER_SUFFIX {MARKER_SUFFIX:?}\n\
         #define RUN_LOCK_NAME {RUN_LOCK_NAME:?}\n\
         #define RUN_DIRECTORY_DESCRIPTOR {RUN_DIRECTORY_DESCRIPTOR}\n\
         #define MAX_SAMPLE_RATE {MAX_SAMPLE_RATE}\n\
         enum {{ MAX_FRAGMENTS = {MAX_FRAGMENTS}, PROBE_COST_SCALE = {PROBE_COST_SCALE} }};\n\n"
    )
}

fn define_value_indices() -> String {
    let terms = ValueGroup::ALL.map(|group| format!("(group > {} ? {} : 0)", group as usize, group.format_c_length()));
    format!(
        "// Returns the index of the first value of `group`. For VALUE_GROUP_COUNT, that is the number of values.\n\
         static inline size_t get_group_start(const struct function_record *record, int group) {{\n    \
         return {};\n}}\n\n",
        terms.join(" +\n           ")
    )
}

/// Defines two X macros that list the hooks, and a macro with the symbol of each handler's hook.
fn define_hook_lists() -> String {
    let mut text = String::from("// Each calls X(level, symbol, handler, publishes_return_address, is_fenced).\n");
    for (list, is_publishing) in [("PUBLISHING", true), ("PLAIN", false)] {
        text += &format!("#define FOR_EACH_{list}_HOOK(X)");
        for hook in HOOKS.iter().filter(|hook| (hook.trampoline != Trampoline::Plain) == is_publishing) {
            let level = format!("{:?}", hook.level).to_uppercase();
            let [publishes, is_fenced] = [is_publishing, hook.trampoline == Trampoline::Fenced].map(u8::from);
            text += &format!(" \\\n    X({level}, {:?}, {}, {publishes}, {is_fenced})", hook.symbol, hook.handler);
        }
        text += "\n\n";
    }
    text.extend(HOOKS.iter().map(|hook| format!("#define HOOK_SYMBOL_{} {:?}\n", hook.handler, hook.symbol)));
    text
}
