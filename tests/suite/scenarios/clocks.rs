//! Loops get cycles in runs of any length, and the cycles are those that were spent.
//!
//! The programs work for a set amount of CPU time, so nothing here depends on the machine's speed.

use super::WORK_PROGRAM;
use crate::sandbox::Sandbox;
use anyhow::{Context, Result, ensure};
use instrcc_bench::toolchain::Probes;
use instrcc_profile::model::Sampler;
use serde_json::Value;
use std::ops::Range;

scenarios![
    times_loop_in_short_run,
    times_short_run_without_perf_events,
    times_labels_in_short_run,
    times_threads_in_long_run,
    times_long_run_without_perf_events,
    subtracts_label_probes,
    counts_without_times,
    excludes_sleep,
    keeps_time_of_preempted_entries,
    matches_report_where_clocks_conflict,
    matches_report_in_every_time_mode,
    times_slow_label,
];

/// About 100 microseconds of work.
const SHORT_RUN: &str = "./app 50000";
const TOO_SHORT: &str = "too short";

/// The CPU time of a function's loop, in milliseconds.
fn get_loop_milliseconds(s: &Sandbox, symbol: &str) -> Result<f64> {
    let report = s.read_exact_report("prof.out")?;
    let row = report.get_loops(symbol).next().context("no such loop")?;
    let core_hz = s.read_profile("prof.out")?.processes[0].core_hz;
    Ok(row.total_cycles.with_context(|| format!("the loop in {symbol} has no total time"))? * 1e3 / core_hz as f64)
}

fn ensure_loop_time(s: &Sandbox, symbol: &str, milliseconds: Range<f64>) -> Result<()> {
    let actual = get_loop_milliseconds(s, symbol)?;
    ensure!(milliseconds.contains(&actual), "{symbol} took {actual} ms, expected {milliseconds:?}");
    Ok(())
}

fn has_timed_label(s: &Sandbox, symbol: &str) -> Result<bool> {
    let labels = s.read_report("prof.out")?.labels;
    Ok((labels.iter()).any(|row| row.symbol == symbol && row.cycles > Some(0.0)))
}

fn build_perf_denying_launcher(s: &Sandbox) -> Result<&'static str> {
    s.build_with_probes(Probes::None, "deny_perf.c -o deny_perf")?;
    Ok("./deny_perf")
}

fn times_loop_in_short_run(s: &Sandbox) -> Result<()> {
    check_short_run(s, "")
}

fn times_short_run_without_perf_events(s: &Sandbox) -> Result<()> {
    check_short_run(s, build_perf_denying_launcher(s)?)
}

fn check_short_run(s: &Sandbox, launcher: &str) -> Result<()> {
    s.build_both_programs(WORK_PROGRAM)?;
    s.run_both_programs(&format!("{launcher} {SHORT_RUN}"))?.into_stdout()?;
    assert!(get_loop_milliseconds(s, "work")? > 0.0);
    for text in [s.read_file("prof.out")?, s.run_checked("instrcc report")?] {
        let is_advice = |line: &str| line.contains(TOO_SHORT) && line.contains("--time=labels");
        assert!(text.lines().any(is_advice), "{text}");
    }
    Ok(())
}

fn times_labels_in_short_run(s: &Sandbox) -> Result<()> {
    s.build_with_probes(Probes::TimeLabels, &format!("{WORK_PROGRAM} -o app"))?;
    s.run_checked(SHORT_RUN)?;
    let labels = s.read_report("prof.out")?.labels;
    assert!(!labels.is_empty() && labels.iter().all(|row| row.cycles.is_some()));
    assert!(s.read_profile("prof.out")?.processes[0].probe_cycles.0 > 0);
    assert!(!s.read_file("prof.out")?.contains(TOO_SHORT));
    Ok(())
}

fn times_threads_in_long_run(s: &Sandbox) -> Result<()> {
    check_long_run(s, "")
}

/// The timer ticks far less often than it is asked to, and the times must allow for that.
fn times_long_run_without_perf_events(s: &Sandbox) -> Result<()> {
    check_long_run(s, build_perf_denying_launcher(s)?)?;
    assert_eq!(s.read_profile("prof.out")?.processes[0].sampler, Sampler::Timer);
    Ok(())
}

/// Both threads share one core, so each is preempted for half the time, and neither is favoured.
fn check_long_run(s: &Sandbox, launcher: &str) -> Result<()> {
    s.build_instrumented_program("-O2 -pthread two_busy_threads.c -o app")?;
    // SAFETY: it has no preconditions.
    let core = unsafe { libc::sched_getcpu() };
    s.run_checked(&format!("taskset -c {core} {launcher} ./app"))?;
    for symbol in ["on_first", "on_second"] {
        ensure_loop_time(s, symbol, 200.0..400.0)?;
        assert!(has_timed_label(s, symbol)?, "{symbol}");
    }
    assert!(!s.read_file("prof.out")?.contains(TOO_SHORT));
    Ok(())
}

