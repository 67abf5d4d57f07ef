//! Splits an assembly file into statements. The assembler does the full parsing: this module only finds
//! the insertion points, and the information that the object file does not retain.

pub mod cfi;
pub mod checksums;
mod dialect;
pub mod edits;
pub mod hints;
mod lexer;
pub mod macros;
mod sections;
pub mod trim;

use crate::object::{ObjectFormat, SectionKind};
pub use dialect::Dialect;
pub use lexer::find_symbols;
use lexer::{Lexer, Token};
use sections::{SectionTracker, SubsectionId};
use std::ops::Range;

/// An index into [`ParsedAsm::statements`].
pub type StatementId = usize;

/// The effect of a statement on the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StatementKind {
    Label,
    /// An instruction, the use of a macro, or a whole `.rept` or `.irp` block.
    Instruction,
    /// Any other directive that may emit bytes.
    Data,
    Align,
    Cfi,
    /// A directive that nothing may be moved across: a change of section or syntax, a condition.
    Barrier,
    /// Assigns a value to a symbol, or defines a macro.
    Definition,
    /// Emits nothing and uses no address: `.loc`, `.type` and the like.
    Annotation,
    Comment,
    End,
}

/// A label, an instruction, a directive or a comment.
#[derive(Clone, Copy, Debug)]
pub struct Statement<'a> {
    pub kind: StatementKind,
    /// Without comments or, for a label, its colon.
    pub text: &'a str,
    /// The byte offset of `text` in the file.
    pub offset: usize,
    pub section: SectionKind,
    pub subsection: SubsectionId,
    /// Between `#APP` and `#NO_APP`.
    pub is_inline_asm: bool,
    /// The syntax directive in effect, if it is not the default.
    pub syntax: Option<&'a str>,
}

/// The statements of a file, without those of debug sections. The last one has the kind `End`.
pub struct ParsedAsm<'a> {
    pub dialect: &'a Dialect,
    pub format: &'a dyn ObjectFormat,
    pub text: &'a str,
    pub statements: Vec<Statement<'a>>,
    /// The byte ranges of the data directives in DWARF location lists.
    pub location_lists: Vec<Range<usize>>,
}

impl<'a> Statement<'a> {
    /// Returns the mnemonic or directive, and the operands.
    pub fn split_operands(&self) -> (&'a str, &'a str) {
        split_word(self.text)
    }

    pub fn may_emit_bytes(&self) -> bool {
        matches!(self.kind, StatementKind::Instruction | StatementKind::Data | StatementKind::Align)
    }

    pub fn is_intel_syntax(&self) -> bool {
        self.syntax.is_some_and(|syntax| syntax.starts_with(".intel"))
    }

    pub fn is_numeric_label(&self) -> bool {
        self.kind == StatementKind::Label && self.text.bytes().all(|byte| byte.is_ascii_digit())
    }
}

fn split_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_at(text.bytes().position(|byte| byte.is_ascii_whitespace()).unwrap_or(text.len()));
    (word, rest.trim_ascii_start())
}

impl<'a> ParsedAsm<'a> {
    pub fn parse(text: &'a str, dialect: &'a Dialect, format: &'a dyn ObjectFormat) -> Self {
        let mut statements = Vec::new();
        let mut sections = SectionTracker::new(format);
        let (mut is_inline_asm, mut syntax) = (false, None);
        let (mut location_lists, mut open_list) = (Vec::new(), None::<Range<usize>>);
        let mut lexer = Lexer::new(text, dialect.reserved_names);
        while let Some((token, mut span)) = lexer.next() {
            let (word, operands) = split_word(&text[span.clone()]);
            let selects_syntax = dialect.syntax_directives.contains(&word);
            let mut kind = match token {
                Token::Label => StatementKind::Label,
                Token::Comment => StatementKind::Comment,
                Token::Statement if selects_syntax => StatementKind::Barrier,
                Token::Statement => classify_statement(word, operands),
            };
            let (section, subsection) = sections.get_current_section();
            if kind == StatementKind::Data && sections.is_in_location_lists() && !is_block_start(word) {
                open_list.get_or_insert(span.clone()).end = span.end;
            } else if kind != StatementKind::Comment {
                location_lists.extend(open_list.take());
            }
            match (kind, word) {
                (StatementKind::Comment, "#APP") => is_inline_asm = true,
                (StatementKind::Comment, "#NO_APP") => is_inline_asm = false,
                (StatementKind::Comment, _) if section != SectionKind::Code => continue,
                (StatementKind::Barrier, _) => sections.apply_directive(word, operands),
                (StatementKind::Data, _) if is_block_start(word) => {
                    span.end = find_block_end(&mut lexer, text);
                    kind = if word.eq_ignore_ascii_case(".macro") {
                        StatementKind::Definition
                    } else {
                        StatementKind::Instruction
                    };
                }
                (StatementKind::Data | StatementKind::Label | StatementKind::Align, _)
                    if section == SectionKind::Debug =>
                {
                    continue;
                }
                _ => {}
            }
            let statement = Statement {
                kind,
                text: &text[span.clone()],
                offset: span.start,
                section,
                subsection,
                is_inline_asm,
                syntax,
            };
            statements.push(statement);
            match kind {
                StatementKind::End => break,
                StatementKind::Barrier if selects_syntax => {
                    syntax = Some(statement.text).filter(|&text| text != dialect.default_syntax)
                }
                _ => {}
            }
        }
        if statements.last().is_none_or(|last| last.kind != StatementKind::End) {
            let (section, subsection) = sections.get_current_section();
            statements.push(Statement {
                kind: StatementKind::End,
                text: "",
                offset: text.len(),
                section,
                subsection,
                is_inline_asm,
                syntax,
            });
        }
        ParsedAsm { dialect, format, text, statements, location_lists }
    }

