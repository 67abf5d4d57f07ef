//! Expands macros and repeated blocks, so that probes can be inserted in them. The assembler performs the
//! expansion: its listing shows each generated line, after one `>` for each nesting level.

use super::edits::Edits;
use super::{ParsedAsm, Statement, StatementKind, is_one_of};
use rustc_hash::{FxHashMap, FxHashSet};

/// These are dropped from an expansion, which already has the lines that they select or repeat.
const EXPANSION_DIRECTIVES: [&str; 9] =
    [".else", ".elseif", ".endif", ".exitm", ".endr", ".rept", ".rep", ".irp", ".irpc"];

fn is_definition(statement: &Statement) -> bool {
    statement.kind == StatementKind::Definition && is_one_of(statement.split_operands().0, &[".macro"])
}

/// The macros that a file defines.
pub struct MacroNames {
    /// In lower case.
    names: FxHashSet<String>,
    has_include: bool,
}

impl MacroNames {
    pub fn new(asm: &ParsedAsm) -> Self {
        let definitions = asm.statements.iter().filter(|statement| is_definition(statement));
        let names = definitions
            .filter_map(|definition| definition.split_operands().1.split([' ', '\t', '\n', ',', ';']).next());
        let has_include = asm.statements.iter().any(|statement| statement.text.starts_with(".include"));
        MacroNames { names: names.map(str::to_lowercase).collect(), has_include }
    }

    /// Whether `statement` may invoke a macro. An included file may define any name.
    pub fn may_be_invocation(&self, statement: &Statement) -> bool {
        self.has_include
            || (!self.names.is_empty() && self.names.contains(&statement.split_operands().0.to_lowercase()))
    }
}

/// Whether a macro or repeated block may contain a label or a control transfer. Other blocks need no expansion.
pub fn may_hide_branches(asm: &ParsedAsm) -> bool {
    let is_transfer = |word: &str| asm.dialect.transfer_prefixes.iter().any(|prefix| word.starts_with(prefix));
    asm.statements.iter().any(|statement| {
        let is_block = statement.kind == StatementKind::Instruction && statement.text.starts_with('.');
        let mut words = statement.text.split([' ', '\t', '\n', ';']);
        is_definition(statement) || (is_block && words.any(|word| word.ends_with(':') || is_transfer(word)))
    })
}

fn iterate_non_comments<'a>(asm: &'a ParsedAsm) -> impl Iterator<Item = &'a Statement<'a>> {
    asm.statements.iter().filter(|statement| statement.kind != StatementKind::Comment)
}

/// The file with one statement a line and no line markers, so that a line number identifies a statement.
pub fn format_listing_input(asm: &ParsedAsm) -> String {
    iterate_non_comments(asm)
        .flat_map(|statement| [statement.text, if statement.kind == StatementKind::Label { ":\n" } else { "\n" }])
        .collect()
}

/// `assembler_listing` is the listing of [`format_listing_input`]. No line changes its number.
pub fn expand_macros(asm: &ParsedAsm, assembler_listing: &str) -> Edits {
    let names = MacroNames::new(asm).names;
    let mut expansions: FxHashMap<usize, String> = FxHashMap::default();
    for (prefix, text) in
        assembler_listing.lines().filter_map(|line| line.split_once('\t')).filter(|(_, text)| text.starts_with('>'))
    {
        let Some(line) = prefix.split_whitespace().next().and_then(|number| number.parse().ok()) else { continue };
        let expansion = expansions.entry(line).or_default();
        for statement in ParsedAsm::parse(text.trim_start_matches('>'), asm.dialect, asm.format).statements {
            let word = statement.split_operands().0;
            let is_expanded = is_one_of(word, &EXPANSION_DIRECTIVES)
                || word.starts_with(".if")
                || names.contains(&word.to_lowercase());
            match statement.kind {
                StatementKind::Label => expansion.extend([statement.text, ": "]),
                StatementKind::Comment | StatementKind::End => {}
                _ if is_expanded => {}
                _ => expansion.extend([statement.text, "; "]),
            }
        }
    }
    let mut edits = Edits::default();
    let mut line = 0;
    for statement in iterate_non_comments(asm) {
        let newline_count = statement.text.matches('\n').count();
        line += newline_count + 1;
        if let Some(expansion) = expansions.get(&line) {
            edits.replace_range(
                statement.offset..statement.offset + statement.text.len(),
                &(expansion.clone() + &"\n".repeat(newline_count)),
            );
        }
    }
    edits
}