/// Nearly all of this run goes to the probes, and their cost must not be given to the loop.
fn subtracts_label_probes(s: &Sandbox) -> Result<()> {
    s.build_with_probes(Probes::TimeLabels, "-O2 sleeper.c -o app")?;
    s.run_checked("./app")?;
    ensure_loop_time(s, "awake", 0.0..80.0)?;
    // This loop calls, so it has only a self time.
    let report = super::read_json_report(s, "")?;
    let sleep_cycles = super::get_number(&report, "loops", "asleep", "cycles")?;
    let core_hz = s.read_profile("prof.out")?.processes[0].core_hz as f64;
    ensure!(sleep_cycles < 0.05 * core_hz, "asleep took {sleep_cycles} cycles at {core_hz} Hz");
    Ok(())
}

/// The probes are a small part of this run, so the loop has nearly all of its time.
fn times_slow_label(s: &Sandbox) -> Result<()> {
    s.build_with_probes(Probes::TimeLabels, "-O2 slow_label.c -o app")?;
    s.run_checked("./app")?;
    assert!(has_timed_label(s, "multiply")?);
    ensure_loop_time(s, "multiply", 60.0..140.0)
}

fn counts_without_times(s: &Sandbox) -> Result<()> {
    s.build_with_probes(Probes::TimeOff, &format!("{WORK_PROGRAM} -o app"))?;
    s.run_checked("./app 20000000")?;
    let report = s.read_exact_report("prof.out")?;
    assert_eq!(report.sum_iterations("work"), Some(20_000_000));
    assert!(report.loops.iter().all(|row| row.total_cycles.is_none()));
    assert!(report.labels.iter().all(|row| row.cycles.is_none()));
    assert!(report.functions.iter().all(|row| row.cycles.is_none()));
    Ok(())
}

fn excludes_sleep(s: &Sandbox) -> Result<()> {
    s.build_instrumented_program("-O2 sleeper.c -o app")?;
    s.run_checked("./app")?;
    ensure_loop_time(s, "awake", 60.0..140.0)?;
    ensure_loop_time(s, "asleep", 0.0..50.0)
}

/// Two threads share a core. No entry can be quicker than its chain of multiplications.
fn keeps_time_of_preempted_entries(s: &Sandbox) -> Result<()> {
    s.build_instrumented_program("-O2 -pthread long_entries.c -o app")?;
    // SAFETY: it has no preconditions.
    s.run_checked(&format!("taskset -c {} ./app", unsafe { libc::sched_getcpu() }))?;
    let report = super::read_json_report(s, "")?;
    let row = super::get_rows(&report, "loops").find(|row| row["symbol"] == "chain").context("no loop")?;
    let min_cycles = row["cycles_histogram"][0][2].as_f64().context("no histogram")?;
    ensure!(min_cycles > 3e6, "{row}");
    Ok(())
}

/// A loop's two clocks conflict where a sample falls in its one long entry.
fn matches_report_where_clocks_conflict(s: &Sandbox) -> Result<()> {
    s.build_instrumented_program("-O2 brief_loops.c -o app")?;
    s.run_checked("./app")?;
    assert_eq!(compare_tables_with_report(s)?, 30);
    Ok(())
}

fn matches_report_in_every_time_mode(s: &Sandbox) -> Result<()> {
    let runs = [(Probes::TimeAuto, 1), (Probes::TimeAuto, 5000), (Probes::TimeLabels, 10), (Probes::TimeOff, 1)];
    for (probes, round_count) in runs {
        s.build_with_probes(probes, "-O1 loop_nests.c -o app")?;
        s.run_checked(&format!("./app {round_count}"))?;
        let row_count = compare_tables_with_report(s).with_context(|| format!("{probes:?}, {round_count} rounds"))?;
        assert_eq!(row_count, 17);
    }
    Ok(())
}

