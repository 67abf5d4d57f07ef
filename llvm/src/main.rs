//! Reads LLVM IR, and writes instrumented assembly or an object file. `instrcc` runs it with a [`Job`].
//!
//! | Module | Purpose |
//! |---|---|
//! | `target`, `sections` | code generation, section assignment and assembling |
//! | `passes` | optimization pipelines before and after instrumentation |
//! | `instruction_info` | classification of instructions |
//! | `cfg` | a function's control-flow graph |
//! | `branch_probability` | static branch prediction |
//! | `induction` | induction variables that replace loop counters |
//! | `ir_text`, `metadata` | the static function metadata in the profile |
//! | `backend` | the probe costs and block exits from which the planner selects probes |
//! | `synthetic_lines` | the map from machine code to IR instructions |
//! | `probe_insertion`, `probe_codegen` | the IR of the probes |
//! | `instrument` | runs these phases, and emits the records for the runtime |
//! | `ffi` | all unsafe code |
//!
//! Loop analysis, the plan and the record layout are in [`instrcc_planner`].

mod backend;
mod branch_probability;
mod cfg;
mod ffi;
mod induction;
mod instruction_info;
mod instrument;
mod ir_text;
mod metadata;
mod passes;
mod probe_codegen;
mod probe_insertion;
mod sections;
mod synthetic_lines;
mod target;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use inkwell::context::Context;
use inkwell::memory_buffer::MemoryBuffer;
use inkwell::module::Module;
use instrcc_planner::job::{self, Job};
use std::io::{Read, Write};
use target::TargetBackend;

const BAD_INPUT_STATUS: i32 = 2;

fn main() {
    if let Err(error) = run_job() {
        exit_with_error(&format!("{error:#}"));
    }
}

fn exit_with_error(message: &str) -> ! {
    eprintln!("{}", message.trim_end());
    std::process::exit(BAD_INPUT_STATUS)
}

fn run_job() -> Result<()> {
    let (llvm_version, ..) = inkwell::support::get_llvm_version();
    let arguments: Vec<String> =
        std::env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned()).collect();
    let job: Job = match &arguments[..] {
        [option] if option == "--version" => {
            println!("{} {} (LLVM {llvm_version})", job::PROGRAM, job::VERSION);
            return Ok(());
        }
        [version, job] => serde_json::from_str(job).ok().filter(|_| version == job::VERSION).with_context(|| {
            let command = job::format_install_command(llvm_version);
            format!(
                "{} {} is from a different revision than instrcc {version}; reinstall it from instrcc's source: {command}",
                job::PROGRAM,
                job::VERSION
            )
        })?,
        _ => bail!(
            "expected --version, or a version and a job; instrcc runs this program for --level=ir and --level=source"
        ),
    };
    if let Some(producer_version) = job.producer_version.filter(|&major| major > llvm_version) {
        let command = job::format_install_command(producer_version);
        bail!(
            "the IR is from LLVM {producer_version}, but {} has LLVM {llvm_version}; reinstall it from instrcc's source: {command}",
            job::PROGRAM
        );
    }
    let mut input = Vec::new();
    std::io::stdin().read_to_end(&mut input)?;

    let context = Context::create();
    ffi::install_diagnostic_handler(&context);
    let module = parse_module(&context, input, llvm_version)?;
    job.source.iter().for_each(|source| module.set_source_file_name(source));
    passes::disable_linker_relaxation(&context, &module);
    let backend = TargetBackend::new(&module, &job)?;
    let assembly = match &job.probes {
        Some(options) => instrument::instrument_module(&context, &module, &backend, &job, options)?,
        None => backend.emit_assembly(&module)?,
    };
    let output =
        if job.emits_object { backend.assemble_text(&context, &module, &assembly)? } else { assembly.into_bytes() };
    std::io::stdout().write_all(&output)?;
    std::io::stdout().flush()?;
    // Skips the destructors: freeing a large module takes as long as parsing it.
    std::process::exit(0)
}

fn parse_module(context: &Context, input: Vec<u8>, llvm_version: u32) -> Result<Module<'_>> {
    ensure!(
        !input.starts_with(b"\xff\xfe") && !input.starts_with(b"\xfe\xff"),
        "the IR is in UTF-16; save it as UTF-8"
    );
    let bytes = input.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&input);
    let module = context.create_module_from_ir(MemoryBuffer::create_from_memory_range_copy(bytes, "input"));
    let module = module.map_err(|error| {
        let error = error.to_string_lossy();
        let declared_version = error.split_once("Producer: 'LLVM").and_then(|(_, rest)| rest.split('.').next()?.parse().ok());
        let producer_version = declared_version.filter(|&major| major > llvm_version).unwrap_or(job::DEFAULT_LLVM_VERSION.max(llvm_version + 1));
        let cause = error.lines().next().unwrap_or_default();
        let command = job::format_install_command(producer_version);
        anyhow!("LLVM {llvm_version} cannot read the IR ({cause}); if it is from LLVM {producer_version}, reinstall {} from instrcc's source: {command}", job::PROGRAM)
    })?;
    module.verify().map_err(|error| anyhow!("the IR is not valid: {}", error.to_string_lossy()))?;
    Ok(module)
}
