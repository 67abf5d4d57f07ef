//! Computes the unwind rules in effect at each statement, so that out-of-line code can reproduce them.

use super::{ParsedAsm, StatementId, StatementKind, SubsectionId};
use rustc_hash::FxHashMap;

const DW_CFA_DEF_CFA_EXPRESSION: i64 = 0x0f;
const REGISTER_EXPRESSION_OPCODES: [i64; 2] = [0x10, 0x16];

/// One row of the call frame information.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnwindRules<'a> {
    /// The `.cfi_startproc` that these rules belong to.
    procedure: StatementId,
    /// A directive that defines the canonical frame address (CFA) other than as a register plus a literal offset.
    opaque_cfa: Option<&'a str>,
    register: &'a str,
    offset: i64,
    /// Each saved register, and the directive that gives its location.
    register_rules: Vec<(String, String)>,
}

/// The unwind rules of a whole file.
pub struct UnwindTable<'a> {
    asm: &'a ParsedAsm<'a>,
    /// The rules in effect after each directive.
    changes: FxHashMap<SubsectionId, Vec<(StatementId, Option<UnwindRules<'a>>)>>,
}

fn parse_number(text: &str) -> Option<i64> {
    match text.strip_prefix("0x") {
        Some(hex) => i64::from_str_radix(hex, 16).ok(),
        None => text.parse().ok(),
    }
}

impl<'a> UnwindTable<'a> {
    /// `entry_cfa` is the register and offset of the CFA at a function's entry.
    pub fn new(asm: &'a ParsedAsm<'a>, entry_cfa: (&'a str, i64)) -> Self {
        let mut changes: FxHashMap<_, Vec<(_, Option<UnwindRules>)>> = FxHashMap::default();
        let mut state_stack = Vec::new();
        for (id, statement) in asm.statements.iter().enumerate() {
            if statement.kind != StatementKind::Cfi && statement.text != ".cfi_endproc" {
                continue;
            }
            let changes = changes.entry(statement.subsection).or_default();
            let mut current = changes.last().and_then(|(_, rules)| rules.clone());
            match statement.split_operands().0 {
                ".cfi_startproc" => {
                    let (register, offset) = entry_cfa;
                    current = Some(UnwindRules {
                        procedure: id,
                        opaque_cfa: None,
                        register,
                        offset,
                        register_rules: Vec::new(),
                    });
                }
                ".cfi_endproc" => current = None,
                ".cfi_remember_state" => state_stack.push(current.clone()),
                ".cfi_restore_state" => current = state_stack.pop().unwrap_or(current),
                _ => current.iter_mut().for_each(|rules| rules.apply_directive(statement.text)),
            }
            changes.push((id, current));
        }
        UnwindTable { asm, changes }
    }

    /// `None` outside a procedure.
    pub fn get_rules_before(&self, statement: StatementId) -> Option<&UnwindRules<'a>> {
        let changes = self.changes.get(&self.asm.statements[statement].subsection)?;
        changes[..changes.partition_point(|(id, _)| *id < statement)].last()?.1.as_ref()
    }
}

impl<'a> UnwindRules<'a> {
    fn apply_directive(&mut self, text: &'a str) {
        let (directive, operands) = super::split_word(text);
        let mut fields = operands.split(',').map(str::trim);
        let (first, second) = (fields.next().unwrap_or_default(), fields.next().and_then(parse_number));
        match (directive, parse_number(first), second) {
            (".cfi_def_cfa", _, Some(offset)) => (self.opaque_cfa, self.register, self.offset) = (None, first, offset),
            (".cfi_def_cfa_register", ..) => (self.opaque_cfa, self.register) = (None, first),
            (".cfi_def_cfa_offset", Some(offset), _) => self.offset = offset,
            (".cfi_adjust_cfa_offset", Some(change), _) => self.offset = self.offset.wrapping_add(change),
            (".cfi_def_cfa", ..) | (".cfi_escape", Some(DW_CFA_DEF_CFA_EXPRESSION), _) => self.opaque_cfa = Some(text),
            (".cfi_escape", Some(opcode), Some(register)) if REGISTER_EXPRESSION_OPCODES.contains(&opcode) => {
                self.set_register_rule(register.to_string(), text.to_owned());
            }
            (".cfi_rel_offset", _, Some(offset)) => {
                self.set_register_rule(
                    first.to_owned(),
                    format!(".cfi_offset {first}, {}", offset.wrapping_sub(self.offset)),
                );
            }
            (".cfi_offset" | ".cfi_val_offset" | ".cfi_register" | ".cfi_undefined" | ".cfi_same_value", ..) => {
                self.set_register_rule(first.to_owned(), text.to_owned());
            }
            (".cfi_restore", ..) => {
                self.register_rules.retain(|(name, _)| operands.split(',').all(|restored| restored.trim() != name))
            }
            _ => {}
        }
    }

    fn set_register_rule(&mut self, register: String, directive: String) {
        self.register_rules.retain(|(name, _)| *name != register);
        self.register_rules.push((register, directive));
    }

    /// `None` if the CFA is not a register plus an offset.
    pub fn get_cfa_register(&self) -> Option<&'a str> {
        self.opaque_cfa.is_none().then_some(self.register)
    }

    pub fn is_in_same_procedure(&self, other: &UnwindRules) -> bool {
        self.procedure == other.procedure
    }

    /// The directives that turn these rules into `target`.
    pub fn build_transition(&self, target: &UnwindRules) -> Vec<String> {
        let mut directives = Vec::new();
        if (self.opaque_cfa, self.register, self.offset) != (target.opaque_cfa, target.register, target.offset) {
            let format_plain_cfa = || format!(".cfi_def_cfa {}, {}", target.register, target.offset);
            directives.push(target.opaque_cfa.map_or_else(format_plain_cfa, str::to_owned));
        }
        let dropped = self
            .register_rules
            .iter()
            .filter(|(name, _)| target.register_rules.iter().all(|(other_name, _)| other_name != name));
        directives.extend(dropped.map(|(name, _)| format!(".cfi_restore {name}")));
        directives.extend(
            target
                .register_rules
                .iter()
                .filter(|rule| !self.register_rules.contains(rule))
                .map(|(_, text)| text.clone()),
        );
        directives
    }
}
