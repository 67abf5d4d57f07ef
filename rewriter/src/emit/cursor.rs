//! An insertion point in the text, with the lines that are pending there.

use crate::analysis::FileAnalysis;
use crate::asm_parser::cfi::{UnwindRules, UnwindTable};
use crate::asm_parser::edits::Edits;
use crate::asm_parser::{StatementId, StatementKind};
use crate::disassembly::Instruction;
use crate::isa::Output;

/// Buffers inserted lines, and adds them to `edits` whenever it moves.
pub struct Cursor<'a> {
    file: &'a FileAnalysis<'a>,
    unwind_table: &'a UnwindTable<'a>,
    pub edits: Edits,
    pending_text: String,
    /// `pending_text` is inserted before this statement.
    pub statement: StatementId,
    /// The statement whose unwind rules apply to the next line. It differs from `statement` in a stub.
    pub unwind_statement: StatementId,
}

impl<'a> Cursor<'a> {
    pub fn new(file: &'a FileAnalysis<'a>, unwind_table: &'a UnwindTable<'a>, edits: Edits) -> Self {
        Cursor { file, unwind_table, edits, pending_text: String::new(), statement: 0, unwind_statement: 0 }
    }

    pub fn flush_text(&mut self) {
        self.edits.insert_before(self.file.asm, &self.file.asm.statements[self.statement], &self.pending_text);
        self.pending_text.clear();
    }

    pub fn move_before(&mut self, statement: StatementId) {
        if statement != self.statement {
            self.flush_text();
        }
        (self.statement, self.unwind_statement) = (statement, statement);
    }

    /// Moves past `instruction`, and past the CFI directives and debug labels that describe its effect.
    pub fn move_after(&mut self, instruction: &Instruction) {
        let mut next = instruction.last_statement + 1;
        for (id, statement) in self.file.asm.statements.iter().enumerate().skip(next) {
            let is_range_label = || statement.text.starts_with(".L") && !self.file.references.used_labels.contains(&id);
            let is_location_label = || [".LVL", ".Ltmp"].iter().any(|prefix| statement.text.starts_with(prefix));
            match statement.kind {
                StatementKind::Cfi if !statement.text.starts_with(".cfi_startproc") => next = id + 1,
                StatementKind::Label if is_range_label() && is_location_label() => next = id + 1,
                StatementKind::Label if is_range_label() => {}
                StatementKind::Comment => {}
                StatementKind::Annotation if statement.text.starts_with(".loc") => {}
                _ => break,
            }
        }
        self.move_before(next);
    }

    /// Moves before the instruction at index `slot`, or after the last of `instructions`.
    pub fn move_to_slot(&mut self, instructions: &[Instruction], slot: usize) {
        match instructions.get(slot) {
            Some(next) => self.move_before(next.first_statement),
            None => self.move_after(&instructions[slot - 1]),
        }
    }

    pub fn get_unwind_rules(&self, statement: StatementId) -> Option<&'a UnwindRules<'a>> {
        self.unwind_table.get_rules_before(statement)
    }

    pub fn get_output(&mut self) -> Output<'_> {
        let rules = self.get_unwind_rules(self.unwind_statement);
        Output { text: &mut self.pending_text, cfa_register: rules.and_then(UnwindRules::get_cfa_register) }
    }

    pub fn emit_label(&mut self, name: &str) {
        self.pending_text.extend([name, ":\n"]);
    }

    pub fn emit_jump(&mut self, target: &str) {
        self.file.isa.emit_jump(&mut self.get_output(), target);
    }

    /// Removes the pending CFI directives that no instruction of their procedure follows. The linker rejects an
    /// SFrame row that starts at the end of its function.
    pub fn drop_trailing_unwind_rules(&mut self) {
        let mut following =
            self.file.asm.statements[self.statement..].iter().take_while(|statement| !statement.may_emit_bytes());
        if following.any(|statement| statement.text == ".cfi_endproc") {
            let text = &mut self.pending_text;
            let is_rule = |line: &str| line.starts_with("\t.cfi_");
            let lines = text.split_inclusive('\n').rev().take_while(|line| is_rule(line) || line.ends_with(":\n"));
            let trailing = text.split_off(text.len() - lines.map(str::len).sum::<usize>());
            text.extend(trailing.split_inclusive('\n').filter(|line| !is_rule(line)));
        }
    }
}
