//! The ELF implementation of [`ObjectFormat`].

use super::{ObjectFormat, SectionKind};
use object::{ObjectSection, ObjectSymbol, SectionFlags, SymbolFlags, elf};

const STACK_NOTE: &str = ".note.GNU-stack";
const DEBUG_SECTION_PREFIXES: [&str; 13] = [
    ".debug",
    ".zdebug",
    ".eh_frame",
    ".gnu.debuglto",
    ".gnu.lto",
    ".stab",
    ".stack_sizes",
    ".gnu.build",
    ".note",
    ".sframe",
    ".llvm_bb_addr_map",
    ".llvm_jump_table_sizes",
    ".callgraph",
];

/// The format of Linux objects.
pub struct Elf;

impl ObjectFormat for Elf {
    fn classify_section(&self, name: &str, is_executable: bool) -> SectionKind {
        if is_executable || matches!(name, ".text" | ".init" | ".fini") || name.starts_with(".text.") {
            SectionKind::Code
        } else if DEBUG_SECTION_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) {
            SectionKind::Debug
        } else if name.starts_with(".gcc_except_table") {
            SectionKind::Exceptions
        } else {
            SectionKind::Data
        }
    }

    fn format_excluded_section(&self, name: &str) -> String {
        format!("\t.section\t{name},\"e\",@progbits\n")
    }

    /// The runtime has a stack note. If only some objects have one, the linker makes the stack executable.
    fn format_program_attributes(&self, text: &str) -> String {
        if text.contains(STACK_NOTE) { String::new() } else { format!("\t.section\t{STACK_NOTE},\"\",@progbits\n") }
    }

    fn is_resolver(&self, symbol: &object::Symbol) -> bool {
        matches!(symbol.flags(), SymbolFlags::Elf { st_info, .. } if st_info.st_type() == elf::STT_GNU_IFUNC)
    }

    fn is_in_group(&self, section: &object::Section) -> bool {
        matches!(section.flags(), SectionFlags::Elf { sh_flags, .. } if sh_flags.contains(elf::SHF_GROUP))
    }
}
