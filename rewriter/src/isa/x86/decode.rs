//! Decodes x86 instructions with iced-x86.

use super::extensions::{self, remove_extended_registers, widen_register_effects};
use super::{FLAGS, GENERAL_REGISTERS, X86, to_flag_set};
use crate::isa::{ControlFlow, Decoded, Decoder, Isa, Register, Target, to_register_set};
use crate::layout::{Address, CodeLayout, Relocation};
use iced_x86::{
    DecoderOptions, FlowControl, Instruction, InstructionInfo, InstructionInfoFactory, Mnemonic, OpAccess, OpKind,
};
use instrcc_profile::model::code::{InstructionKind, traits};
use object::{RelocationFlags, elf};

/// Decodes the instructions of one execution mode.
pub struct X86Decoder {
    mode: X86,
    info_factory: InstructionInfoFactory,
}

impl X86Decoder {
    pub fn new(mode: X86) -> Self {
        X86Decoder { mode, info_factory: InstructionInfoFactory::new() }
    }
}

impl Decoder for X86Decoder {
    fn decode_statement(&self, text: &str, bytes: &[u8]) -> Option<Decoded<'static>> {
        extensions::decode_statement(text, bytes)
    }

    fn decode_instruction<'a>(
        &mut self,
        bytes: &[u8],
        address: Address,
        layout: &CodeLayout<'a>,
    ) -> Option<Decoded<'a>> {
        let mode = self.mode;
        let bits = if mode == X86::Bits64 { 64 } else { 32 };
        let decode_at = |bytes: &[u8], address| {
            let instruction = iced_x86::Decoder::with_ip(bits, bytes, address, DecoderOptions::NONE).decode();
            (!instruction.is_invalid()).then_some(instruction)
        };
        let known = decode_at(bytes, address);
        let instruction = known.or_else(|| {
            let (bytes, removed_length) = remove_extended_registers(bytes).filter(|_| mode == X86::Bits64)?;
            decode_at(&bytes, address + u64::from(removed_length))
        })?;
        let relocation = layout.find_relocation(address..instruction.next_ip());
        let target = get_target(&instruction, relocation);
        // Such a call only loads the program counter.
        let calls_next = instruction.is_call_near() && target == Target::Local(instruction.next_ip());
        let calls_pc_thunk =
            instruction.is_call_near() && matches!(target, Target::Symbol(name) if mode.is_pc_thunk(name));
        let r_type = relocation.and_then(|(_, relocation)| match relocation.flags {
            RelocationFlags::Elf { r_type } => Some(r_type),
            _ => None,
        });
        let flow = if calls_next || calls_pc_thunk { ControlFlow::Next } else { get_flow(&instruction, target) };
        let info = self.info_factory.info(&instruction);
        let mut decoded = Decoded {
            length: (instruction.next_ip() - address) as u8,
            flow,
            reads: 0,
            writes: 0,
            has_exact_writes: true,
            kills: 0,
            increment: get_increment(&instruction).filter(|_| relocation.is_none()),
            is_zeroing: instruction.mnemonic() == Mnemonic::Xor
                && instruction.op0_register().size() >= 4
                && instruction.op0_register() == instruction.op1_register(),
            traits: get_traits(&instruction, info, flow),
            kind: get_kind(&instruction, flow),
            accesses_stack: !flow.is_call()
                && info.used_memory().iter().any(|memory| {
                    memory.base().full_register() == iced_x86::Register::RSP
                        && memory.index() == iced_x86::Register::None
                }),
            is_branch_target_marker: instruction.mnemonic() == Mnemonic::Endbr64
                || instruction.mnemonic() == Mnemonic::Endbr32,
            has_short_range: instruction.is_jcx_short() || instruction.is_loop() || instruction.is_loopcc(),
            is_bundled_with_next: calls_next
                || calls_pc_thunk
                || r_type.is_some_and(|r_type| get_bundled_relocations(mode).contains(&r_type)),
            is_relative_to_previous_label: mode == X86::Bits32 && r_type == Some(elf::R_386_GOTPC),
            calls_pc_thunk,
            is_function_call: instruction.mnemonic() == Mnemonic::Call,
            is_system_call: instruction.mnemonic()
                == if mode == X86::Bits64 { Mnemonic::Syscall } else { Mnemonic::Int },
        };
        add_register_effects(&mut decoded, &instruction, info);
        if known.is_none() {
            widen_register_effects(&mut decoded);
        }
        Some(decoded)
    }
}

