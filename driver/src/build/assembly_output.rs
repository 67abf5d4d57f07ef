//! `-S`: the compiler never calls the assembler, so its output is instrumented afterwards.

use super::arguments::{Arguments, Language};
use super::assembler::{Assembler, Input};
use super::invocation::Invocation;
use super::llvm;
use super::toolchain::Toolchain;
use crate::output::print_output;
use crate::process::{capture_output, create_temporary_directory};
use anyhow::{Context, Result};
use instrcc_planner::job::{Job, is_bitcode};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

pub fn compile_to_assembly(compiler: &mut Command, arguments: &Arguments, toolchain: &Toolchain) -> Result<ExitStatus> {
    let compiled = capture_output(compiler.stdin(Stdio::inherit()).stderr(Stdio::inherit()))?;
    let directory = create_temporary_directory()?;
    let options = vec![vec!["--64".into()], vec!["-o".into(), directory.path().join("unused.o").into()]];
    let (config, invocation) = (&toolchain.config, &Invocation::from_arguments(arguments));
    let assembler = Assembler { config, invocation, options };
    let instrument_text = |bytes: Vec<u8>| match is_bitcode(&bytes) {
        true => llvm::run_job(
            &Job { emits_object: false, ..llvm::create_job(config, invocation, "standard input")? },
            &bytes,
        ),
        false => assembler.instrument_and_assemble(&Input { path: None, bytes }).map(|(text, _)| text),
    };

    let goes_to_stdout =
        arguments.output.as_ref().is_some_and(|path| ["-", "/dev/stdout"].iter().any(|name| path == Path::new(name)));
    let printed =
        if goes_to_stdout && compiled.status.success() { instrument_text(compiled.stdout)? } else { compiled.stdout };
    let _ = print_output(|writer| writer.write_all(&printed))?;
    if goes_to_stdout || !compiled.status.success() {
        return Ok(compiled.status);
    }
    let sources = arguments
        .inputs
        .iter()
        .filter(|(_, language)| matches!(language, Language::C | Language::Cpp | Language::Fortran | Language::Ir));
    let get_default_output =
        |(source, _): &(PathBuf, Language)| Path::new(source.file_name().unwrap_or_default()).with_extension("s");
    for path in sources
        .map(|source| arguments.output.clone().unwrap_or_else(|| get_default_output(source)))
        .filter(|path| path.is_file())
    {
        let bytes = std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        std::fs::write(&path, instrument_text(bytes)?).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(compiled.status)
}
