//! Checks the counts of the IR levels, which a machine-code simulator cannot observe.
//!
//! Every count must equal that of a build with a counter in each block. Both builds use the same control flow graph, so
//! at `--level=ir` each function's call count is also compared with that of `--level=asm`.

use super::ComparisonSummary;
use crate::cache::BuildConfig;
use crate::process::run_checked;
use crate::report::{Report, ensure_no_differences};
use crate::toolchain::{Compiler, Probes};
use crate::workload::Workload;
use anyhow::{Context, Result, ensure};
use instrcc_profile::model::code::Level;
use std::process::Command;

/// Checks `workload` at `level`, which is `Ir` or `Source`.
pub fn check_workload(workload: &Workload, compiler: Compiler, level: Level, scale: u32) -> Result<ComparisonSummary> {
    let temporary_directory = tempfile::tempdir()?;
    let build_and_run = |probes, level| {
        let program = BuildConfig { instrumentation_level: level, ..BuildConfig::new(compiler, probes) }
            .build_workload(workload)?
            .program;
        run_checked(Command::new(program).arg(scale.to_string()).current_dir(&temporary_directory))
    };
    let expected_stdout = build_and_run(Probes::None, Level::Asm)?;
    let record_profile = |probes, level| {
        let stdout = build_and_run(probes, level)?;
        ensure!(stdout == expected_stdout, "stdout is {stdout:?}, expected {expected_stdout:?}");
        let report = Report::from_profile(&temporary_directory.path().join("prof.out"))?;
        report.ensure_complete().map(|()| report)
    };
    let reference = record_profile(Probes::EveryBlock, level)?;
    for probes in [Probes::TimeOff, Probes::TimeAuto] {
        record_profile(probes, level)?.ensure_same_counts_as(&reference).context(probes.get_name())?;
    }
    if level == Level::Ir {
        let assembly_report = record_profile(Probes::TimeOff, Level::Asm)?;
        let symbols = reference.functions.iter().chain(&assembly_report.functions).map(|row| &row.symbol);
        let differing = symbols.filter(|symbol| reference.sum_calls(symbol) != assembly_report.sum_calls(symbol));
        let format_difference = |symbol: &String| {
            format!(
                "{symbol}: {:?} calls at the IR level, {:?} at the assembly level",
                reference.sum_calls(symbol),
                assembly_report.sum_calls(symbol)
            )
        };
        ensure_no_differences(&Vec::from_iter(differing.map(format_difference)))?;
    }
    let executions = reference.instructions.iter().filter_map(|row| row.count).sum();
    Ok(ComparisonSummary {
        functions: reference.functions.len(),
        instructions: reference.instructions.len(),
        executions,
    })
}
