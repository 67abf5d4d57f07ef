//! Tracks the section directives, to determine the section of each statement.

use crate::object::{ObjectFormat, SectionKind};
use rustc_hash::{FxHashMap, FxHashSet};

/// Identifies a subsection within the file. The assembler keeps a separate CFI state for each.
pub type SubsectionId = u32;

#[derive(Clone, Copy)]
struct Subsection<'a> {
    section_name: &'a str,
    kind: SectionKind,
    id: SubsectionId,
}

/// The assembler's section state at one statement.
pub struct SectionTracker<'a> {
    format: &'a dyn ObjectFormat,
    current: Subsection<'a>,
    previous: Subsection<'a>,
    stack: Vec<(Subsection<'a>, Subsection<'a>)>,
    ids: FxHashMap<(&'a str, &'a str), SubsectionId>,
    /// Later directives may name a section without its flags.
    executable_names: FxHashSet<&'a str>,
}

impl<'a> SectionTracker<'a> {
    /// Starts in `.text`.
    pub fn new(format: &'a dyn ObjectFormat) -> Self {
        let text = Subsection { section_name: ".text", kind: SectionKind::Code, id: 0 };
        let (ids, executable_names) = (FxHashMap::from_iter([((".text", "0"), 0)]), FxHashSet::default());
        SectionTracker { format, current: text, previous: text, stack: Vec::new(), ids, executable_names }
    }

    pub fn get_current_section(&self) -> (SectionKind, SubsectionId) {
        (self.current.kind, self.current.id)
    }

    /// Whether the current section holds DWARF location lists.
    pub fn is_in_location_lists(&self) -> bool {
        matches!(self.current.section_name, ".debug_loc" | ".debug_loclists")
    }

    /// Ignores a `directive` that does not switch sections.
    pub fn apply_directive(&mut self, directive: &'a str, operands: &'a str) {
        let next = match directive {
            ".text" | ".data" | ".bss" => self.intern_subsection(directive, operands),
            ".previous" => self.previous,
            ".subsection" => self.intern_subsection(self.current.section_name, operands),
            ".section" => self.parse_section_operands(operands),
            ".pushsection" => {
                self.stack.push((self.current, self.previous));
                self.parse_section_operands(operands)
            }
            ".popsection" => {
                (self.current, self.previous) = self.stack.pop().unwrap_or((self.current, self.previous));
                return;
            }
            _ => return,
        };
        self.previous = std::mem::replace(&mut self.current, next);
    }

    fn parse_section_operands(&mut self, operands: &'a str) -> Subsection<'a> {
        let mut fields = operands.split(',').map(str::trim).peekable();
        let name = fields.next().unwrap_or_default().trim_matches('"');
        let number = fields.next_if(|field| !field.starts_with('"')).unwrap_or_default();
        if fields.next().is_some_and(|flags| flags.contains('x')) {
            self.executable_names.insert(name);
        }
        self.intern_subsection(name, number)
    }

    fn intern_subsection(&mut self, section_name: &'a str, number: &'a str) -> Subsection<'a> {
        let kind = self.format.classify_section(section_name, self.executable_names.contains(section_name));
        let next_id = self.ids.len() as SubsectionId;
        let id = *self.ids.entry((section_name, if number.is_empty() { "0" } else { number })).or_insert(next_id);
        Subsection { section_name, kind, id }
    }
}
