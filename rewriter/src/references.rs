//! Finds the references to each label in the code. They must be read from the text: a difference of two labels has
//! no relocation, and debug sections refer to labels that are not branch targets.

use crate::asm_parser::{ParsedAsm, StatementId, StatementKind, find_symbols};
use crate::layout::{Address, CodeLayout};
use crate::object::SectionKind;
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

/// A use of a label other than a direct branch to it.
#[derive(Clone, Debug)]
pub struct AddressUse {
    pub target: Address,
    /// The byte range of the label's name in the file.
    pub span: Range<usize>,
    /// The label of the compiler's jump table that it is an entry of.
    pub table: Option<StatementId>,
    pub is_in_instruction: bool,
    /// A constant is added to the label, so the code depends on instruction offsets.
    pub has_offset: bool,
}

/// Calls in `calls` unwind to `landing_pad`.
#[derive(Clone, Debug)]
pub struct CallSiteRange {
    pub calls: Range<Address>,
    pub landing_pad: Address,
}

/// All label references of a file.
#[derive(Default)]
pub struct References {
    /// In order of target.
    address_uses: Vec<AddressUse>,
    /// In order of landing pad.
    call_sites: Vec<CallSiteRange>,
    pub branch_targets: FxHashSet<Address>,
    /// The labels that control may reach, as opposed to those that only delimit a range.
    pub used_labels: FxHashSet<StatementId>,
    /// By instruction, the label of the jump table that it refers to.
    pub table_uses: FxHashMap<StatementId, StatementId>,
}

struct LabelIndex<'a> {
    named: FxHashMap<&'a str, StatementId>,
    numeric: FxHashMap<&'a str, Vec<StatementId>>,
}

impl<'a> LabelIndex<'a> {
    fn new(asm: &ParsedAsm<'a>) -> Self {
        let mut labels = LabelIndex { named: FxHashMap::default(), numeric: FxHashMap::default() };
        for (id, statement) in
            asm.statements.iter().enumerate().filter(|(_, statement)| statement.kind == StatementKind::Label)
        {
            if statement.is_numeric_label() {
                labels.numeric.entry(statement.text).or_default().push(id);
            } else {
                labels.named.insert(statement.text.trim_matches('"'), id);
            }
        }
        labels
    }

    fn resolve_name(&self, name: &str, from: StatementId) -> Option<StatementId> {
        if !name.starts_with(|first: char| first.is_ascii_digit()) {
            return self.named.get(name).copied();
        }
        let definitions = self.numeric.get(name.strip_suffix(['f', 'b'])?)?;
        let next = definitions.partition_point(|&id| id < from);
        definitions.get(next.checked_sub(usize::from(name.ends_with('b')))?).copied()
    }
}

fn is_jump_table(label: &str) -> bool {
    label.starts_with(".LJTI")
        || label.strip_prefix(".L").is_some_and(|rest| rest.bytes().all(|byte| byte.is_ascii_digit()))
}

fn has_offset(text: &str, name: &Range<usize>) -> bool {
    let is_digit = |character: char| character.is_ascii_digit();
    let after = text[name.end..].trim_start().strip_prefix(['+', '-']).map(str::trim_start);
    let before = text[..name.start].trim_end().strip_suffix('+').map(str::trim_end);
    let is_number =
        |rest: &str| rest.starts_with(is_digit) && !rest.trim_start_matches(is_digit).starts_with(['f', 'b']);
    after.is_some_and(is_number) || before.is_some_and(|rest| rest.ends_with(is_digit))
}

impl References {
    pub fn new(asm: &ParsedAsm, layout: &CodeLayout) -> Self {
        let labels = LabelIndex::new(asm);
        let mut references = References::default();
        let mut last_label = None;
        for (id, statement) in asm.statements.iter().enumerate() {
            let (word, operands) = statement.split_operands();
            let is_excluded = statement.section == SectionKind::Code
                && statement.may_emit_bytes()
                && layout.statement_addresses[id].is_none();
            match statement.kind {
                StatementKind::Label => last_label = Some(id),
                StatementKind::Barrier => last_label = None,
                _ if is_excluded || matches!(word, ".string" | ".ascii" | ".asciz") => {}
                StatementKind::Data if statement.section == SectionKind::Exceptions => {
                    references.read_call_site(asm, layout, &labels, id)
                }
                StatementKind::Instruction | StatementKind::Data | StatementKind::Definition => {
                    let is_branch = statement.kind == StatementKind::Instruction
                        && (asm.dialect.find_branch_target)(statement.text).is_some();
                    let is_table_entry = |&label: &StatementId| {
                        statement.kind == StatementKind::Data
                            && statement.section == SectionKind::Data
                            && is_jump_table(asm.statements[label].text)
                    };
                    let start = if statement.kind == StatementKind::Definition {
                        0
                    } else {
                        statement.text.len() - operands.len()
                    };
                    let text = &statement.text[start..];
                    for span in find_symbols(text) {
                        let label = labels.resolve_name(&text[span.clone()], id);
                        let target = layout.labels.get(&text[span.clone()]).copied();
                        let Some(target) = target.or_else(|| layout.get_label_address(asm, label?)) else {
                            let table = label.filter(|&label| is_jump_table(asm.statements[label].text));
                            references.table_uses.extend(table.map(|table| (id, table)));
                            continue;
                        };
                        references.used_labels.extend(label);
                        if is_branch {
                            references.branch_targets.insert(target);
                            continue;
                        }
                        references.address_uses.push(AddressUse {
                            target,
                            has_offset: has_offset(text, &span),
                            span: statement.offset + start + span.start..statement.offset + start + span.end,
                            table: last_label.filter(is_table_entry),
                            is_in_instruction: statement.kind == StatementKind::Instruction,
                        });
                    }
                }
                _ => {}
            }
        }
        references.address_uses.sort_by_key(|usage| usage.target);
        references.call_sites.sort_by_key(|sites| sites.landing_pad);
        references
    }

    /// An entry of the call-site table is `begin-base`, `end-begin`, `pad-base`. `id` may be its last part.
    fn read_call_site(&mut self, asm: &ParsedAsm, layout: &CodeLayout, labels: &LabelIndex, id: StatementId) {
        let parse_difference =
            |distance: usize| asm.statements.get(id.checked_sub(distance)?)?.split_operands().1.split_once('-');
        let (Some((begin, _)), Some((end, from)), Some((landing_pad, _))) =
            (parse_difference(2), parse_difference(1), parse_difference(0))
        else {
            return;
        };
        let get_address = |name: &str| layout.labels.get(name).copied();
        if let (Some(start), Some(end), Some(pad_address)) =
            (get_address(begin).filter(|_| begin == from), get_address(end), get_address(landing_pad))
        {
            self.used_labels.extend(labels.resolve_name(landing_pad, id));
            self.branch_targets.insert(pad_address);
            self.call_sites.push(CallSiteRange { calls: start..end, landing_pad: pad_address });
        }
    }

    pub fn get_address_uses_in(&self, addresses: Range<Address>) -> &[AddressUse] {
        let find_index = |limit| self.address_uses.partition_point(|usage| usage.target < limit);
        &self.address_uses[find_index(addresses.start)..find_index(addresses.end)]
    }

    pub fn get_landing_pads_in(&self, addresses: Range<Address>) -> &[CallSiteRange] {
        let find_index = |limit| self.call_sites.partition_point(|sites| sites.landing_pad < limit);
        &self.call_sites[find_index(addresses.start)..find_index(addresses.end)]
    }
}
