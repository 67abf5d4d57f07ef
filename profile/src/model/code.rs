//! The static description of a function. The build stores it in the program, and the runtime copies it into the
//! profile, so reading a profile requires neither the binary nor the source.

use serde::{Deserialize, Serialize};
use serde_tuple::{Deserialize_tuple, Serialize_tuple};
use std::collections::BTreeMap;

pub use super::ids::{BlockId, DebugLocationId, InstructionId, LoopId};

/// One translation unit.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Unit {
    /// The source file, as passed to the compiler.
    pub source: String,
    /// The base directory of relative file names.
    pub directory: String,
    /// Name and version, such as `gcc 12.2.0`.
    pub compiler: String,
    /// The options that affect code generation, such as `-O2 -march=native -DN=8`.
    pub flags: String,
    #[serde(rename = "time")]
    pub time_mode: TimeMode,
    pub level: Level,
    /// Built with `--counters=none`: its functions have samples and no counts.
    #[serde(rename = "probe_free", default, skip_serializing_if = "std::ops::Not::not")]
    pub is_probe_free: bool,
    /// The target of the build. Every unit of a profile that was read from a file has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub architecture: Option<Architecture>,
    /// A checksum of each of the user's source files, at build time.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub digests: BTreeMap<String, u32>,
}

/// An instruction set, including its address width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Architecture {
    X86_64,
    /// 32-bit x86.
    X86,
    Aarch64,
    Riscv64,
}

/// How a unit's time is measured.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum TimeMode {
    /// Timestamps around loops, and sampling.
    #[default]
    Auto,
    /// A timestamp at every label; many times slower.
    Labels,
    /// Only count.
    Off,
}

/// The representation whose instructions a unit counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// Machine instructions.
    #[default]
    Asm,
    /// Optimized LLVM IR.
    Ir,
    /// LLVM IR before unrolling and vectorizing, so that trips are those of the source.
    Source,
}

impl Level {
    pub fn as_str(self) -> &'static str {
        match self {
            Level::Asm => "asm",
            Level::Ir => "ir",
            Level::Source => "source",
        }
    }

    /// The command-line option that selects this level.
    pub fn to_option(self) -> String {
        format!("--level={}", self.as_str())
    }
}

impl Unit {
    /// The compiler, flags and level, such as `clang 22.1.8 -O2 --level=ir`.
    pub fn format_build(&self) -> String {
        let level = if self.level == Level::Asm { String::new() } else { self.level.to_option() };
        let parts = [self.compiler.clone(), self.format_flags_without_macros(), level];
        Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(" ")
    }

    /// Builds often define so many macros that they would hide the other flags.
    pub(crate) fn format_flags_without_macros(&self) -> String {
        Vec::from_iter(self.flags.split(' ').filter(|flag| !is_macro_flag(flag))).join(" ")
    }

    pub(crate) fn iter_macros(&self) -> impl Iterator<Item = &str> {
        self.flags.split(' ').filter(|flag| is_macro_flag(flag))
    }
}

fn is_macro_flag(flag: &str) -> bool {
    flag.starts_with("-D") || flag.starts_with("-U")
}

/// A function of the uninstrumented build, its `.cold` part included.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Code {
    /// The linker symbol.
    pub symbol: String,
    /// File names and the symbols of inlined and called functions.
    pub strings: Vec<String>,
    pub debug_locations: Vec<DebugLocation>,
    /// For each debug location, a checksum of its line's text, or 0. Empty if no source could be read.
    pub line_digests: Vec<u16>,
    /// In the order of the listing, without alignment padding.
    pub instructions: Vec<Instruction>,
    /// Whether the text of the instructions is x86 assembly in Intel syntax instead of AT&T syntax.
    pub is_intel_syntax: bool,
    /// In the order of the listing.
    pub blocks: Vec<Block>,
    pub edges: Vec<Edge>,
    /// A loop comes after its parent.
    pub loops: Vec<Loop>,
    /// Direct calls and tail calls.
    pub calls: Vec<Call>,
}

