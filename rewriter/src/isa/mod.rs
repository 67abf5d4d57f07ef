//! The interface to an instruction set. An implementation provides a [`Dialect`](crate::asm_parser::Dialect) for the
//! text, an [`Isa`] with a [`Decoder`] for the analysis, and a [`ProbeEmitter`]. `platform` selects one.

mod instruction;
mod probe_emitter;
pub mod x86;

use crate::asm_parser::Statement;
use crate::layout::{Address, CodeLayout};
use instrcc_planner::processor::Processor;
pub use instruction::{ControlFlow, Decoded, Register, RegisterSet, Target, to_register_set};
pub use probe_emitter::{CounterIncrement, Output, ProbeEmitter};

/// An upper bound on the number of general-purpose registers of any instruction set.
pub const MAX_REGISTER_COUNT: usize = 32;

/// The registers that have a role in the analysis.
#[derive(Clone, Copy)]
pub struct RegisterInfo {
    pub general: RegisterSet,
    pub flags: RegisterSet,
    pub stack_pointer: RegisterSet,
    /// Caller-saved registers that never hold an argument or a result.
    pub scratch: RegisterSet,
}

/// The properties of an instruction set, in one execution mode, that the analysis depends on.
pub trait Isa: ProbeEmitter {
    fn get_processor(&self) -> Processor;

    fn get_registers(&self) -> RegisterInfo;

    /// The canonical frame address at a function's entry: a DWARF register number and an offset.
    fn get_entry_cfa(&self) -> (&'static str, i64);

    fn create_decoder(&self) -> Box<dyn Decoder>;

    /// Whether `symbol` is a thunk that loads its caller's program counter. Probes and the runtime call these too.
    fn is_pc_thunk(&self, symbol: &str) -> bool;

    /// The registers that `statement` reads, and the one that it writes, for an instruction without
    /// [`Decoded::has_exact_writes`]. Each is below [`MAX_REGISTER_COUNT`].
    fn parse_register_operands(&self, statement: &Statement) -> (Vec<usize>, Option<usize>);

    /// Whether a counter can be incremented without saving any of `live`.
    fn can_increment_counter(&self, live: RegisterSet) -> bool;

    /// Whether an inline probe can compare a counter word, or add a register to it, without clobbering any of `live`.
    fn can_test_memory(&self, live: RegisterSet) -> bool;
}

/// Decodes instructions, and may reuse buffers between them.
pub trait Decoder {
    /// Decodes the instruction at the start of `bytes`. `None` if the encoding is unknown.
    fn decode_instruction<'a>(
        &mut self,
        bytes: &[u8],
        address: Address,
        layout: &CodeLayout<'a>,
    ) -> Option<Decoded<'a>>;

    /// Conservatively describes the unknown instruction `text`, whose encoding is all of `bytes`. `None` if it may be
    /// a branch.
    fn decode_statement(&self, text: &str, bytes: &[u8]) -> Option<Decoded<'static>>;
}
