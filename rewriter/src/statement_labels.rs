//! Adds a label before each statement, so that the assembler reports the statement's address.
//!
//! Writing all local labels to the symbol table takes the assembler longer than the rest of its work. So if every label
//! is explicit in the text, as in a compiler's output, an address table is added instead.

use crate::asm_parser::edits::Edits;
use crate::asm_parser::{ParsedAsm, Statement, StatementId, StatementKind};
use crate::object::SectionKind;
use std::fmt::Write;

/// The statement's index follows it.
pub const LABEL_PREFIX: &str = ".Linstrcc.";
/// Holds a 4-byte address for each of [`iterate_table_entries`].
pub const ADDRESS_TABLE_SECTION: &str = ".instrcc.addresses";

fn needs_label(statement: &Statement) -> bool {
    statement.section == SectionKind::Code && (statement.may_emit_bytes() || statement.is_numeric_label())
}

/// The statements that get a label, and the local labels of the code.
pub fn iterate_table_entries<'a, 'b>(asm: &'b ParsedAsm<'a>) -> impl Iterator<Item = (StatementId, &'b Statement<'a>)> {
    asm.statements.iter().enumerate().filter(|(_, statement)| needs_label(statement) || is_local_label(statement))
}

/// Whether `statement` is a label in code that the assembler omits from the symbol table.
pub fn is_local_label(statement: &Statement) -> bool {
    statement.kind == StatementKind::Label && statement.section == SectionKind::Code && statement.text.starts_with(".L")
}

/// Whether the local symbols of the code may differ from the plain labels in the text.
pub fn needs_local_symbols(asm: &ParsedAsm) -> bool {
    let is_irregular = |statement: &Statement| {
        let text = statement.text;
        let starts_with = |word: &str| text.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
        match statement.kind {
            // The assembler also treats the prefixes `..` and `_.L_` as local.
            StatementKind::Label => text.contains(['"', '?']) || starts_with("..") || starts_with("_.L_"),
            StatementKind::Instruction => starts_with("."),
            StatementKind::Barrier | StatementKind::Data => {
                [".if", ".include", ".set", ".equ", ".eqv"].into_iter().any(starts_with)
            }
            // Compilers define aliases of their `.LC` constants.
            StatementKind::Definition => {
                starts_with(".macro") || text.split(".L").skip(1).any(|rest| !rest.starts_with('C'))
            }
            StatementKind::Annotation => starts_with(".type") && text.contains(".L") && !text.ends_with("object"),
            _ => false,
        }
    };
    !asm.has_loc_directives() || asm.statements.iter().any(is_irregular)
}

/// Without `with_table`, the assembler must keep local symbols.
pub fn add_labels(asm: &ParsedAsm, with_table: bool) -> Edits {
    let mut edits = Edits::default();
    for (id, statement) in asm.statements.iter().enumerate().filter(|(_, statement)| needs_label(statement)) {
        edits.replace_range(statement.offset..statement.offset, &format!("{LABEL_PREFIX}{id}: "));
    }
    if with_table {
        edits.replace_range(asm.get_end().offset..asm.get_end().offset, &format_address_table(asm));
    }
    // Location lists are slow to assemble and unused here. Without `.loc`, removing them would change line numbers.
    if asm.has_loc_directives() {
        asm.location_lists.iter().for_each(|span| edits.replace_range(span.clone(), ""));
    }
    edits
}

fn format_address_table(asm: &ParsedAsm) -> String {
    let mut table = format!("\n{}", asm.format.format_excluded_section(ADDRESS_TABLE_SECTION));
    for (id, statement) in iterate_table_entries(asm) {
        let _ = match is_local_label(statement) {
            true => writeln!(table, ".long {}", statement.text),
            false => writeln!(table, ".long {LABEL_PREFIX}{id}"),
        };
    }
    table
}
