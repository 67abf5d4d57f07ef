//! Splits text into labels, statements and comments, by the GNU assembler's rules.

use std::ops::Range;

/// A label excludes its colon, and a statement its trailing comment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token {
    Label,
    Statement,
    /// From `#` to the end of the line.
    Comment,
}

/// Yields each token with its byte range.
pub struct Lexer<'a> {
    reserved_names: &'a [&'a str],
    bytes: &'a [u8],
    offset: usize,
}

fn is_symbol_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$' | 0x80..)
}

/// The end of the symbol or quoted string at `start`.
fn find_symbol_end(bytes: &[u8], start: usize) -> usize {
    if bytes[start] != b'"' {
        return start + bytes[start..].iter().take_while(|&&byte| is_symbol_byte(byte)).count();
    }
    let mut offset = start + 1;
    while offset < bytes.len() && !matches!(bytes[offset], b'"' | b'\n') {
        offset += if bytes[offset] == b'\\' { 2 } else { 1 };
    }
    (offset + usize::from(bytes.get(offset) == Some(&b'"'))).min(bytes.len())
}

/// The range of each word or string in `text` that could be a symbol name, without its quotes.
pub fn find_symbols(text: &str) -> impl Iterator<Item = Range<usize>> {
    let bytes = text.as_bytes();
    let mut offset = 0;
    std::iter::from_fn(move || {
        // A leading dollar marks an immediate.
        offset += bytes[offset..].iter().position(|&byte| byte == b'"' || (byte != b'$' && is_symbol_byte(byte)))?;
        let start = offset;
        offset = find_symbol_end(bytes, start);
        let is_quoted = bytes[start] == b'"' && offset > start + 1 && bytes[offset - 1] == b'"';
        Some(if is_quoted { start + 1..offset - 1 } else { start..offset })
    })
}

impl<'a> Lexer<'a> {
    /// `reserved_names` are never labels.
    pub fn new(text: &'a str, reserved_names: &'a [&'a str]) -> Self {
        Lexer { reserved_names, bytes: text.as_bytes(), offset: 0 }
    }

    fn find_end_of(&self, from: usize, needle: &[u8]) -> usize {
        memchr::memmem::find(&self.bytes[from..], needle).map_or(self.bytes.len(), |index| from + index + needle.len())
    }

    fn find_line_end(&self) -> usize {
        memchr::memchr(b'\n', &self.bytes[self.offset..]).map_or(self.bytes.len(), |index| self.offset + index)
    }

    fn trim_range(&self, start: usize, end: usize) -> Range<usize> {
        start..start + self.bytes[start..end].trim_ascii_end().len()
    }

    fn scan_statement(&mut self) -> Range<usize> {
        let start = self.offset;
        let mut end = start;
        while let Some(&byte) = self.bytes.get(self.offset) {
            match byte {
                b'\n' | b';' | b'#' => break,
                b'/' if self.bytes.get(self.offset + 1) == Some(&b'*') => {
                    self.offset = self.find_end_of(self.offset + 2, b"*/");
                    continue;
                }
                b'"' => self.offset = find_symbol_end(self.bytes, self.offset),
                b'\'' => {
                    let rest = &self.bytes[self.offset + 1..];
                    let escape = usize::from(rest.first() == Some(&b'\\'));
                    let character = usize::from(rest.get(escape).is_some_and(|&byte| byte != b'\n'));
                    self.offset +=
                        1 + escape + character + usize::from(character == 1 && rest.get(escape + 1) == Some(&b'\''));
                }
                _ => self.offset += 1,
            }
            if !byte.is_ascii_whitespace() {
                end = self.offset;
            }
        }
        self.trim_range(start, end)
    }
}

impl Iterator for Lexer<'_> {
    type Item = (Token, Range<usize>);

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let start = self.offset;
            match *self.bytes.get(start)? {
                byte if byte == b';' || byte.is_ascii_whitespace() => self.offset += 1,
                b'/' if self.bytes.get(start + 1) == Some(&b'*') => self.offset = self.find_end_of(start + 2, b"*/"),
                b'/' => self.offset = self.find_line_end(),
                b'#' => {
                    self.offset = self.find_line_end();
                    return Some((Token::Comment, self.trim_range(start, self.offset)));
                }
                _ => {
                    let end = find_symbol_end(self.bytes, start);
                    let colon =
                        end + self.bytes[end..].iter().take_while(|&&byte| matches!(byte, b' ' | b'\t')).count();
                    let is_reserved =
                        || self.reserved_names.iter().any(|name| name.as_bytes() == &self.bytes[start..end]);
                    if end > start && self.bytes.get(colon) == Some(&b':') && !is_reserved() {
                        self.offset = colon + 1;
                        return Some((Token::Label, start..end));
                    }
                    return Some((Token::Statement, self.scan_statement()));
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tokenize_text(text: &str) -> Vec<&str> {
        Lexer::new(text, &[]).map(|(_, span)| &text[span]).collect()
    }

    #[test]
    fn ignores_separators_in_strings_and_comments() {
        let text = "a: \"b c\": rep; movsb # x; y\r\n.ascii \"#;\\\"\" /* ; */\n/* \n */ cmp $';', %al\n1:ret";
        assert_eq!(
            tokenize_text(text),
            ["a", "\"b c\"", "rep", "movsb", "# x; y", ".ascii \"#;\\\"\"", "cmp $';', %al", "1", "ret"]
        );
    }

    #[test]
    fn strips_dollar_and_quotes_from_symbols() {
        let text = "$.L3+4, \"a b\"@PLT, x$y";
        let names: Vec<_> = find_symbols(text).map(|span| &text[span]).collect();
        assert_eq!(names, [".L3", "4", "a b", "PLT", "x$y"]);
    }
}
