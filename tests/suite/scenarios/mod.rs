//! Tests with several steps or processes, grouped by topic. Their input programs are in `programs/`.

/// Registers a topic's tests. Each runs once per compiler, unless the topic is in `SINGLE_RUN_TOPICS`.
macro_rules! scenarios {
    ($($test:ident),* $(,)?) => {
        pub const SCENARIOS: &[super::Scenario] = &[$((stringify!($test), $test)),*];
    };
}

mod address_space;
mod annotate;
mod arguments;
mod assemblers;
mod assembly_input;
mod build_modes;
mod build_systems;
mod build_tools;
mod cargo;
mod ccache;
mod clocks;
mod commands;
mod compiler_aliases;
mod compilers;
mod credentials;
mod diff;
mod errors;
mod events;
mod existing_files;
mod exports;
mod function_filters;
mod gathering;
mod hosts;
mod instruction_kinds;
mod ir;
mod library_layouts;
mod link_modes;
mod linkers;
mod lto;
mod manual_pages;
mod merge;
mod mpi;
mod plugins;
mod precise;
mod processes;
mod profile_output;
mod regression_thresholds;
mod rust;
mod rust_ir;
mod sampling;
mod saved_profiles;
mod signals;
mod source_paths;
mod stacks;
mod terminal;
mod threads;
mod tutorial;
mod view;

use crate::create_trial;
use crate::sandbox::{Sandbox, TIMEOUT};
use anyhow::{Context, Result, ensure};
use instrcc_bench::process::{self, Outcome};
use instrcc_bench::toolchain::Compiler;
use libtest_mimic::Trial;
use serde_json::Value;
use std::io::Read;
use std::process::{Child, Command, Stdio};

type Scenario = (&'static str, fn(&Sandbox) -> Result<()>);

const TOPICS: &[(&str, &[Scenario])] = &[
    ("annotate", annotate::SCENARIOS),
    ("arguments", arguments::SCENARIOS),
    ("assembly_input", assembly_input::SCENARIOS),
    ("build_modes", build_modes::SCENARIOS),
    ("build_systems", build_systems::SCENARIOS),
    ("ccache", ccache::SCENARIOS),
    ("clocks", clocks::SCENARIOS),
    ("commands", commands::SCENARIOS),
    ("compiler_aliases", compiler_aliases::SCENARIOS),
    ("diff", diff::SCENARIOS),
    ("errors", errors::SCENARIOS),
    ("function_filters", function_filters::SCENARIOS),
    ("link_modes", link_modes::SCENARIOS),
    ("linkers", linkers::SCENARIOS),
    ("plugins", plugins::SCENARIOS),
    ("processes", processes::SCENARIOS),
    ("credentials", credentials::SCENARIOS),
    ("existing_files", existing_files::SCENARIOS),
    ("profile_output", profile_output::SCENARIOS),
    ("regression_thresholds", regression_thresholds::SCENARIOS),
    ("signals", signals::SCENARIOS),
    ("source_paths", source_paths::SCENARIOS),
    ("stacks", stacks::SCENARIOS),
    ("threads", threads::SCENARIOS),
];

/// Topics whose tests select their own compilers or need none, and therefore run once.
const SINGLE_RUN_TOPICS: &[(&str, &[Scenario])] = &[
    ("address_space", address_space::SCENARIOS),
    ("assemblers", assemblers::SCENARIOS),
    ("build_tools", build_tools::SCENARIOS),
    ("cargo", cargo::SCENARIOS),
    ("compilers", compilers::SCENARIOS),
    ("events", events::SCENARIOS),
    ("exports", exports::SCENARIOS),
    ("gathering", gathering::SCENARIOS),
    ("hosts", hosts::SCENARIOS),
    ("ir", ir::SCENARIOS),
    ("library_layouts", library_layouts::SCENARIOS),
    ("lto", lto::SCENARIOS),
    ("manual_pages", manual_pages::SCENARIOS),
    ("merge", merge::SCENARIOS),
    ("mpi", mpi::SCENARIOS),
    ("precise", precise::SCENARIOS),
    ("rust", rust::SCENARIOS),
    ("rust_ir", rust_ir::SCENARIOS),
    ("sampling", sampling::SCENARIOS),
    ("saved_profiles", saved_profiles::SCENARIOS),
    ("instruction_kinds", instruction_kinds::SCENARIOS),
    ("terminal", terminal::SCENARIOS),
    ("tutorial", tutorial::SCENARIOS),
    ("view", view::SCENARIOS),
];

const BAD_INPUT_STATUS: i32 = 2;
/// The shell's exit status for a command that is not found.
const NOT_FOUND_STATUS: i32 = 127;

/// Compiler arguments for a program whose usage is `PROGRAM ITERATIONS [EXIT_STATUS]`. The loop is in `work`.
const WORK_PROGRAM: &str = "-O2 caller.c work.c";

pub fn create_trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    for (topic, scenarios) in TOPICS {
        for &(name, test) in *scenarios {
            for compiler in Compiler::ALL {
                let name = format!("{topic}::{name}::{}", compiler.get_name());
                trials.push(create_trial(name, move || Sandbox::run_test(compiler, test)));
            }
        }
    }
    for (topic, scenarios) in SINGLE_RUN_TOPICS {
        for &(name, test) in *scenarios {
            trials.push(create_trial(format!("{topic}::{name}"), move || Sandbox::run_test(Compiler::Gcc, test)));
        }
    }
    trials
}