/// A source line, and the chain of inlined calls that led to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize_tuple, Deserialize_tuple)]
pub struct DebugLocation {
    /// An index into [`Code::strings`].
    pub file: u32,
    pub line: u32,
    /// The function whose source this is: an index into [`Code::strings`].
    pub function: u32,
    /// Where `function` was inlined. It is always an earlier debug location.
    pub caller: Option<DebugLocationId>,
}

/// A machine or IR instruction, depending on the unit's [`Level`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Instruction {
    /// As the compiler wrote it, with single spaces.
    pub text: String,
    pub debug_location: Option<DebugLocationId>,
    /// A set of the bits in [`traits`].
    pub traits: u8,
    pub kind: InstructionKind,
    /// Whether it accesses memory at a constant offset from the stack pointer, as a spill, push or return does.
    pub accesses_stack: bool,
}

/// The control flow of an instruction or, if it has none, the slow operation that it performs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum InstructionKind {
    #[default]
    Other,
    Return,
    /// A direct unconditional jump.
    Jump,
    /// A jump through a register or memory.
    IndirectJump,
    /// In IR, this includes `switch`.
    ConditionalBranch,
    /// An instruction with [`traits::CALL`].
    Call,
    /// A division, remainder or square root.
    Division,
    /// An atomic read-modify-write, an exchange or a fence.
    Synchronization,
    /// An x86 string instruction with a `rep` prefix.
    RepeatedString,
    /// The record states no kind. The reader replaces it, so no query sees it.
    Unknown,
}

/// The bits of [`Instruction::traits`].
pub mod traits {
    pub const LOAD: u8 = 1;
    pub const STORE: u8 = 2;
    /// A call or a system call.
    pub const CALL: u8 = 4;
    /// Arithmetic on several elements of a vector at once. At most one of the three is set.
    pub const VECTOR_128: u8 = 8;
    pub const VECTOR_256: u8 = 16;
    pub const VECTOR_512: u8 = 32;
    /// A call in IR that the code generator may turn into a jump.
    pub const TAIL_CALL: u8 = 64;
}

/// A basic block. A call ends a block, as it may not return.
#[derive(Clone, Debug, PartialEq, Eq, Serialize_tuple, Deserialize_tuple)]
pub struct Block {
    /// Empty where the block only continues the one before it, after a call.
    pub label: String,
    /// The block extends to the first instruction of the next.
    pub first_instruction: InstructionId,
    pub innermost_loop: Option<LoopId>,
}

/// An edge of the control flow graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize_tuple, Deserialize_tuple)]
pub struct Edge {
    /// `None` for an entry from outside the function or by an indirect jump.
    pub from: Option<BlockId>,
    /// `None` for a direct jump out of the function.
    pub to: Option<BlockId>,
    pub kind: EdgeKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EdgeKind {
    /// An entry at a symbol of the function.
    Call,
    /// An entry through a jump table, a computed goto, or a jump from other code.
    Indirect,
    /// An entry to a landing pad.
    Landing,
    /// A fall-through to the next instruction.
    Fall,
    /// A direct jump or a taken branch.
    Jump,
}

/// A loop of the control flow graph. A source loop may compile to several.
#[derive(Clone, Debug, PartialEq, Eq, Serialize_tuple, Deserialize_tuple)]
pub struct Loop {
    pub parent: Option<LoopId>,
    /// The block whose label names the loop.
    pub header: BlockId,
    /// The source line of the loop statement.
    pub debug_location: Option<DebugLocationId>,
    /// Whether the loop can be entered at several blocks.
    pub is_irreducible: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize_tuple, Deserialize_tuple)]
pub struct Call {
    pub instruction: InstructionId,
    /// An index into [`Code::strings`].
    pub callee: u32,
}

/// A function, file or crate without probes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct UninstrumentedCode {
    pub symbol: String,
    pub reason: String,
}
