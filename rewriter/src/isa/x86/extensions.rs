//! Instructions that iced-x86 does not know, such as those of APX and AVX10.2.
//!
//! Most are a known instruction with `r16` to `r31` among its operands, and are decoded without the bits that select
//! those. Any other gets the length of its statement and conservative effects. Probes never use `r16` to `r31`.

use super::{FLAGS, GENERAL_REGISTERS};
use crate::isa::{ControlFlow, Decoded, Target};
use instrcc_profile::model::code::{InstructionKind, traits};

const MAX_LENGTH: usize = 15;
const LEGACY_PREFIXES: &[u8] = b"\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3";
const REX2: u8 = 0xd5;
const EVEX: u8 = 0x62;
/// The EVEX opcode map of APX's forms of the integer instructions.
const INTEGER_MAP: u8 = 4;
const CONTROL_FLOW_PREFIXES: [&str; 11] =
    ["j", "call", "ret", "loop", "sys", "iret", "eret", "uiret", "xbegin", "lcall", "ljmp"];

fn split_prefixes(bytes: &[u8]) -> (&[u8], &[u8]) {
    let bytes = &bytes[..bytes.len().min(MAX_LENGTH)];
    bytes.split_at(bytes.iter().take_while(|byte| LEGACY_PREFIXES.contains(byte)).count())
}

/// The 64-bit instruction at the start of `bytes` with each of `r16` to `r31` replaced by the register 16 below it,
/// and how many bytes shorter that encoding is.
pub fn remove_extended_registers(bytes: &[u8]) -> Option<(Vec<u8>, u8)> {
    let (prefixes, rest) = split_prefixes(bytes);
    match *rest {
        // With these opcodes, REX2 makes another instruction: `jmpabs`, and an `xchg` that would become `nop`.
        [REX2, ..0x80, 0xa1 | 0x90, ..] => None,
        [REX2, payload, ref operation @ ..] => {
            let escape: &[u8] = if payload & 0x80 != 0 { &[0x0f] } else { &[] };
            Some(([prefixes, &[0x40 | payload & 0x0f], escape, operation].concat(), 1 - escape.len() as u8))
        }
        // These are the bits B4 and, inverted, X4.
        [EVEX, first, second, ref operation @ ..] => {
            Some(([prefixes, &[EVEX, first & !0x08, second | 0x04], operation].concat(), 0))
        }
        _ => None,
    }
}

/// Clears every property that may apply to one of `r16` to `r31` and not to the register 16 below it.
pub fn widen_register_effects(decoded: &mut Decoded) {
    decoded.reads |= decoded.writes & GENERAL_REGISTERS;
    decoded.kills &= FLAGS;
    (decoded.increment, decoded.is_zeroing, decoded.has_exact_writes) = (None, false, false);
}

/// Describes the unknown instruction `text`, whose encoding is all of `bytes`. `None` if it may be a branch.
pub fn decode_statement(text: &str, bytes: &[u8]) -> Option<Decoded<'static>> {
    let text = text.to_ascii_lowercase();
    let mnemonic = text.split_ascii_whitespace().find(|word| !word.starts_with('{'))?;
    let flow = match split_prefixes(bytes).1 {
        _ if bytes.len() > MAX_LENGTH || mnemonic.starts_with('.') => return None,
        // A prefix in a statement of its own.
        [] | [0x40..=0x4f] => return None,
        [REX2, 0, 0xa1, ..] => ControlFlow::Jump(Target::Indirect),
        [EVEX, ..] => ControlFlow::Next,
        _ if CONTROL_FLOW_PREFIXES.iter().any(|prefix| mnemonic.starts_with(prefix)) => return None,
        _ => ControlFlow::Next,
    };
    let is_vector =
        matches!(split_prefixes(bytes).1, [EVEX, first, ..] if first & 7 != INTEGER_MAP) && mnemonic.starts_with('v');
    Some(Decoded {
        length: bytes.len() as u8,
        flow,
        // No vector instruction reads a flag.
        reads: if is_vector { GENERAL_REGISTERS } else { GENERAL_REGISTERS | FLAGS },
        writes: if is_vector && !has_general_register_operand(&text) { FLAGS } else { GENERAL_REGISTERS | FLAGS },
        has_exact_writes: false,
        traits: infer_traits(mnemonic, &text),
        kind: if flow == ControlFlow::Next { InstructionKind::Other } else { InstructionKind::IndirectJump },
        accesses_stack: ["push", "pop2", "popp"].iter().any(|prefix| mnemonic.starts_with(prefix))
            || text.contains("%rsp)"),
        ..Decoded::default()
    })
}

