//! The assembler hook: instrcc, started by the compiler as `as`.

use super::arguments::Language;
use super::assembler::{Assembler, Input};
use super::invocation::Invocation;
use super::toolchain::{Config, Family};
use super::{llvm, rust};
use crate::process::to_exit_code;
use anyhow::{Context, Result};
use instrcc_planner::job::is_bitcode;
use instrcc_profile::source::decode_path;
use std::ffi::OsString;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// The assembler's options whose value is the next argument.
const OPTIONS_WITH_VALUE: [&str; 10] =
    ["-o", "-I", "--defsym", "-defsym", "--debug-prefix-map", "-debug-prefix-map", "--MD", "-MD", "-mabi", "-march"];

pub fn run_assembler_hook(hook: &Path, arguments: &[OsString]) -> Result<ExitCode> {
    let config = Config::read(hook.parent().unwrap_or(hook))?;
    let invocation = Invocation::from_environment();
    let (mut options, mut paths) = (Vec::new(), Vec::new());
    let mut rest = arguments.iter().cloned();
    while let Some(argument) = rest.next() {
        if OPTIONS_WITH_VALUE.iter().any(|option| argument == *option) {
            options.push([argument].into_iter().chain(rest.next()).collect());
        } else if argument.len() > 1 && argument.as_encoded_bytes().starts_with(b"-") {
            options.push(vec![argument]);
        } else if argument != "-" {
            paths.push(PathBuf::from(argument));
        }
    }
    // The assembler names only the files that it opens itself, so a run of its own writes the dependencies.
    let lists_dependencies = options
        .extract_if(.., |option: &mut Vec<OsString>| !paths.is_empty() && (option[0] == "--MD" || option[0] == "-MD"))
        .count()
        > 0;
    let assembler = Assembler { config: &config, invocation: &invocation, options };
    if arguments.iter().any(|argument| argument == "--version" || argument == "--help") {
        return Ok(to_exit_code(assembler.run_real_assembler(arguments)?));
    }

    let mut input = Input { path: paths.first().cloned(), bytes: Vec::new() };
    for path in &paths {
        input.bytes.extend(std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?);
    }
    if paths.is_empty() {
        std::io::stdin().read_to_end(&mut input.bytes)?;
    }
    let is_file_of_ir = input.path.as_ref().is_some_and(|path| Language::from_path(path) == Language::Ir);
    if is_file_of_ir || is_bitcode(&input.bytes) {
        let name = input.path.as_ref().map_or("standard input".into(), |path| path.to_string_lossy());
        let job = if is_file_of_ir { llvm::create_file_job } else { llvm::create_job }(&config, &invocation, &name)?;
        let object = llvm::run_job(&job, &input.bytes);
        let object = if is_file_of_ir { object.context(name.into_owned()) } else { object }?;
        let output = assembler.get_output_path()?;
        std::fs::write(output, object).with_context(|| format!("cannot write {}", output.display()))?;
        return Ok(ExitCode::SUCCESS);
    }
    if lists_dependencies {
        let status = assembler.run_real_assembler(arguments)?;
        if !status.success() {
            return Ok(to_exit_code(status));
        }
    }
    // The preprocessor's output is in a temporary file, and starts with the name of the source.
    input.path = instrcc_rewriter::parse_line_marker(&input.bytes).map(|name| decode_path(&name)).or(input.path);
    if config.processor.is_x86() {
        instrcc_rewriter::trim_comments(&mut input.bytes);
    }
    if config.family != Family::Gcc {
        instrcc_rewriter::remove_partial_checksums(&mut input.bytes);
    }
    // Probes are in AT&T syntax, and the rewriter learns of any other from the text.
    let has_option = |option: &str| arguments.iter().any(|argument| argument == option);
    if has_option("-msyntax=intel") && !has_option("-mnaked-reg") {
        input.bytes.splice(..0, *b".intel_syntax;");
    } else if has_option("-msyntax=intel")
        || (config.family != Family::Gcc && invocation.has_assembly && invocation.flags.contains("-masm=intel"))
    {
        input.bytes.splice(..0, *b".intel_syntax noprefix;");
    }
    let (_, output) = assembler.instrument_and_assemble(&input)?;
    std::io::stdout().write_all(&output.stdout)?;
    std::io::stderr().write_all(&output.stderr)?;
    if output.status.success() && rust::is_fat_object_requested() {
        rust::convert_to_fat_object(&assembler, input)?;
    }
    Ok(to_exit_code(output.status))
}