/// Fails unless every cell of the tables in `prof.out` is the report's. Returns the number of loop rows.
fn compare_tables_with_report(s: &Sandbox) -> Result<usize> {
    let (report, text) = (super::read_json_report(s, "--all")?, s.read_file("prof.out")?);
    let read_table = |title: &str| {
        let lines = text.lines().skip_while(|line| !line.starts_with(title)).skip(1);
        Vec::from_iter(lines.take_while(|line| !line.is_empty() && !line.starts_with("and ")))
    };
    let loop_lines = read_table("LOOPS");
    for line in &loop_lines {
        let cells = Vec::from_iter(line.split_whitespace());
        let row = super::get_rows(&report, "loops").find(|row| row["id"] == cells[0]).context(line.to_string())?;
        compare_loop_row(&cells[1..], row, &report).with_context(|| format!("{line}\n{row}"))?;
    }
    let (mut function, mut label_count) = ("", 0);
    for line in read_table("LABELS") {
        if !line.starts_with(' ') {
            function = line;
            continue;
        }
        let cells = Vec::from_iter(line.split_whitespace());
        let is_match = |row: &&Value| row["function"] == function && row["label"] == cells[0];
        let row = super::get_rows(&report, "labels").find(is_match).context(line.to_owned())?;
        let fields = if report["cycles"].is_null() { &["count"][..] } else { &["count", "cycles"] };
        for (cell, field) in cells[1..].iter().zip(fields) {
            compare_cell(cell, row[field].as_f64(), 0.0).with_context(|| format!("{line}\n{row}"))?;
        }
        let location = cells.get(1 + fields.len()).map(|cell| cell.to_string());
        ensure!(location == format_location(row), "{line}\n{row}");
        label_count += 1;
    }
    assert_eq!(label_count, super::get_rows(&report, "labels").count());
    Ok(loop_lines.len())
}

/// `cells` are those after the id.
fn compare_loop_row(cells: &[&str], row: &Value, report: &Value) -> Result<()> {
    /// The report truncates its intermediate results to whole cycles.
    const CYCLE_TOLERANCE: f64 = 3.0;
    let get_count = |field: &str| (row[field].as_f64(), 0.0);
    let get_cycles = |field: &str, unit: f64| (row[field].as_f64().map(|cycles| cycles / unit), CYCLE_TOLERANCE / unit);
    let counts = ["entries", "iterations", "trips"].map(get_count);
    let mut expected = Vec::new();
    if let Some(profiled_cycles) = report["profiled_cycles"].as_f64() {
        let percent = profiled_cycles / 100.0;
        // The runtime omits a total that the report may take from call stacks.
        let needs_stacks = cells[3] == "-" && report["samples"].as_u64() >= Some(20) && has_call_in_nest(row, report);
        let hide_if_needed = |(value, tolerance): (Option<f64>, f64)| (value.filter(|_| !needs_stacks), tolerance);
        expected.extend([get_cycles("cycles", percent), get_cycles("error", percent), get_cycles("cycles", 1.0)]);
        expected.extend([get_cycles("total_cycles", 1.0), get_cycles("total_error", percent)].map(hide_if_needed));
        expected.extend(counts);
        let iteration_count = row["iterations"].as_f64().context("no iterations")?;
        expected.push(hide_if_needed((row["cycles_per_iteration"].as_f64(), CYCLE_TOLERANCE / iteration_count)));
    } else {
        expected.push(get_count("instructions"));
        expected.extend(counts);
    }
    let (numbers, description) = cells.split_at(expected.len());
    for (cell, (value, tolerance)) in numbers.iter().zip(expected) {
        compare_cell(cell, value, tolerance)?;
    }
    let location = format_location(row).unwrap_or_default();
    let expected_description =
        [&*location, row["function"].as_str().unwrap_or(""), row["label"].as_str().unwrap_or("")];
    ensure!(description == expected_description, "expected {expected_description:?}");
    Ok(())
}

fn has_call_in_nest(row: &Value, report: &Value) -> bool {
    let mut inner_rows = super::get_rows(report, "loops").filter(|inner| inner["parent"] == row["id"]);
    row["calls_per_iteration"].as_f64() > Some(0.0) || inner_rows.any(|inner| has_call_in_nest(inner, report))
}

fn format_location(row: &Value) -> Option<String> {
    Some(format!("{}:{}", row["file"].as_str()?.rsplit('/').next()?, row["line"]))
}

/// Allows `tolerance` beyond the rounding to the cell's last digit. `-` matches only `None`.
fn compare_cell(cell: &str, expected: Option<f64>, tolerance: f64) -> Result<()> {
    let Some(expected) = expected else {
        ensure!(cell == "-", "expected -, found {cell}");
        return Ok(());
    };
    let actual: f64 = cell.replace(',', "").parse().with_context(|| format!("expected {expected}, found {cell}"))?;
    let rounding = if cell.contains('.') { 0.050001 } else { 0.5 };
    ensure!((actual - expected).abs() <= rounding + tolerance, "expected {expected}, found {cell}");
    Ok(())
}
