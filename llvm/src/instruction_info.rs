//! Classifies instructions for counter placement and for reports.

use crate::ffi::{self, Callee};
use inkwell::module::Module;
use inkwell::values::{InstructionOpcode as Op, InstructionValue};
use instrcc_profile::model::code::{InstructionKind, traits};

/// Intrinsics that only inform the optimizer and generate no code.
const HINT_INTRINSICS: [&str; 7] =
    ["lifetime", "assume", "dbg", "experimental", "invariant", "pseudoprobe", "sideeffect"];
/// Intrinsics that are lowered to libm calls.
const LIBM_INTRINSICS: [&str; 23] = [
    "sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "sincos", "exp", "exp2", "exp10",
    "log", "log2", "log10", "pow", "powi", "ldexp", "frexp", "modf", "lround",
];
/// Intrinsics that are lowered to libm calls on x86 without SSE4.1.
const ROUNDING_INTRINSICS: [&str; 7] = ["floor", "ceil", "trunc", "rint", "nearbyint", "round", "roundeven"];
const MEMORY_INTRINSICS: [&str; 3] = ["memcpy", "memmove", "memset"];
/// The largest constant length, in bytes, for which a memory intrinsic is expanded inline.
const MAX_INLINE_COPY_SIZE: u64 = 64;
/// Instructions in inline assembly that may not return.
const CALL_MNEMONICS: [&str; 9] = ["syscall", "int", "call", "callq", "svc", "bl", "blr", "ecall", "jalr"];

/// `memcpy` for `llvm.memcpy.p0.p0.i64`.
fn get_intrinsic_name(instruction: InstructionValue) -> Option<String> {
    let Callee::Function(function) = ffi::get_callee(instruction)? else { return None };
    let name = function.get_name().to_str().ok()?.strip_prefix("llvm.")?;
    let has_namespace = name.starts_with("experimental.") && !name.starts_with("experimental.noalias");
    name.split('.').nth(if has_namespace { 2 } else { 0 }).map(str::to_owned)
}

pub fn is_optimizer_hint(instruction: InstructionValue) -> bool {
    get_intrinsic_name(instruction).is_some_and(|name| HINT_INTRINSICS.contains(&name.as_str()))
}

/// The target of a direct call, unless it is an intrinsic.
pub fn get_callee_symbol(instruction: InstructionValue) -> Option<String> {
    let Callee::Function(function) = ffi::get_callee(instruction)? else { return None };
    (function.get_intrinsic_id() == 0).then(|| ffi::get_symbol_name(function))
}

/// Whether the machine code of `instruction` may call a function or the kernel, and so may not return.
pub fn may_call(module: &Module, instruction: InstructionValue) -> bool {
    let is_128_bit_scalar = || ffi::get_result_size(module, instruction) == (1, 128);
    let lacks_x86_feature = |feature: &str| {
        let function = instruction.get_parent().and_then(|block| block.get_parent());
        let features = function.and_then(|function| crate::target::get_string_attribute(function, "target-features"));
        module.get_triple().as_str().to_bytes().starts_with(b"x86") && !features.unwrap_or_default().contains(feature)
    };
    match (ffi::get_callee(instruction), get_intrinsic_name(instruction).as_deref()) {
        (_, Some(name)) if MEMORY_INTRINSICS.contains(&name) => {
            let length = ffi::get_operand(instruction, 2)
                .and_then(|length| length.into_int_value().get_zero_extended_constant());
            length.is_none_or(|length| length > MAX_INLINE_COPY_SIZE)
        }
        (_, Some(name)) if ROUNDING_INTRINSICS.contains(&name) => lacks_x86_feature("+sse4.1"),
        (_, Some("fma")) => lacks_x86_feature("+fma"),
        (_, Some(name)) => LIBM_INTRINSICS.contains(&name) || name == "eh",
        (Some(Callee::InlineAssembly(text)), _) => {
            text.split(|c: char| !c.is_ascii_alphanumeric()).any(|token| CALL_MNEMONICS.contains(&token))
        }
        (Some(_), _) => true,
        (None, _) => match instruction.get_opcode() {
            Op::FRem | Op::Resume => true,
            Op::SDiv | Op::UDiv | Op::SRem | Op::URem | Op::FAdd | Op::FSub | Op::FMul | Op::FDiv => {
                is_128_bit_scalar()
            }
            _ => false,
        },
    }
}

/// The kind that the profile stores for `instruction`, whose [`get_traits`] are `instruction_traits`.
pub fn get_kind(instruction: InstructionValue, instruction_traits: u8) -> InstructionKind {
    match instruction.get_opcode() {
        _ if instruction_traits & traits::CALL != 0 => InstructionKind::Call,
        Op::Return => InstructionKind::Return,
        // LLVM 23 split the `Br` opcode in two.
        _ if let Ok(is_conditional) = instruction.is_conditional() => {
            if is_conditional {
                InstructionKind::ConditionalBranch
            } else {
                InstructionKind::Jump
            }
        }
        Op::Switch => InstructionKind::ConditionalBranch,
        Op::IndirectBr => InstructionKind::IndirectJump,
        Op::AtomicRMW | Op::AtomicCmpXchg | Op::Fence => InstructionKind::Synchronization,
        Op::SDiv | Op::UDiv | Op::SRem | Op::URem | Op::FDiv => InstructionKind::Division,
        Op::Call if get_intrinsic_name(instruction).as_deref() == Some("sqrt") => InstructionKind::Division,
        _ => InstructionKind::Other,
    }
}

/// The bit set of [`traits`] that the profile stores for `instruction`.
pub fn get_traits(module: &Module, instruction: InstructionValue) -> u8 {
    let name = get_intrinsic_name(instruction);
    let (memory_traits, is_arithmetic) = match (instruction.get_opcode(), name.as_deref()) {
        (Op::Load, _) => (traits::LOAD, false),
        (Op::Store, _) | (_, Some("memset")) => (traits::STORE, false),
        (Op::AtomicRMW | Op::AtomicCmpXchg, _) | (_, Some("memcpy" | "memmove")) => {
            (traits::LOAD | traits::STORE, false)
        }
        (_, Some("masked")) => {
            (if ffi::get_result_size(module, instruction).0 > 1 { traits::LOAD } else { traits::STORE }, false)
        }
        (Op::Add | Op::Sub | Op::Mul | Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::FNeg, _)
        | (Op::And | Op::Or | Op::Xor | Op::Shl | Op::LShr | Op::AShr, _)
        | (_, Some(_)) => (0, true),
        _ => (0, false),
    };
    let vector_traits = match is_arithmetic.then(|| ffi::get_result_size(module, instruction)) {
        Some((2.., 512..)) => traits::VECTOR_512,
        Some((2.., 256..)) => traits::VECTOR_256,
        Some((2.., 64..)) => traits::VECTOR_128,
        _ => 0,
    };
    memory_traits | vector_traits | if may_call(module, instruction) { traits::CALL } else { 0 }
}
