//! Removes unused comments. With the options that print branch probabilities, compilers also comment on every source
//! location and DWARF value. That is two thirds of the file, and would be copied and parsed several times.

const INTEGER_DIRECTIVES: [&str; 7] = [".byte", ".long", ".uleb128", ".quad", ".value", ".short", ".sleb128"];

/// Removes the comments that hold no [`super::hints`]. Every line keeps its number.
pub fn trim_comments(bytes: &mut Vec<u8>) {
    let (mut read_offset, mut write_offset) = (0, 0);
    while read_offset < bytes.len() {
        let end = memchr::memchr(b'\n', &bytes[read_offset..]).map_or(bytes.len(), |index| read_offset + index);
        let length = find_removable_comment(&bytes[read_offset..end]).unwrap_or(end - read_offset);
        bytes.copy_within(read_offset..read_offset + length, write_offset);
        write_offset += length;
        if end < bytes.len() {
            bytes[write_offset] = b'\n';
            write_offset += 1;
        }
        read_offset = end + 1;
    }
    bytes.truncate(write_offset);
}

fn find_removable_comment(line: &[u8]) -> Option<usize> {
    let tab_count = line.iter().take_while(|&&byte| byte == b'\t').count();
    let starts_with_any =
        |prefixes: &[&str]| prefixes.iter().any(|start| line[tab_count..].starts_with(start.as_bytes()));
    let start = match tab_count {
        1 if starts_with_any(&INTEGER_DIRECTIVES) => {
            line.iter().position(|byte| matches!(byte, b'#' | b'"' | b'\'' | b'/'))?
        }
        1.. if starts_with_any(&["# ", "#DEBUG_"]) => tab_count,
        0 if starts_with_any(&["# PRED:"]) => 0,
        _ => return None,
    };
    // The line may be inside a block comment, which it would close.
    let closes_comment = || memchr::memmem::find(line, b"*/").is_some();
    (line[start] == b'#' && !closes_comment()).then(|| line[..start].trim_ascii_end().len())
}

#[cfg(test)]
mod tests {
    #[test]
    fn removes_only_comments_without_hints() {
        let retained =
            "\t.byte\t'#, 1\n\t.long\t\"a#b\"\n/*\n\t.quad\t1 # */\n\tret # x\n# SUCC: 3\n\t.ascii \"#\" # y\n";
        let mut bytes = format!("\t.long\t.LASF1\t# DW_AT_name: \"x\"\r\n\t# a.c:1\n{retained}\t.uleb128 0x2\t# (DIE)")
            .into_bytes();
        super::trim_comments(&mut bytes);
        assert_eq!(String::from_utf8(bytes).unwrap(), format!("\t.long\t.LASF1\n\n{retained}\t.uleb128 0x2"));
    }
}
