//! Collects edits to a file, and applies them in one pass.

use super::{ParsedAsm, Statement};
use std::ops::Range;

/// Pending replacements of byte ranges. An insertion replaces an empty range.
#[derive(Default)]
pub struct Edits {
    /// Each range of the file, and the range of `added_text` that replaces it.
    replacements: Vec<(Range<usize>, Range<usize>)>,
    added_text: String,
    /// Inserted statements share the line that they precede, so that no line changes its number.
    keep_line_numbers: bool,
}

impl Edits {
    pub fn new(keep_line_numbers: bool) -> Self {
        Edits { keep_line_numbers, ..Edits::default() }
    }

    pub fn replace_range(&mut self, span: Range<usize>, text: &str) {
        let start = self.added_text.len();
        self.added_text.push_str(text);
        self.replacements.push((span, start..self.added_text.len()));
    }

    /// Inserts whole lines in the default syntax. Insertions at one offset keep their order.
    pub fn insert_before(&mut self, asm: &ParsedAsm, statement: &Statement, lines: &str) {
        if lines.is_empty() {
            return;
        }
        let mut text = match statement.syntax {
            Some(syntax) => format!("\t{}\n{lines}\t{syntax}\n", asm.dialect.default_syntax),
            None => lines.to_owned(),
        };
        let preceding_text = asm.text[..statement.offset].trim_end_matches([' ', '\t']);
        let mut offset = statement.offset;
        if self.keep_line_numbers && !statement.text.is_empty() {
            // No separator is between an instruction and its comment.
            text = format!(";{}", text.replace('\n', ";"));
        } else if preceding_text.ends_with('\n') {
            offset = preceding_text.len();
        } else {
            text.insert(0, '\n');
        }
        self.replace_range(offset..offset, &text);
    }

    pub fn apply_to(mut self, original: &[u8]) -> Vec<u8> {
        self.replacements.sort_by_key(|(span, _)| (span.start, span.end));
        let mut output = Vec::with_capacity(original.len() + self.added_text.len());
        let mut copied_length = 0;
        for (span, added_text) in self.replacements {
            output.extend_from_slice(&original[copied_length.min(span.start)..span.start]);
            output.extend_from_slice(self.added_text[added_text].as_bytes());
            copied_length = copied_length.max(span.end);
        }
        output.extend_from_slice(&original[copied_length..]);
        output
    }
}
