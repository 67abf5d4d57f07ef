//! The MD5 checksums in `.file` directives.

/// Removes all checksums if only some numbered `.file` directives have one. clang does so silently when it writes an
/// object, but its assembler warns of such text.
pub fn remove_partial_checksums(bytes: &mut [u8]) {
    const DIRECTIVE: &[u8] = b"\n\t.file\t";
    const OPERAND: &[u8] = b"\" md5 0x";
    const DIGIT_COUNT: usize = 32;
    let starts = memchr::memmem::find_iter(bytes, DIRECTIVE).map(|index| index + DIRECTIVE.len());
    let numbered = starts.filter(|&start| bytes.get(start).is_some_and(u8::is_ascii_digit));
    let find_checksum = |start: usize| {
        let line = bytes[start..].split(|&byte| byte == b'\n').next()?;
        let index =
            memchr::memmem::find(line, OPERAND).filter(|index| index + OPERAND.len() + DIGIT_COUNT <= line.len())?;
        Some(start + index + 1..start + index + OPERAND.len() + DIGIT_COUNT)
    };
    let checksums: Vec<_> = numbered.map(find_checksum).collect();
    if checksums.contains(&None) {
        checksums.into_iter().flatten().for_each(|range| bytes[range].fill(b' '));
    }
}
