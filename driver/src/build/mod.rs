//! Wraps a compiler. It is told to take its assembler from a directory where `as` is instrcc, and to
//! link the runtime. The user's arguments are passed on unchanged.

mod archives;
mod arguments;
mod assembler;
mod assembly_output;
mod clang_encodings;
mod compiler_caches;
mod compiler_command;
mod hook;
mod invocation;
mod ir_options;
mod libtool;
mod linker_arguments;
mod linker_wrapper;
mod llvm;
mod lto;
mod macros;
mod rust;
mod settings;
mod toolchain;

pub use arguments::Language;
pub use compiler_caches::find_compiler_index;
pub use compiler_command::CompilerCommand;
pub use hook::run_assembler_hook;
pub use rust::{is_under_instrcc_cargo, list_cargo_variables};
pub use settings::Settings;
pub use toolchain::HOOK_NAME;

use anyhow::{Result, bail};
use std::ffi::OsString;
use std::path::Path;
use std::process::ExitStatus;

/// Runs `instrcc COMPILER ARGUMENTS`.
pub fn run_compiler(settings: &Settings, command_line: &[OsString]) -> Result<ExitStatus> {
    settings.validate_options()?;
    if Language::from_path(Path::new(&command_line[0])) != Language::Other && which::which(&command_line[0]).is_err() {
        bail!(
            "name a compiler first, as in `instrcc gcc -O2 {0}`, or use `instrcc run {0}`",
            command_line[0].display()
        );
    }
    if Path::new(&command_line[0]).ends_with("libtool") {
        return libtool::run_libtool(settings, command_line);
    }
    if let Some(outcome) = rust::dispatch_command(settings, command_line) {
        return outcome;
    }
    CompilerCommand::new(settings, command_line)?.exec_or_run()
}

/// Runs the link if instrcc was started as a linker wrapper, and otherwise returns `None`.
pub fn run_linker_wrapper(arguments: &[OsString]) -> Option<Result<ExitStatus>> {
    let expand_arguments = || arguments::expand_response_files(arguments);
    match linker_wrapper::get_wrapper_path().parent()?.file_name()?.to_str()? {
        linker_wrapper::LTO_WRAPPER_DIRECTORY => {
            Some(linker_wrapper::read_config().and_then(|config| lto::run_linker(&config, &expand_arguments())))
        }
        linker_wrapper::RUSTC_WRAPPER_DIRECTORY => {
            Some(linker_wrapper::read_config().and_then(|config| rust::run_linker(&config, &expand_arguments())))
        }
        _ => None,
    }
}
