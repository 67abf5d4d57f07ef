//! The `instrcc` command. Under the name `as` it is also the hook that compilers call.

mod annotate;
mod build;
mod compiler_aliases;
mod diff;
mod export;
mod manuals;
mod merge;
mod output;
mod process;
mod progress;
mod report;
mod run;
mod terminal;
mod view;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

/// Reading a profile is mostly small allocations, made on one thread and freed on another.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A loop-level profiler: exact counts and cycles for every label, loop and line.
#[derive(Parser)]
#[command(
    name = "instrcc",
    version,
    arg_required_else_help = true,
    args_override_self = true,
    override_usage = "instrcc [OPTIONS] COMPILER [ARGS]...\n       instrcc COMMAND [ARGS]...",
    after_help = "Examples:\n  instrcc gcc -O2 foo.c && ./a.out && cat prof.out\n  make CC=\"instrcc gcc\"\n  instrcc run foo.c\n  instrcc cargo run --release"
)]
struct Cli {
    #[command(flatten)]
    settings: build::Settings,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a program, or build and run a source file, and print the report
    Run(run::RunArgs),
    /// Show a profile by loop, label, line, function or instruction
    Report(report::ReportArgs),
    /// Show a loop, function or file as source and assembly, against a pipeline model
    Annotate(annotate::AnnotateArgs),
    /// Write a profile as one HTML page, and open it
    View(view::ViewArgs),
    /// Compare two profiles, by default the last two
    Diff(diff::DiffArgs),
    /// Write a profile for KCachegrind, pprof or a flame graph tool
    Export(export::ExportArgs),
    /// Add up runs, processes and MPI ranks of one build, and join counts with probe-free times
    Merge(merge::MergeArgs),
    /// Make one-word compilers, such as instrcc-gcc, in a directory
    Links(compiler_aliases::LinksArgs),
    /// Print a shell's completion script
    Completions(manuals::CompletionsArgs),
    /// Print the manual page
    Man(manuals::ManArgs),
    #[command(external_subcommand)]
    Compiler(Vec<OsString>),
}

fn main() -> ExitCode {
    dispatch_command().unwrap_or_else(|error| process::report_error(&error))
}

fn dispatch_command() -> Result<ExitCode> {
    let mut arguments: Vec<OsString> = std::env::args_os().collect();
    if let Some(hook) = arguments.first().map(Path::new).filter(|program| program.ends_with(build::HOOK_NAME)) {
        return build::run_assembler_hook(hook, &arguments[1..]);
    }
    if let Some(linked) = build::run_linker_wrapper(arguments.get(1..).unwrap_or_default()) {
        return linked.map(process::to_exit_code);
    }
    if let Some(compiler) =
        arguments.first().and_then(|program| compiler_aliases::find_aliased_compiler(program.as_ref()))
    {
        arguments.splice(..1, [compiler_aliases::OWN_NAME.into(), compiler]);
    }
    let cli = parse_command_line(&move_run_options(&arguments).unwrap_or(arguments));
    match cli.command {
        Command::Run(arguments) => arguments.run_program(&cli.settings),
        Command::Report(arguments) => arguments.run_report(),
        Command::Annotate(arguments) => arguments.run_annotate(),
        Command::View(arguments) => arguments.run_view(),
        Command::Diff(arguments) => arguments.run_diff(),
        Command::Export(arguments) => arguments.run_export(),
        Command::Merge(arguments) => arguments.run_merge(),
        Command::Links(arguments) => arguments.run_links(),
        Command::Completions(arguments) => arguments.run_completions(Cli::command()),
        Command::Man(arguments) => arguments.run_man(Cli::command()),
        Command::Compiler(command) => build::run_compiler(&cli.settings, &command).map(process::to_exit_code),
    }
}

/// Rewrites `instrcc --precise cargo run` as `instrcc cargo --precise run`. `None` if the command is not Cargo.
fn move_run_options(arguments: &[OsString]) -> Option<Vec<OsString>> {
    let cargo_index = arguments.iter().position(|argument| Path::new(argument).ends_with("cargo"))?;
    let (mut leading, mut options, mut index) = (arguments[..=cargo_index].to_vec(), Vec::new(), 1);
    while index < leading.len() {
        match run::RunArgs::count_option_arguments(&leading[index]) {
            Some(count) => options.extend(leading.drain(index..index + count)),
            None => index += 1,
        }
    }
    let Command::Compiler(command_line) = Cli::try_parse_from(&leading).ok()?.command else { return None };
    (command_line == arguments[cargo_index..=cargo_index])
        .then(|| [&leading, &options, &arguments[cargo_index + 1..]].concat())
}

/// A launcher in front of `CC="instrcc gcc"` names instrcc twice. That counts as once, with the options of both.
fn parse_command_line(arguments: &[OsString]) -> Cli {
    let outer = Cli::parse_from(arguments);
    let Command::Compiler(command_line) = &outer.command else { return outer };
    let (caches, compiler) = command_line.split_at(build::find_compiler_index(command_line));
    if !Path::new(&compiler[0]).ends_with(compiler_aliases::OWN_NAME) {
        return outer;
    }
    let mut merged = parse_command_line(&[&arguments[..arguments.len() - command_line.len()], &compiler[1..]].concat());
    if let Command::Compiler(command_line) = &mut merged.command {
        command_line.splice(..0, caches.iter().cloned());
    }
    merged
}