fn add_register_effects(decoded: &mut Decoded, instruction: &Instruction, info: &InstructionInfo) {
    for used in info.used_registers().iter().filter(|used| used.register().is_gpr()) {
        let register = to_register_set(used.register().full_register().number() as Register);
        let is_full_write = used.access() == OpAccess::Write && used.register().size() >= 4;
        // With a source of zero these leave their destination unchanged.
        if is_full_write
            && !matches!(instruction.mnemonic(), Mnemonic::Bsf | Mnemonic::Bsr | Mnemonic::Tzcnt | Mnemonic::Lzcnt)
        {
            decoded.kills |= register;
        }
        decoded.reads |= if is_read(used.access()) { register } else { 0 };
        decoded.writes |= if is_write(used.access()) { register } else { 0 };
    }
    decoded.reads |= to_flag_set(instruction.rflags_read());
    decoded.writes |= to_flag_set(instruction.rflags_modified());
    // A shift or repeat count of zero leaves the flags unchanged.
    let counts_by_register =
        (1..instruction.op_count()).any(|operand| instruction.op_register(operand) == iced_x86::Register::CL);
    let is_shift = matches!(
        instruction.mnemonic(),
        Mnemonic::Shl
            | Mnemonic::Sal
            | Mnemonic::Shr
            | Mnemonic::Sar
            | Mnemonic::Shld
            | Mnemonic::Shrd
            | Mnemonic::Rol
            | Mnemonic::Ror
            | Mnemonic::Rcl
            | Mnemonic::Rcr
    );
    if !(instruction.is_string_instruction() || (is_shift && counts_by_register)) {
        decoded.kills |= decoded.writes & FLAGS;
    }
    if decoded.flow.is_call() && !decoded.is_function_call {
        (decoded.reads, decoded.kills) = (GENERAL_REGISTERS | FLAGS, 0);
    }
}

fn is_read(access: OpAccess) -> bool {
    matches!(access, OpAccess::Read | OpAccess::CondRead | OpAccess::ReadWrite | OpAccess::ReadCondWrite)
}

fn is_write(access: OpAccess) -> bool {
    matches!(access, OpAccess::Write | OpAccess::CondWrite | OpAccess::ReadWrite | OpAccess::ReadCondWrite)
}

fn get_target<'a>(instruction: &Instruction, relocation: Option<&(Address, Relocation<'a>)>) -> Target<'a> {
    let is_direct =
        instruction.op_count() > 0 && matches!(instruction.op0_kind(), OpKind::NearBranch64 | OpKind::NearBranch32);
    match relocation {
        None if is_direct => Target::Local(instruction.near_branch_target()),
        Some((field_address, relocation)) if is_direct => match relocation.local_target {
            Some(address) => Target::Local(address.wrapping_add(instruction.next_ip() - field_address)),
            None => Target::Symbol(relocation.symbol),
        },
        _ => Target::Indirect,
    }
}

fn get_flow<'a>(instruction: &Instruction, target: Target<'a>) -> ControlFlow<'a> {
    match instruction.flow_control() {
        FlowControl::Next => ControlFlow::Next,
        FlowControl::UnconditionalBranch | FlowControl::IndirectBranch => ControlFlow::Jump(target),
        FlowControl::ConditionalBranch => ControlFlow::Branch(target),
        FlowControl::Return => ControlFlow::Return,
        FlowControl::Call | FlowControl::IndirectCall | FlowControl::Interrupt | FlowControl::Exception => {
            ControlFlow::Call(target)
        }
        FlowControl::XbeginXabortXend if instruction.mnemonic() == Mnemonic::Xbegin => ControlFlow::Transaction,
        FlowControl::XbeginXabortXend => ControlFlow::Next,
    }
}

/// The linker relaxes an instruction with one of these relocations together with the call after it.
fn get_bundled_relocations(mode: X86) -> &'static [elf::RelocationType] {
    match mode {
        X86::Bits64 => &[elf::R_X86_64_TLSGD, elf::R_X86_64_TLSLD, elf::R_X86_64_PLTOFF64],
        X86::Bits32 => &[elf::R_386_TLS_GD, elf::R_386_TLS_LDM],
    }
}

