//! Selects the implementations of the instruction set and object format interfaces. No other module names one.

use crate::asm_parser::Dialect;
use crate::isa::Isa;
use crate::isa::x86::{self, X86};
use crate::object::ObjectFormat;
use crate::object::elf::Elf;
use instrcc_planner::processor::Processor;
use object::Architecture;

/// The assembly dialect and object format of a target, which are needed to parse its text.
#[derive(Clone, Copy)]
pub struct Platform {
    pub(crate) dialect: &'static Dialect,
    pub(crate) format: &'static dyn ObjectFormat,
}

impl Platform {
    /// `None` if the rewriter does not support `processor`.
    pub fn from_processor(processor: Processor) -> Option<Self> {
        processor.is_x86().then_some(Platform { dialect: &x86::DIALECT, format: &Elf })
    }
}

/// The execution mode is taken from the assembled object, because assembler options can override the target's.
pub fn find_isa(architecture: Architecture) -> Option<&'static dyn Isa> {
    match architecture {
        Architecture::X86_64 => Some(&X86::Bits64),
        Architecture::I386 => Some(&X86::Bits32),
        _ => None,
    }
}