fn read_json_report(sandbox: &Sandbox, options: &str) -> Result<Value> {
    sandbox.run_json(&format!("report {options}"))
}

fn get_rows<'a>(report: &'a Value, table: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    report[table].as_array().into_iter().flatten()
}

/// Returns the numeric `field` of the first row of `table` that has this `symbol`.
fn get_number(report: &Value, table: &str, symbol: &str, field: &str) -> Result<f64> {
    let row = get_rows(report, table).find(|row| row["symbol"] == symbol);
    row.and_then(|row| row[field].as_f64())
        .with_context(|| format!("table {table} has no numeric {field} for {symbol}"))
}

/// Fails unless `profile` is exact and the loop in `work` has this many `iterations`.
fn ensure_work_iterations(sandbox: &Sandbox, profile: &str, iterations: u64) -> Result<()> {
    let actual = sandbox.read_exact_report(profile)?.sum_iterations("work");
    ensure!(actual == Some(iterations), "{profile} has {actual:?} iterations, expected {iterations}");
    Ok(())
}

/// Runs `program`, built from `caller.c` and a definition of `work`. It must print the expected sum and write a new,
/// exact profile.
fn ensure_profiled(sandbox: &Sandbox, program: &str) -> Result<()> {
    let stdout = sandbox.run_script_checked(&format!("rm -f prof.out; {program} 1000"))?;
    ensure!(stdout == "499500\n", "{program} printed {stdout:?}, expected 499500");
    ensure_work_iterations(sandbox, "prof.out", 1000)
}

/// Fails unless `command_line` exits with `status`, prints only one stderr line, which contains all of
/// `expected_texts`, and creates no file.
fn ensure_rejected(sandbox: &Sandbox, command_line: &str, status: i32, expected_texts: &[&str]) -> Result<()> {
    let files = sandbox.list_files("")?;
    let outcome = sandbox.run_command(command_line)?;
    ensure!(
        outcome.status.code() == Some(status)
            && outcome.stdout.is_empty()
            && outcome.stderr.lines().count() == 1
            && expected_texts.iter().all(|text| outcome.stderr.contains(text)),
        "`{command_line}`: expected status {status} and one stderr line with {expected_texts:?}, got {outcome:?}"
    );
    ensure!(
        sandbox.list_files("")? == files,
        "`{command_line}` changed the files from {files:?} to {:?}",
        sandbox.list_files("")?
    );
    Ok(())
}

/// Runs `command_line` on a pseudoterminal that is `columns` wide, and returns all its output.
fn run_on_terminal(sandbox: &Sandbox, columns: usize, command_line: &str) -> Result<String> {
    let command_line = shlex::try_quote(&format!("stty cols {columns} rows 50; {command_line}"))?.into_owned();
    let environment = "unset CI NO_COLOR CLICOLOR CLICOLOR_FORCE DISPLAY WAYLAND_DISPLAY; TERM=xterm SHELL=/bin/sh";
    Ok(sandbox
        .run_script_checked(&format!("{environment} script --quiet --return --command {command_line} /dev/null"))?
        .replace("\r\n", "\n"))
}

/// Spawns `command` with a piped stdin, and waits until it has printed `started`.
fn spawn_and_wait_for_start(command: &mut Command) -> Result<Child> {
    let mut child = process::spawn_piped_child(command.stdin(Stdio::piped()))?;
    let mut buffer = *b"started\n";
    let stdout = child.stdout.as_mut().context("the child's stdout is not piped")?;
    stdout.read_exact(&mut buffer).context("the child closed stdout before it printed `started`")?;
    Ok(child)
}

/// Closes the stdin of `child`, and waits for it to exit.
fn wait_for_exit(child: Child) -> Result<Outcome> {
    process::wait_with_timeout(child, TIMEOUT)?.with_context(|| format!("the child did not exit within {TIMEOUT:?}"))
}
