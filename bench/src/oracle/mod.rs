//! Compares the count of every instruction with callgrind's count in the plain build.
//!
//! The two builds have different addresses, so instructions are paired by their order within a function. The plain
//! build has no debug information, because valgrind 3.19 cannot read clang's DWARF 5.

mod callgrind;
mod disassembly;
pub mod ir;

use crate::cache::{BuildConfig, BuildOutput};
use crate::process::run_checked;
use crate::report::{self, Report};
use crate::toolchain::{Compiler, Probes};
use crate::workload::Workload;
use anyhow::{Context, Result, bail, ensure};
use disassembly::Disassembly;
use iced_x86::{Instruction, Mnemonic};
use std::collections::{BTreeMap, HashSet};
use std::process::Command;

/// The numbers of functions, static instructions and dynamic executions that were compared and are equal.
#[derive(Debug, Default)]
pub struct ComparisonSummary {
    pub functions: usize,
    pub instructions: usize,
    pub executions: u64,
}

/// Checks `workload` with instrcc's default settings.
pub fn check_workload(workload: &Workload, compiler: Compiler, scale: u32) -> Result<ComparisonSummary> {
    let plain = BuildConfig::new(compiler, Probes::None).build_workload(workload)?;
    let instrumented = BuildConfig::new(compiler, Probes::TimeAuto).build_workload(workload)?;
    let arguments = [scale.to_string()];
    let temporary_directory = tempfile::tempdir()?;
    let mut command = Command::new(&instrumented.program);
    let stdout = run_checked(command.args(&arguments).current_dir(&temporary_directory))?;
    let report = Report::from_profile(&temporary_directory.path().join("prof.out"))?;
    report.ensure_complete()?;

    let summary = compare_with_callgrind(&report, &stdout, &plain, &arguments)?;
    if workload.name == "bzip2" {
        check_decompression_loop(&report, &stdout)?;
    }
    Ok(summary)
}

/// Runs `plain` under callgrind, and compares the result with the `report` and `stdout` of an instrumented run.
pub fn compare_with_callgrind(
    report: &Report,
    stdout: &str,
    plain: &BuildOutput,
    arguments: &[String],
) -> Result<ComparisonSummary> {
    let (plain_stdout, counts) = callgrind::count_instructions(&plain.program, arguments)?;
    ensure!(stdout == plain_stdout, "stdout is {stdout:?}, expected {plain_stdout:?}");
    let disassembly = Disassembly::from_executable(&plain.program)?;

    let mut functions = BTreeMap::<_, Vec<_>>::new();
    for row in &report.instructions {
        let function = (row.symbol.as_str(), row.source.as_str());
        functions.entry(function).or_default().push(row);
    }

    let mut summary = ComparisonSummary::default();
    let mut differences = Vec::new();
    let mut covered_addresses = HashSet::new();
    for ((symbol, source), mut rows) in functions {
        let Some(instructions) = disassembly.find_function(symbol, source) else {
            differences.push(format!("{symbol} of {source} is not in the plain build"));
            continue;
        };
        covered_addresses.extend(instructions.iter().map(Instruction::ip));
        rows.sort_by_key(|row| row.ordinal);
        if let Err(difference) = compare_function(&rows, &instructions, &counts, &mut summary) {
            differences.push(format!("{symbol} of {source}: {difference}"));
        }
    }

    let defined_symbols = disassembly::list_defined_functions(&plain.objects)?;
    for (symbol, range) in disassembly.iter().filter(|(symbol, _)| defined_symbols.contains(*symbol)) {
        let mut addresses = range.instructions.iter().map(Instruction::ip);
        if addresses.any(|address| counts.contains_key(&address) && !covered_addresses.contains(&address)) {
            differences.push(format!("{symbol} ran, and is not in the profile"));
        }
    }
    report::ensure_no_differences(&differences)?;
    Ok(summary)
}

/// In machine code, alignment padding is indistinguishable from a `nop` that the compiler emitted. Both are skipped,
/// and a row's ordinal may be less than the instruction's index by up to the number of skipped `nop`s.
fn compare_function(
    rows: &[&report::Instruction],
    instructions: &[Instruction],
    counts: &callgrind::Counts,
    summary: &mut ComparisonSummary,
) -> Result<()> {
    let mut rows = rows.iter().filter(|row| !row.text.starts_with("nop"));
    let mut nop_count = 0;
    for (index, instruction) in instructions.iter().enumerate() {
        let (address, mnemonic) = (instruction.ip(), instruction.mnemonic());
        if mnemonic == Mnemonic::Nop {
            nop_count += 1;
            continue;
        }
        let Some(&count) = counts.get(&address) else {
            continue;
        };
        let format_expected = || format!("{mnemonic:?} at {address:#x} ran {count} times");
        let Some(row) = rows.next() else {
            bail!("{}, and has no row", format_expected());
        };
        // Callgrind counts each iteration of a `rep` instruction.
        let has_rep_prefix =
            instruction.is_string_instruction() && (instruction.has_rep_prefix() || instruction.has_repne_prefix());
        let is_ordinal_in_range = (index - nop_count..=index).contains(&row.ordinal);
        ensure!(
            is_ordinal_in_range && (has_rep_prefix || row.count == Some(count)),
            "{}, but the next row is {row:?}",
            format_expected()
        );
        if !has_rep_prefix {
            summary.instructions += 1;
            summary.executions += count;
        }
    }
    if let Some(row) = rows.next() {
        bail!("{row:?} has no count in callgrind's output");
    }
    summary.functions += 1;
    Ok(())
}

/// With gcc, bzip2's output loop is irreducible, and its header runs far less often than its hot cycle. The loop must
/// still report about one iteration per output byte.
fn check_decompression_loop(report: &Report, stdout: &str) -> Result<()> {
    let bytes = stdout.strip_prefix("decompressed ");
    let bytes = bytes.and_then(|rest| rest.split(' ').next());
    let bytes: f64 = bytes.context("expected `decompressed BYTES` in bzip2's stdout")?.parse()?;
    let hottest = (report.get_loops("BZ2_bzDecompress"))
        .max_by_key(|row| row.iterations)
        .context("BZ2_bzDecompress has no loop")?;
    let per_byte = hottest.iterations.unwrap_or(0) as f64 / bytes;
    ensure!(
        (0.85..=1.15).contains(&per_byte),
        "{per_byte:.3} iterations per output byte, expected 0.85 to 1.15: {hottest:?}"
    );
    Ok(())
}
