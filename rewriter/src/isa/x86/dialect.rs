//! The AT&T and Intel syntaxes of the GNU assembler.

use crate::asm_parser::{Dialect, find_symbols};
use std::ops::Range;

/// Applies to both execution modes.
pub const DIALECT: Dialect = Dialect {
    default_syntax: ".att_syntax",
    syntax_directives: &[".att_syntax", ".intel_syntax"],
    reserved_names: &["cs", "ds", "es", "fs", "gs", "ss"],
    transfer_prefixes: &["j", "call", "ret", "loop", "syscall"],
    trap_instruction: "ud2",
    find_branch_target,
    find_indirect_callee,
};

fn find_branch_target(text: &str) -> Option<Range<usize>> {
    const PREFIXES: [&str; 10] =
        ["bnd", "cs", "ds", "rep", "data16", "rex64", "addr32", "{disp32}", "{disp8}", "notrack"];
    let mnemonic = text.split_ascii_whitespace().find(|word| !PREFIXES.contains(word))?;
    let has_prefix = |name: &str| mnemonic.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name));
    if !(has_prefix("j") || has_prefix("call") || has_prefix("loop")) {
        return None;
    }
    let operand = text.split_once(mnemonic)?.1.trim_ascii_start();
    let operand = operand.strip_prefix("short ").unwrap_or(operand).trim_ascii_start();
    let symbol = operand.strip_suffix("@PLT").or(operand.strip_suffix("@plt")).unwrap_or(operand);
    let span = find_symbols(symbol).next()?;
    let quote_count = if symbol.starts_with('"') { 2 } else { 0 };
    (span.len() + quote_count == symbol.len() && symbol != ".").then(|| text.len() - operand.len()..text.len())
}

fn find_indirect_callee(text: &str) -> Option<&str> {
    text.split_once("@GOTPCREL")?.0.rsplit(['*', ' ', '[']).next()
}

#[cfg(test)]
mod tests {
    use super::find_branch_target;

    #[test]
    fn accepts_only_plain_symbols_as_targets() {
        let get_target = |text: &'static str| find_branch_target(text).map(|span| &text[span]);
        assert_eq!(get_target("jne\t.L3"), Some(".L3"));
        assert_eq!(get_target("bnd jmp 1f"), Some("1f"));
        assert_eq!(get_target("call \"a b\"@PLT"), Some("\"a b\"@PLT"));
        for text in ["jmp .+5", "jmp .", "jmp *%rax", "call *f(%rip)", "jmp 1f+2", "mov x, %eax", "jmp"] {
            assert_eq!(get_target(text), None, "{text}");
        }
    }
}