/// The numbers, up to 31, of the general registers that the instruction `text` reads, and of the one that it writes.
/// It is exact for the moves and additions that compute a jump table's target.
pub fn parse_register_operands(text: &str, is_intel: bool) -> (Vec<usize>, Option<usize>) {
    let parse_register = |word: &str| {
        let name = word.trim().trim_start_matches('%').strip_prefix(['r', 'e'])?;
        let legacy = ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"].iter().position(|known| *known == name);
        legacy.or_else(|| name.trim_end_matches(['d', 'w', 'b']).parse().ok().filter(|&number| number < 32))
    };
    let text = text.strip_prefix('{').and_then(|rest| rest.split_once('}')).map_or(text, |(_, rest)| rest.trim());
    let (mnemonic, operands) = text.split_once([' ', '\t']).unwrap_or((text, ""));
    let split = if is_intel { operands.split_once(',') } else { operands.rsplit_once(',').map(|(a, b)| (b, a)) };
    let only_reads = ["cmp", "ccmp", "test", "ctest", "bt"].iter().any(|prefix| mnemonic.starts_with(prefix));
    let destination = split.and_then(|(operand, _)| parse_register(operand)).filter(|_| !only_reads);
    let overwrites = destination.is_some() && (mnemonic.starts_with("mov") || mnemonic.starts_with("lea"));
    let sources = split.filter(|_| overwrites).map_or(operands, |(_, sources)| sources);
    (sources.split(|next: char| !next.is_ascii_alphanumeric()).filter_map(parse_register).collect(), destination)
}

/// Whether `text` has an operand that is neither in memory, nor a constant, nor a vector or mask register.
fn has_general_register_operand(text: &str) -> bool {
    let operands = text.split_once([' ', '\t']).map_or("", |(_, operands)| operands);
    // Every second part is an address, or a mask or rounding mode.
    let outside = operands.split(['(', ')', '[', ']', '{', '}']).step_by(2);
    let mut words = outside.flat_map(|part| part.split([',', ' ', '\t', '%']));
    words.any(|word| word.starts_with(['r', 'e']))
}

/// The bits of [`traits`] that the operands in `text` show.
fn infer_traits(mnemonic: &str, text: &str) -> u8 {
    let starts_with_any = |prefixes: &[&str]| prefixes.iter().any(|prefix| mnemonic.starts_with(prefix));
    let is_destination = text.split('{').any(|part| part.trim_end().ends_with(')'))
        || text.split(',').next().is_some_and(|operand| operand.contains('['));
    let memory = match mnemonic {
        _ if starts_with_any(&["push"]) => traits::STORE,
        _ if starts_with_any(&["pop2", "popp"]) => traits::LOAD,
        _ if !text.contains(['(', '[']) => 0,
        _ if !is_destination || starts_with_any(&["ccmp", "ctest", "prefetch"]) => traits::LOAD,
        _ if starts_with_any(&["v", "kmov", "cfcmov", "set"]) => traits::STORE,
        _ => traits::LOAD | traits::STORE,
    };
    let is_scalar = ["ss", "sd", "sh", "sbf16"].iter().any(|kind| {
        let source_type = mnemonic.split('2').next().unwrap_or_default();
        source_type.ends_with(kind) && !mnemonic.starts_with("vp")
    });
    let widths = [("zmm", traits::VECTOR_512), ("ymm", traits::VECTOR_256), ("xmm", traits::VECTOR_128)];
    memory | widths.iter().find(|(name, _)| text.contains(name) && !is_scalar).map_or(0, |(_, width)| *width)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn converts_rex2_to_rex() {
        // `call *%r17`, and `imul %r16, %rax`.
        assert_eq!(remove_extended_registers(b"\xd5\x10\xff\xd1"), Some((b"\x40\xff\xd1".to_vec(), 1)));
        assert_eq!(remove_extended_registers(b"\xd5\x98\xaf\xc0"), Some((b"\x48\x0f\xaf\xc0".to_vec(), 0)));
        assert_eq!(remove_extended_registers(b"\xd5\x18\x90"), None);
    }

    #[test]
    fn keeps_flags_live_through_integer_instruction() {
        let decoded = decode_statement("{nf} addq %rax, (%rbx)", b"\x62\xf4\xfc\x0c\x01\x03").unwrap();
        assert_eq!(
            (decoded.reads, decoded.writes, decoded.kills),
            (GENERAL_REGISTERS | FLAGS, GENERAL_REGISTERS | FLAGS, 0)
        );
        assert_eq!(
            (decoded.length, decoded.flow, decoded.traits),
            (6, ControlFlow::Next, traits::LOAD | traits::STORE)
        );
    }

    #[test]
    fn infers_effects_of_vector_instruction() {
        let decode = |text| decode_statement(text, b"\x62\xf2\x77\x48\x50\xd0").unwrap();
        let packed = decode("vpdpbssd (%rdi,%rax), %zmm1, %zmm2");
        assert_eq!((packed.writes, packed.traits), (FLAGS, traits::LOAD | traits::VECTOR_512));
        let scalar = decode("vcvttsd2sis %xmm0, %rax");
        assert_eq!((scalar.writes, scalar.traits), (GENERAL_REGISTERS | FLAGS, 0));
    }

    #[test]
    fn parses_extended_register_operands() {
        assert_eq!(parse_register_operands("movslq\t(%r16,%rcx,4), %r17", false), (vec![16, 1], Some(17)));
        assert_eq!(parse_register_operands("add r17, r16", true), (vec![17, 16], Some(17)));
        assert_eq!(parse_register_operands("jmpq\t*%r17", false), (vec![17], None));
    }

    #[test]
    fn rejects_unknown_branch() {
        assert!(decode_statement("jnew .L1", b"\x0f\x04\x00").is_none());
        let jump = decode_statement("jmpabs $1", b"\xd5\x00\xa1\x01\0\0\0\0\0\0\0").unwrap();
        assert_eq!(jump.flow, ControlFlow::Jump(Target::Indirect));
    }
}
