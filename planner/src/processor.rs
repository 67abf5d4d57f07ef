//! The processors that instrcc builds for.

use instrcc_profile::model::code::Architecture;
use serde::{Deserialize, Serialize};

/// The instruction set of a target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Processor {
    X86_64,
    X86,
    Aarch64,
    Riscv64,
}

impl From<Processor> for Architecture {
    fn from(processor: Processor) -> Self {
        match processor {
            Processor::X86_64 => Self::X86_64,
            Processor::X86 => Self::X86,
            Processor::Aarch64 => Self::Aarch64,
            Processor::Riscv64 => Self::Riscv64,
        }
    }
}

impl Processor {
    /// For error messages.
    pub const ALL_NAMES: &str = "Linux on x86-64, 32-bit x86, AArch64 and 64-bit RISC-V";

    /// `None` for an unsupported target.
    pub fn from_triple(triple: &str) -> Option<Self> {
        let processor = match triple.split('-').next()? {
            "x86_64" => Processor::X86_64,
            "i386" | "i486" | "i586" | "i686" => Processor::X86,
            "aarch64" => Processor::Aarch64,
            name if name.starts_with("riscv64") => Processor::Riscv64,
            _ => return None,
        };
        (triple.contains("linux") && !triple.ends_with("32")).then_some(processor)
    }

    /// Only these have an assembly level.
    pub fn is_x86(self) -> bool {
        matches!(self, Processor::X86_64 | Processor::X86)
    }

    /// The relocation that makes one section refer to another, and changes no bytes.
    pub fn get_none_relocation(self) -> &'static str {
        match self {
            Processor::X86_64 => "R_X86_64_NONE",
            Processor::X86 => "R_386_NONE",
            Processor::Aarch64 => "R_AARCH64_NONE",
            Processor::Riscv64 => "R_RISCV_NONE",
        }
    }
}