fn get_increment(instruction: &Instruction) -> Option<(Register, i64)> {
    let register = instruction.op0_register();
    if instruction.op_count() == 0 || instruction.op0_kind() != OpKind::Register || !register.is_gpr64() {
        return None;
    }
    let get_constant = || instruction.try_immediate(1).ok().map(|constant| constant as i64);
    let step = match instruction.mnemonic() {
        Mnemonic::Inc => 1,
        Mnemonic::Dec => -1,
        Mnemonic::Add => get_constant()?,
        Mnemonic::Sub => -get_constant()?,
        Mnemonic::Lea
            if instruction.memory_base() == register && instruction.memory_index() == iced_x86::Register::None =>
        {
            instruction.memory_displacement64() as i64
        }
        _ => return None,
    };
    Some((register.number() as Register, step))
}

fn get_kind(instruction: &Instruction, flow: ControlFlow) -> InstructionKind {
    use Mnemonic::*;
    let is_repeated = instruction.has_rep_prefix() || instruction.has_repne_prefix();
    match (flow, instruction.mnemonic()) {
        (ControlFlow::Return, _) => InstructionKind::Return,
        (ControlFlow::Jump(Target::Indirect), _) => InstructionKind::IndirectJump,
        (ControlFlow::Jump(_), _) => InstructionKind::Jump,
        (ControlFlow::Branch(_), _) => InstructionKind::ConditionalBranch,
        (ControlFlow::Call(_), _) => InstructionKind::Call,
        _ if instruction.has_lock_prefix() => InstructionKind::Synchronization,
        _ if is_repeated && instruction.is_string_instruction() => InstructionKind::RepeatedString,
        (_, Xchg | Cmpxchg | Cmpxchg8b | Cmpxchg16b | Lfence | Mfence | Sfence) => InstructionKind::Synchronization,
        (_, Div | Idiv | Fdiv | Fdivp | Fdivr | Fdivrp | Fidiv | Fidivr | Fsqrt)
        | (_, Divss | Divsd | Divps | Divpd | Vdivsh | Vdivss | Vdivsd | Vdivph | Vdivps | Vdivpd)
        | (_, Sqrtss | Sqrtsd | Sqrtps | Sqrtpd | Vsqrtsh | Vsqrtss | Vsqrtsd | Vsqrtph | Vsqrtps | Vsqrtpd) => {
            InstructionKind::Division
        }
        _ => InstructionKind::Other,
    }
}

fn get_traits(instruction: &Instruction, info: &InstructionInfo, flow: ControlFlow) -> u8 {
    if flow.is_call() {
        return traits::CALL;
    }
    let iterate_accesses = || info.used_memory().iter().map(|memory| memory.access());
    let memory = if iterate_accesses().any(is_read) { traits::LOAD } else { 0 }
        | if iterate_accesses().any(is_write) { traits::STORE } else { 0 };
    memory | get_vector_trait(instruction)
}

/// Scalar floating-point code copies, clears and masks whole registers, so those do not imply vectorization.
fn get_vector_trait(instruction: &Instruction) -> u8 {
    let iterate_registers = || (0..instruction.op_count()).map(|operand| instruction.op_register(operand));
    let width =
        iterate_registers().filter(|register| register.is_vector_register()).map(iced_x86::Register::size).max();
    let is_packed = || instruction.memory_size().is_packed() || instruction.memory_size().size() >= 16;
    let uses_memory = instruction.op_kinds().any(|kind| kind == OpKind::Memory);
    let is_scalar_idiom = {
        use Mnemonic::*;
        matches!(
            instruction.mnemonic(),
            Xorps
                | Xorpd
                | Vxorps
                | Vxorpd
                | Andps
                | Andpd
                | Vandps
                | Vandpd
                | Andnps
                | Andnpd
                | Vandnps
                | Vandnpd
                | Orps
                | Orpd
                | Vorps
                | Vorpd
        ) || (!uses_memory && matches!(instruction.mnemonic(), Movaps | Movapd | Vmovaps | Vmovapd | Movdqa | Vmovdqa))
            || (matches!(instruction.mnemonic(), Pxor | Vpxor)
                && iterate_registers().all(|register| register == instruction.op0_register()))
    };
    match width {
        Some(16) if is_packed() && !is_scalar_idiom => traits::VECTOR_128,
        Some(32) => traits::VECTOR_256,
        Some(64) => traits::VECTOR_512,
        _ => 0,
    }
}
