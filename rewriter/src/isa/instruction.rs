//! The properties of a decoded instruction that are common to all instruction sets.

use crate::layout::Address;
use instrcc_profile::model::code::InstructionKind;

/// A general-purpose register, by its number in the instruction encoding.
pub type Register = u8;

/// A bit set of general-purpose registers and condition flags. Bit `n` is register `n`, and the flags follow those.
pub type RegisterSet = u64;

/// The set that contains only `register`.
pub const fn to_register_set(register: Register) -> RegisterSet {
    1 << register
}

/// The destination of a control transfer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target<'a> {
    Local(Address),
    /// A symbol that the linker resolves.
    Symbol(&'a str),
    Indirect,
}

/// Where execution continues after an instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ControlFlow<'a> {
    #[default]
    Next,
    /// Also a system call or a trap: it may return once, never, or several times.
    Call(Target<'a>),
    Jump(Target<'a>),
    Branch(Target<'a>),
    Return,
    /// Starts a hardware transaction, whose abort would undo counter updates.
    Transaction,
}

/// The length, control flow and register effects of an instruction.
#[derive(Clone, Copy, Debug, Default)]
pub struct Decoded<'a> {
    pub length: u8,
    pub flow: ControlFlow<'a>,
    pub reads: RegisterSet,
    /// The registers that it may modify.
    pub writes: RegisterSet,
    /// If false, `writes` may also have registers that the instruction never modifies.
    pub has_exact_writes: bool,
    /// The registers that it always overwrites completely.
    pub kills: RegisterSet,
    /// It adds this constant to the whole of this register.
    pub increment: Option<(Register, i64)>,
    /// It sets the one register that it writes to zero.
    pub is_zeroing: bool,
    /// A set of the bits in [`instrcc_profile::model::code::traits`].
    pub traits: u8,
    pub kind: InstructionKind,
    /// It accesses memory at a constant offset from the stack pointer.
    pub accesses_stack: bool,
    /// It marks a valid target of indirect branches, and must remain the first instruction at its label.
    pub is_branch_target_marker: bool,
    /// It is a branch that the assembler cannot relax, so probes may move its target out of range.
    pub has_short_range: bool,
    /// Nothing may be inserted between it and the next instruction.
    pub is_bundled_with_next: bool,
    /// Its operand is relative to a label immediately before it.
    pub is_relative_to_previous_label: bool,
    /// It calls a thunk that loads the program counter for the next instruction. The block ends after that one.
    pub calls_pc_thunk: bool,
    /// A call instruction, as opposed to a system call or a trap.
    pub is_function_call: bool,
    pub is_system_call: bool,
}

impl<'a> ControlFlow<'a> {
    pub fn may_fall_through(self) -> bool {
        !matches!(self, ControlFlow::Jump(_) | ControlFlow::Return)
    }

    pub fn is_call(self) -> bool {
        matches!(self, ControlFlow::Call(_))
    }

    pub fn is_indirect_jump(self) -> bool {
        self == ControlFlow::Jump(Target::Indirect)
    }

    /// `None` unless it is a call, a jump or a conditional branch.
    pub fn get_target(self) -> Option<Target<'a>> {
        match self {
            ControlFlow::Call(target) | ControlFlow::Jump(target) | ControlFlow::Branch(target) => Some(target),
            ControlFlow::Next | ControlFlow::Return | ControlFlow::Transaction => None,
        }
    }
}
