//! Emits the out-of-line code at the end of a fragment, with the unwind rules of the code that branches to it.

use super::writer::{FunctionWriter, Stub, StubBody};
use crate::disassembly::Instruction;

impl FunctionWriter<'_, '_> {
    /// Emits the queued stubs after `last`, the fragment's last instruction, and then the fragment's end label.
    pub fn emit_fragment_end(&mut self, last: &Instruction) {
        self.cursor.move_after(last);
        let (end_label, flow) = (self.labels.format_fragment_end(self.fragment), last.decoded.flow);
        if !self.stubs.is_empty() {
            if flow.may_fall_through() && !(self.function.is_compiled && flow.is_call()) {
                self.cursor.emit_jump(&end_label);
            }
            self.emit_stubs();
        }
        self.cursor.drop_trailing_unwind_rules();
        self.cursor.emit_label(&end_label);
    }

    fn emit_stubs(&mut self) {
        let original_rules = self.cursor.get_unwind_rules(self.cursor.statement);
        let mut current_rules = original_rules;
        original_rules.inspect(|_| self.cursor.get_output().emit_line(".cfi_remember_state"));
        while let Some(stub) = self.stubs.pop_front() {
            self.cursor.unwind_statement = self.cursor.statement;
            if let (Some(current), Some(target)) = (current_rules, self.cursor.get_unwind_rules(stub.unwind_statement))
                && current.is_in_same_procedure(target)
            {
                current
                    .build_transition(target)
                    .iter()
                    .for_each(|directive| self.cursor.get_output().emit_line(directive));
                (current_rules, self.cursor.unwind_statement) = (Some(target), stub.unwind_statement);
            }
            self.emit_stub(stub);
        }
        original_rules.inspect(|_| self.cursor.get_output().emit_line(".cfi_restore_state"));
    }

    fn emit_stub(&mut self, stub: Stub) {
        self.cursor.emit_label(&stub.label);
        let continuation = match stub.body {
            StubBody::HookCall { hook, arguments, return_label, map_entry } => {
                self.resume_map_entry(map_entry);
                self.emit_hook_call(hook, &arguments);
                return_label
            }
            StubBody::Edge(edge) => {
                self.emit_edge(edge);
                self.format_body_label(self.cfg.graph.edges[edge].to.unwrap_or_default())
            }
        };
        self.cursor.emit_jump(&continuation);
    }
}
