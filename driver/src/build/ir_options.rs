//! Sends a compiler's IR to the hook, for `--level=ir` and `--level=source`. clang is told to write bitcode
//! where it would write assembly, so every command line that reaches the assembler works.

use super::arguments::{Arguments, Goal, Language};
use super::toolchain::{Config, Family};
use anyhow::{Result, ensure};
use instrcc_planner::processor::Processor;
use instrcc_profile::model::code::Level;
use std::ffi::OsString;

/// The user's arguments, with each IR file declared as assembly. It then reaches the hook as it is, and the
/// compiler need not be able to read it.
pub fn pass_ir_files_through(given_arguments: &[OsString], arguments: &Arguments) -> Vec<OsString> {
    let is_ir = |argument: &OsString| {
        arguments.goal != Goal::Assembly && arguments.inputs.contains(&(argument.into(), Language::Ir))
    };
    let expand_argument = |argument: &OsString| match is_ir(argument) {
        true => vec!["-xassembler".into(), argument.clone(), "-xnone".into()],
        false => vec![argument.clone()],
    };
    given_arguments.iter().flat_map(expand_argument).collect()
}

/// The options that go after the user's.
pub fn list_options(config: &Config, arguments: &Arguments) -> Result<Vec<OsString>> {
    let has_input_in =
        |languages: &[Language]| arguments.inputs.iter().any(|(_, language)| languages.contains(language));
    let (level, compiler) = (config.get_level().to_option(), config.compiler.display());
    let mut options = Vec::new();
    if config.get_level() == Level::Source && config.family != Family::Gcc {
        options.push("-fno-lto");
    }
    let compiles_ir = arguments.goal == Goal::Assembly && has_input_in(&[Language::Ir]);
    if compiles_ir || has_input_in(&[Language::C, Language::Cpp, Language::Fortran]) {
        ensure!(config.family != Family::Gcc, "{level} works on LLVM IR, which {compiler} does not make; use clang");
        super::llvm::find_backend(None)?;
        options.push("-fno-discard-value-names");
        // The stack walker needs these, and an older clang leaves them out for RISC-V.
        options.extend((config.processor == Processor::Riscv64).then_some("-fasynchronous-unwind-tables"));
        if config.get_level() == Level::Source {
            let sanitizer = arguments.codegen_flags.iter().find(|flag| flag.starts_with("-fsanitize="));
            ensure!(sanitizer.is_none(), "{level} comes before the passes of -fsanitize; use --level=ir");
            options.extend(["-Xclang", "-disable-llvm-passes"]);
        }
        if config.get_level() == Level::Source || !arguments.uses_lto {
            // The option would also turn the preprocessor's output into bitcode.
            let has_macros =
                |(path, _): &(std::path::PathBuf, _)| path.extension().is_some_and(|end| end == "S" || end == "sx");
            ensure!(
                !arguments.inputs.iter().any(has_macros),
                "under {level}, compile .S files in a command of their own"
            );
            ensure!(!has_input_in(&[Language::Header]), "under {level}, precompile headers in a command of their own");
            ensure!(!arguments.saves_temporaries, "{level} cannot be used with -save-temps");
            options.extend(["-Xclang", "-emit-llvm-bc"]);
        }
    }
    Ok(options.into_iter().map(Into::into).collect())
}
