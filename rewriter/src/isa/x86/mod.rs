//! The implementation of [`Isa`] for x86-64 and 32-bit x86.

mod decode;
mod dialect;
mod extensions;
mod probe_codegen;

use super::{Decoder, Isa, Register, RegisterInfo, RegisterSet, to_register_set};
use crate::asm_parser::Statement;
pub use dialect::DIALECT;
use instrcc_planner::processor::Processor;

const RAX: Register = 0;
const RSP: Register = 4;
const R11: Register = 11;
const GENERAL_REGISTERS: RegisterSet = 0xffff;
const FLAGS: RegisterSet = to_flag_set(0x3f);
const CARRY: RegisterSet = to_flag_set(iced_x86::RflagsBits::CF);

/// Converts `iced_x86::RflagsBits` to the set of the six arithmetic flags among them.
const fn to_flag_set(rflags: u32) -> RegisterSet {
    ((rflags & 0x3f) as RegisterSet) << 16
}

/// The execution mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum X86 {
    Bits64,
    Bits32,
}

impl Isa for X86 {
    fn get_processor(&self) -> Processor {
        if *self == X86::Bits64 { Processor::X86_64 } else { Processor::X86 }
    }

    fn get_registers(&self) -> RegisterInfo {
        let (stack_pointer, scratch) = (to_register_set(RSP), to_register_set(R11));
        RegisterInfo { general: GENERAL_REGISTERS, flags: FLAGS, stack_pointer, scratch }
    }

    fn get_entry_cfa(&self) -> (&'static str, i64) {
        if *self == X86::Bits64 { ("7", 8) } else { ("4", 4) }
    }

    fn create_decoder(&self) -> Box<dyn Decoder> {
        Box::new(decode::X86Decoder::new(*self))
    }

    fn is_pc_thunk(&self, symbol: &str) -> bool {
        symbol.contains(".get_pc_thunk.")
    }

    fn parse_register_operands(&self, statement: &Statement) -> (Vec<usize>, Option<usize>) {
        extensions::parse_register_operands(statement.text, statement.is_intel_syntax())
    }

    /// `inc` preserves the carry flag, but 32-bit code needs `add` and `adc`.
    fn can_increment_counter(&self, live: RegisterSet) -> bool {
        live & FLAGS & if *self == X86::Bits64 { !CARRY } else { FLAGS } == 0
    }

    fn can_test_memory(&self, live: RegisterSet) -> bool {
        *self == X86::Bits64 && live & FLAGS == 0
    }
}
