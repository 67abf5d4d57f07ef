//! Adjusts the output of LLVM's code generator, as text and as an object.

use anyhow::Result;
use object::LittleEndian;
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, SectionHeader};

/// Sections that no instruction refers to. They are most of the text, and the rewriter need not parse them.
const METADATA_SECTIONS: [&str; 3] = [".debug_", ".llvmbc", ".llvmcmd"];
/// Despite its name it is loaded, and `main` reads it.
const GDB_SCRIPTS_SECTION: &str = ".debug_gdb_scripts";
const NUMBER_DIRECTIVES: [&str; 7] =
    ["\t.byte", "\t.long", "\t.quad", "\t.short", "\t.uleb128", "\t.sleb128", "\t.zero"];
const REX_PREFIX: &[u8] = b"\trex64\n";
const OTHER_DATA_PREFIXES: [&str; 3] = ["\t.asci", "\t.p2align", "\t.section"];

/// The assembly of one codegen unit. `metadata` can be appended to `code`, or to the rewriter's output.
pub struct SplitAssembly {
    pub code: Vec<u8>,
    pub metadata: Vec<u8>,
}

fn has_prefix(line: &[u8], prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| line.starts_with(prefix.as_bytes()))
}

fn split_lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    memchr::memchr_iter(b'\n', text).map(move |end| &text[std::mem::replace(&mut start, end + 1)..end])
}

fn strip_comment(line: &[u8]) -> &[u8] {
    line[..memchr::memchr(b'#', line).unwrap_or(line.len())].trim_ascii_end()
}

fn push_line(text: &mut Vec<u8>, line: &[u8]) {
    text.extend_from_slice(line);
    text.push(b'\n');
}

/// Splits x86 assembly as LLVM prints it, and drops the comments that hold no hint for the rewriter.
pub fn split_assembly(text: &[u8]) -> SplitAssembly {
    let (mut code, mut metadata) = (Vec::new(), Vec::new());
    let mut is_in_metadata = false;
    for line in split_lines(text) {
        if let Some(name) = line.strip_prefix(b"\t.section\t") {
            is_in_metadata = has_prefix(name, &METADATA_SECTIONS) && !has_prefix(name, &[GDB_SCRIPTS_SECTION]);
        } else if has_prefix(line, &["\t.text", "\t.data", "\t.bss"]) {
            is_in_metadata = false;
        }
        // Aliases and symbol attributes can follow any section, and stay with the code.
        let is_local_label = || line.starts_with(b".L") && strip_comment(line).ends_with(b":");
        if is_in_metadata && (has_prefix(line, &NUMBER_DIRECTIVES) || is_local_label()) {
            push_line(&mut metadata, strip_comment(line));
        } else if is_in_metadata && has_prefix(line, &OTHER_DATA_PREFIXES) {
            let string_end = memchr::memmem::find(line, b" # string offset=")
                .filter(|&end| line[..end].trim_ascii_end().ends_with(b"\""));
            push_line(&mut metadata, &line[..string_end.unwrap_or(line.len())]);
        } else if has_prefix(line, &["\t.file\t\"", "\t.file\t0 "]) {
            // These name the codegen unit, or the source without its directory. The profile names the crate's root.
            push_line(&mut metadata, line);
        } else if line.starts_with(b"\t.loc\t") {
            push_line(&mut code, strip_comment(line));
        } else if line == b"\tcallq\t*__tls_get_addr@GOTPCREL(%rip)" {
            // Without relaxable relocations LLVM calls through the PLT, with one more byte of padding.
            if code.ends_with(REX_PREFIX) {
                code.splice(code.len() - REX_PREFIX.len()..code.len() - REX_PREFIX.len(), *b"\tdata16\n");
            }
            push_line(&mut code, b"\tcallq\t__tls_get_addr@PLT");
        } else if !line.starts_with(b"\t#DEBUG_") && !(is_in_metadata && line.trim_ascii_start().starts_with(b"#")) {
            push_line(&mut code, line);
        }
    }
    SplitAssembly { code, metadata }
}

/// Removes the line table directives, for a build that did not ask for debug information.
pub fn strip_line_directives(text: &[u8]) -> Vec<u8> {
    let mut stripped = Vec::with_capacity(text.len());
    for line in split_lines(text).filter(|line| !has_prefix(line, &["\t.loc\t", "\t.file\t"])) {
        push_line(&mut stripped, line);
    }
    stripped
}

/// rustc does not let the linker turn a call or load through the GOT into a direct one. The C API has no such option.
pub fn disable_relaxation(object: &mut [u8]) -> Result<()> {
    const RELAXABLE: [elf::RelocationType; 2] = [elf::R_X86_64_GOTPCRELX, elf::R_X86_64_REX_GOTPCRELX];
    let sections = FileHeader64::<LittleEndian>::parse(&*object)?.section_headers(LittleEndian, &*object)?;
    let tables = sections.iter().filter(|section| section.sh_type(LittleEndian) == elf::SHT_RELA);
    for (offset, size) in Vec::from_iter(tables.filter_map(|section| section.file_range(LittleEndian))) {
        let table = &mut object[offset as usize..][..size as usize];
        // An entry is an offset, a type, a symbol and an addend. The type starts at byte 8.
        for entry in table.as_chunks_mut::<{ size_of::<elf::Rela64<LittleEndian>>() }>().0 {
            if RELAXABLE.iter().any(|kind| entry[8..12] == kind.0.to_le_bytes()) {
                entry[8..12].copy_from_slice(&elf::R_X86_64_GOTPCREL.0.to_le_bytes());
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_symbol_directives_with_the_code() {
        let text = "\t.loc\t1 2 3 # a.rs:2\n\tretq\n\t.section\t.debug_str,\"MS\",@progbits,1\n.Linfo_string0:\n\
            \t.asciz\t\"{impl#0}\" # string offset=0 ; {impl#0}\n\t.byte\t1 # DW_TAG\n\t.globl\ta\na = b\n\t.data\n\t.byte\t2\n";
        let SplitAssembly { code, metadata } = split_assembly(text.as_bytes());
        assert_eq!(str::from_utf8(&code), Ok("\t.loc\t1 2 3\n\tretq\n\t.globl\ta\na = b\n\t.data\n\t.byte\t2\n"));
        let expected =
            "\t.section\t.debug_str,\"MS\",@progbits,1\n.Linfo_string0:\n\t.asciz\t\"{impl#0}\"\n\t.byte\t1\n";
        assert_eq!(str::from_utf8(&metadata), Ok(expected));
    }
}