    pub fn get_end(&self) -> &Statement<'a> {
        &self.statements[self.statements.len() - 1]
    }

    /// The operands of each occurrence of the directive `name`.
    pub fn iterate_directives(&self, name: &'static str) -> impl Iterator<Item = &'a str> {
        let annotations = self.statements.iter().filter(|statement| statement.kind == StatementKind::Annotation);
        annotations.map(Statement::split_operands).filter(move |(word, _)| *word == name).map(|(_, operands)| operands)
    }

    pub fn has_loc_directives(&self) -> bool {
        self.iterate_directives(".loc").next().is_some()
    }

    /// The labels, comments and directives between statement `id` and the code before it, nearest first.
    pub fn iterate_preamble(&self, id: StatementId) -> impl Iterator<Item = &Statement<'a>> {
        self.statements[..id]
            .iter()
            .rev()
            .take_while(|statement| !matches!(statement.kind, StatementKind::Instruction | StatementKind::Data))
    }
}

fn classify_statement(word: &str, operands: &str) -> StatementKind {
    if word.contains('=') || operands.starts_with('=') {
        return StatementKind::Definition;
    }
    let Some(directive) = word.strip_prefix('.') else {
        return StatementKind::Instruction;
    };
    match directive {
        "loc" | "file" | "type" | "size" | "globl" | "global" | "local" | "weak" | "hidden" | "protected"
        | "internal" | "ident" | "comm" | "lcomm" | "extern" | "arch" | "addrsig" | "addrsig_sym" | "purgem"
        | "cg_profile" | "lto_discard" | "pseudoprobe" => StatementKind::Annotation,
        "p2align" | "align" | "balign" | "p2alignw" | "p2alignl" | "balignw" | "balignl" | "prefalign" => {
            StatementKind::Align
        }
        "set" | "equ" | "equiv" | "eqv" | "weakref" | "symver" | "reloc" => StatementKind::Definition,
        "text" | "data" | "bss" | "section" | "pushsection" | "popsection" | "previous" | "subsection" | "else"
        | "elseif" | "endif" | "cfi_endproc" => StatementKind::Barrier,
        "end" => StatementKind::End,
        _ if directive.starts_with("cfi_") => StatementKind::Cfi,
        _ if directive.starts_with("if") => StatementKind::Barrier,
        _ => StatementKind::Data,
    }
}

fn is_one_of(word: &str, names: &[&str]) -> bool {
    names.iter().any(|name| word.eq_ignore_ascii_case(name))
}

fn is_block_start(word: &str) -> bool {
    is_one_of(word, &[".macro", ".rept", ".rep", ".irp", ".irpc"])
}

/// A label inserted in a macro or repeated block would be defined many times, so the block is one statement.
fn find_block_end(lexer: &mut Lexer, text: &str) -> usize {
    let mut depth = 1;
    for (_, span) in lexer.filter(|(token, _)| *token == Token::Statement) {
        let word = split_word(&text[span.clone()]).0;
        depth += i32::from(is_block_start(word)) - i32::from(is_one_of(word, &[".endm", ".endr"]));
        if depth == 0 {
            return span.end;
        }
    }
    text.len()
}
