//! Reads the comments that gcc writes under `-dA` and clang under `-fverbose-asm`. These hints affect counter
//! placement and loop detection, but never a block's count.

use super::{ParsedAsm, StatementId, StatementKind};

/// gcc prints a block's successors just before its last instruction.
fn find_successors<'a>(asm: &ParsedAsm<'a>, last: StatementId) -> Option<&'a str> {
    let comments = asm.iterate_preamble(last).filter(|statement| statement.kind == StatementKind::Comment);
    comments.map(|comment| comment.text).find_map(|text| text.strip_prefix("# SUCC:"))
}

/// gcc's estimate of the probability that `branch` is not taken.
pub fn find_fallthrough_probability(asm: &ParsedAsm, branch: StatementId) -> Option<f64> {
    let comment = find_successors(asm, branch)?;
    let index = comment.find("(FALLTHRU")?;
    let probability = comment[..index].rsplit_once('[')?.1;
    if probability.starts_with("always") {
        Some(1.0)
    } else if probability.starts_with("never") {
        Some(0.0)
    } else {
        Some(probability.split_once('%')?.0.parse::<f64>().ok().filter(|percent| percent.is_finite())? / 100.0)
    }
}

/// Whether gcc lists no fallthrough successor for `call`.
pub fn is_marked_noreturn(asm: &ParsedAsm, call: StatementId) -> bool {
    find_successors(asm, call).is_some_and(|comment| !comment.contains("FALLTHRU"))
}

/// Whether clang marks `jump` as a tail call.
pub fn is_marked_tail_call(asm: &ParsedAsm, jump: StatementId) -> bool {
    asm.statements[jump + 1].text == "# TAILCALL"
}

/// clang's name for a block that has no label.
pub fn find_clang_block_name<'a>(asm: &ParsedAsm<'a>, first: StatementId) -> Option<&'a str> {
    asm.iterate_preamble(first).find_map(|statement| {
        let name = statement.text.strip_prefix("# ").filter(|rest| rest.starts_with("%bb."))?;
        Some(name.split_once(':')?.0)
    })
}

/// Whether clang marks the block that contains statement `id` as part of a loop. `None` for other compilers.
pub fn is_in_clang_loop(asm: &ParsedAsm, id: StatementId) -> Option<bool> {
    /// Bounds the search in code that clang did not write.
    const MAX_BLOCK_STATEMENTS: usize = 400;
    let mut is_in_loop = false;
    for statement in asm.statements[..id].iter().rev().take(MAX_BLOCK_STATEMENTS) {
        match statement.kind {
            StatementKind::Comment => {
                is_in_loop |= statement.text.contains(" Depth=");
                if statement.text.starts_with("# %bb.") {
                    return Some(is_in_loop);
                }
            }
            StatementKind::Label if statement.text.starts_with(".LBB") => {
                return statement.text.contains('_').then_some(is_in_loop);
            }
            _ => {}
        }
    }
    None
}

/// Whether a compiler generated the function that starts at `first`, which then follows the ABI.
pub fn is_compiler_generated(asm: &ParsedAsm, first: StatementId) -> bool {
    let prefixes = [".LFB", ".Lfunc_begin", "# %bb.0:", "# BLOCK "];
    asm.iterate_preamble(first).any(|statement| prefixes.iter().any(|prefix| statement.text.starts_with(prefix)))
}
