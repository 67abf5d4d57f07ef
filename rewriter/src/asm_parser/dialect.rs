//! The parts of the assembly syntax that depend on the instruction set.

use std::ops::Range;

/// Describes the text of one instruction set. It is needed before the file is assembled.
pub struct Dialect {
    /// The directive that selects the syntax in which probes are written.
    pub default_syntax: &'static str,
    /// All directives that select a syntax.
    pub syntax_directives: &'static [&'static str],
    /// Names that do not define a label when a colon follows them.
    pub reserved_names: &'static [&'static str],
    /// Every mnemonic of a control transfer starts with one of these.
    pub transfer_prefixes: &'static [&'static str],
    /// The statement that compilers emit for `__builtin_trap`.
    pub trap_instruction: &'static str,
    /// Returns the range of the target in a statement that is one direct branch or call to a plain symbol.
    pub find_branch_target: fn(&str) -> Option<Range<usize>>,
    /// Returns the symbol in a statement that calls or jumps through that symbol's global offset table entry.
    pub find_indirect_callee: fn(&str) -> Option<&str>,
}
