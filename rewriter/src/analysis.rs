//! The results of the phases that process a whole file.

use crate::asm_parser::ParsedAsm;
use crate::disassembly::Disassembly;
use crate::isa::Isa;
use crate::layout::CodeLayout;
use crate::references::References;

/// The entry point of a program, which may have no C library.
pub const PROGRAM_START: &str = "_start";

/// The input of every phase that processes one function.
pub struct FileAnalysis<'a> {
    pub isa: &'a dyn Isa,
    pub asm: &'a ParsedAsm<'a>,
    pub layout: &'a CodeLayout<'a>,
    pub references: &'a References,
    pub disassembly: &'a Disassembly<'a>,
}

impl FileAnalysis<'_> {
    /// Whether the file defines `symbol` in a code section.
    pub fn is_defined(&self, symbol: &str) -> bool {
        self.layout.labels.contains_key(symbol)
    }
}
