//! Rust. rustc stops before its code generator and prints the optimized IR in place of each object. instrcc completes
//! the compilation with rustc's own LLVM library. Libraries stay plain until a program is linked, so build scripts,
//! procedural macros and documentation tests can use them without probes.
//!
//! | Module | Job |
//! |---|---|
//! | `cargo`, `cargo_arguments`, `cargo_config`, `cargo_profiles` | Runs Cargo with instrcc as its rustc wrapper |
//! | `rustc`, `rustc_arguments`, `rustc_version` | Runs one compilation |
//! | `libllvm` | LLVM's C API, loaded at run time |
//! | `codegen`, `assembly` | From printed IR to a plain or an instrumented object |
//! | `fat_object` | Plain objects that carry what is needed to instrument them |
//! | `build_script` | C, C++ and assembly that a build script compiles |
//! | `link`, `libraries` | The linker wrapper, which replaces each plain object with its instrumented form |
//! | `jobs` | Parallel work within Cargo's job limit |

mod assembly;
mod build_script;
mod cargo;
mod cargo_arguments;
mod cargo_config;
mod cargo_profiles;
mod codegen;
mod fat_object;
mod jobs;
mod libllvm;
mod libraries;
mod link;
mod rustc;
mod rustc_arguments;
mod rustc_version;

pub use build_script::{convert_to_fat_object, is_fat_object_requested};
pub use cargo::{is_under_instrcc_cargo, list_cargo_variables};
pub use link::run_linker;

use super::Settings;
use anyhow::Result;
use std::ffi::OsString;
use std::path::Path;
use std::process::ExitStatus;

/// Runs `command_line` if it belongs to a Rust build, and returns `None` for any other compiler.
pub fn dispatch_command(settings: &Settings, command_line: &[OsString]) -> Option<Result<ExitStatus>> {
    let program = Path::new(&command_line[0]);
    // Cargo's rustc and its workspace wrapper can have any name, but no C compiler takes these options.
    let has_rustc_option = || command_line.iter().any(|argument| argument == "--crate-name" || argument == "-vV");
    match program.file_name()?.to_str() {
        Some("cargo") => Some(cargo::run_cargo(settings, command_line)),
        _ if build_script::is_build_script(program) => Some(build_script::run_build_script(command_line)),
        Some("rustc" | "clippy-driver") => Some(rustc::run_rustc(settings, command_line)),
        _ if has_rustc_option() => Some(rustc::run_rustc(settings, command_line)),
        _ => build_script::run_native_compiler(settings, command_line),
    }
}
