//! Infers the optional fields that a profile lacks. No other code derives the meaning of an instruction from its text.

use crate::model::Process;
use crate::model::code::{Architecture, Code, InstructionKind, Level, Unit, traits};

const PREFIXES: [&str; 8] = ["lock", "rep", "repe", "repz", "repne", "repnz", "notrack", "bnd"];
const STRING_MNEMONICS: [&str; 7] = ["movs", "stos", "lods", "cmps", "scas", "ins", "outs"];

/// The architecture of a `unit` that states none. The name of the timestamp source identifies the instruction set.
pub(super) fn infer_architecture(unit: &Unit, process: Option<&Process>) -> Architecture {
    match process.map(|process| process.clock.as_str()) {
        Some("cntvct_el0") => Architecture::Aarch64,
        Some("rdtime") => Architecture::Riscv64,
        _ if unit.flags.split(' ').any(|flag| flag == "-m32") => Architecture::X86,
        _ => Architecture::X86_64,
    }
}

/// Sets the syntax of `code` and the kind and stack access of each instruction, if its record has no `kinds`.
pub(super) fn migrate_code(code: &mut Code, level: Level) {
    if code.instructions.iter().all(|instruction| instruction.kind != InstructionKind::Unknown) {
        return;
    }
    let is_intel = level == Level::Asm && !code.instructions.iter().any(|instruction| instruction.text.contains('%'));
    code.is_intel_syntax = is_intel;
    for instruction in &mut code.instructions {
        let (kind, accesses_stack) = match level {
            Level::Asm => classify_x86(&instruction.text.to_ascii_lowercase(), is_intel),
            Level::Ir | Level::Source => (classify_ir(&instruction.text), false),
        };
        instruction.kind = if instruction.traits & traits::CALL != 0 { InstructionKind::Call } else { kind };
        instruction.accesses_stack = accesses_stack && instruction.traits & (traits::LOAD | traits::STORE) != 0;
    }
}

/// The kind of the instruction `text`, and whether its memory operand, if any, is on the stack.
fn classify_x86(text: &str, is_intel: bool) -> (InstructionKind, bool) {
    let tokens: Vec<_> = text.split([' ', ';']).filter(|token| !token.is_empty()).collect();
    let (prefixes, rest) = tokens.split_at(tokens.iter().take_while(|token| PREFIXES.contains(token)).count());
    let Some((mnemonic, operands)) = rest.split_first() else { return (InstructionKind::Other, false) };
    let operands = operands.concat();
    let starts_with_any = |stems: &[&str]| stems.iter().any(|stem| mnemonic.starts_with(stem));
    let is_indirect = operands.starts_with('*') || (is_intel && (operands.contains('[') || is_register(&operands)));
    let kind = match *mnemonic {
        _ if starts_with_any(&["ret", "lret", "iret"]) => InstructionKind::Return,
        "jmp" | "jmpq" | "jmpl" if is_indirect => InstructionKind::IndirectJump,
        "jmp" | "jmpq" | "jmpl" => InstructionKind::Jump,
        _ if starts_with_any(&["j", "loop"]) => InstructionKind::ConditionalBranch,
        _ if prefixes.contains(&"lock") || starts_with_any(&["xchg", "cmpxchg"]) || mnemonic.ends_with("fence") => {
            InstructionKind::Synchronization
        }
        _ if !prefixes.is_empty() && starts_with_any(&STRING_MNEMONICS) => InstructionKind::RepeatedString,
        _ if mnemonic.contains("div") || starts_with_any(&["sqrt", "vsqrt", "fsqrt"]) => InstructionKind::Division,
        _ => InstructionKind::Other,
    };
    let is_stack_operation = kind == InstructionKind::Return
        || (starts_with_any(&["push", "pop", "call"]) && !mnemonic.starts_with("popcnt"));
    let has_stack_address = ["%rsp)", "%esp)"].iter().any(|base| operands.contains(base))
        || ["[rsp", "[esp"]
            .iter()
            .filter_map(|base| operands.split_once(base)?.1.split_once(']'))
            .any(|(displacement, _)| !displacement.contains(|character: char| character.is_ascii_alphabetic()));
    (kind, is_stack_operation || has_stack_address)
}

/// Whether the Intel syntax `operand` is a general register that can hold an address.
fn is_register(operand: &str) -> bool {
    operand.strip_prefix(['r', 'e']).is_some_and(|name| {
        ["ax", "bx", "cx", "dx", "si", "di", "bp", "sp"].contains(&name) || matches!(name.parse(), Ok(8..32_u8))
    })
}

fn classify_ir(text: &str) -> InstructionKind {
    let operation = if text.starts_with('%') { text.split_once(" = ").map_or(text, |(_, rest)| rest) } else { text };
    match operation.split(' ').next().unwrap_or_default() {
        "ret" => InstructionKind::Return,
        "br" if operation.starts_with("br label") => InstructionKind::Jump,
        "br" | "switch" => InstructionKind::ConditionalBranch,
        "indirectbr" => InstructionKind::IndirectJump,
        "atomicrmw" | "cmpxchg" | "fence" => InstructionKind::Synchronization,
        "sdiv" | "udiv" | "srem" | "urem" | "fdiv" => InstructionKind::Division,
        _ if operation.contains("@llvm.sqrt.") => InstructionKind::Division,
        _ => InstructionKind::Other,
    }
}
