//! The request that `instrcc` passes to `instrcc-llvm` as a JSON argument.

use crate::options::Options;
use serde::{Deserialize, Serialize};

/// The name of the executable.
pub const PROGRAM: &str = "instrcc-llvm";
/// The two programs must have the same version.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The LLVM version of the default build of `instrcc-llvm`, which is the newest that distributions package.
pub const DEFAULT_LLVM_VERSION: u32 = 22;

/// The input is bitcode or textual IR on standard input, and the result goes to standard output.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Job {
    /// With `None`, the result is uninstrumented.
    pub probes: Option<Options>,
    /// Otherwise the result is assembly.
    pub emits_object: bool,
    /// The major version of the LLVM that produced the input, if known.
    pub producer_version: Option<u32>,
    /// Overrides the source file name in the IR.
    pub source: Option<String>,
    /// For IR that names no target.
    pub triple: String,
    /// The argument of `-O`, if the build has not optimized the input yet.
    pub optimize: Option<String>,
    pub codegen: Codegen,
}

/// The code generator's options that the IR does not record.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Codegen {
    /// From 0 to 3.
    pub level: u8,
    pub function_sections: bool,
    pub data_sections: bool,
    pub traps_unreachable: bool,
    /// Otherwise the module's own flags decide.
    pub is_position_independent: bool,
}

/// The shell command that installs an `instrcc-llvm` for IR from LLVM version `llvm`, when run in instrcc's source.
pub fn format_install_command(llvm: u32) -> String {
    const INSTALL: &str = "cargo install --locked --path llvm";
    match llvm {
        DEFAULT_LLVM_VERSION => format!("apt-get install llvm-{llvm}-dev && {INSTALL}"),
        ..DEFAULT_LLVM_VERSION => {
            format!("apt-get install llvm-{llvm}-dev && {INSTALL} --no-default-features --features llvm{llvm}")
        }
        _ => format!("{INSTALL} --no-default-features --features rustc  # with a rustc that has LLVM {llvm} or newer"),
    }
}

/// Whether `bytes` are LLVM bitcode, bare or in its wrapper.
pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(b"BC\xc0\xde") || bytes.starts_with(b"\xde\xc0\x17\x0b")
}
