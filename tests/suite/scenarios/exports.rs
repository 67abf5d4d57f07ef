//! `instrcc export`, checked with its consumers: callgrind_annotate, pprof and flamegraph.pl.

use super::{BAD_INPUT_STATUS, WORK_PROGRAM, ensure_rejected, get_number, get_rows, read_json_report};
use crate::sandbox::Sandbox;
use anyhow::{Context, Result, ensure};
use instrcc_bench::toolchain::Probes;
use serde_json::Value;
use std::collections::BTreeMap;

scenarios![
    matches_report_with_call_stacks,
    matches_report_with_templates,
    matches_report_with_timed_labels,
    matches_report_without_timing,
    exports_inclusive_costs_of_recursion_and_threads,
    exports_events,
    exports_lines_calls_and_jumps,
    preserves_profile_on_error,
];

/// Debian ships Brendan Gregg's script in the package of a Perl profiler.
const FLAME_GRAPH: &str = "perl /usr/share/perl5/Devel/NYTProf/flamegraph.pl";
const PPROF: &str = "go tool pprof -nodefraction=0 -unit=count";

/// The values that a viewer prints for one metric.
#[derive(Debug, Default)]
struct ViewerOutput {
    total: u64,
    by_function: BTreeMap<String, u64>,
}

fn parse_count(text: &str) -> Option<u64> {
    text.replace(',', "").parse().ok()
}

/// Runs a viewer and returns its stdout. It must succeed with an empty stderr.
fn run_viewer(sandbox: &Sandbox, line: &str) -> Result<String> {
    let outcome = sandbox.run_command(line)?;
    ensure!(outcome.status.success() && outcome.stderr.is_empty(), "`{line}`: {}", outcome.stderr);
    Ok(outcome.stdout)
}

fn run_callgrind_annotate(sandbox: &Sandbox, event: &str, options: &str) -> Result<ViewerOutput> {
    let options = format!("--auto=no --threshold=100 --show-percs=no --show={event} --sort={event} {options}");
    let mut output = ViewerOutput::default();
    for line in run_viewer(sandbox, &format!("callgrind_annotate {options} callgrind.out"))?.lines() {
        let Some((value, rest)) = line.trim().split_once(' ') else { continue };
        let Some(value) = parse_count(value) else { continue };
        match rest.split_once(':') {
            None => output.total = value,
            Some((_, name)) => {
                let name =
                    name.rsplit_once(" [").filter(|(_, end)| !end.starts_with("clone")).map_or(name, |(name, _)| name);
                // Code inlined from another file has a separate row, which the function's inclusive row already
                // contains.
                let sum = output.by_function.entry(name.into()).or_default();
                *sum = if options.contains("inclusive") { value.max(*sum) } else { *sum + value };
            }
        }
    }
    Ok(output)
}

fn run_pprof(sandbox: &Sandbox, metric: &str, options: &str) -> Result<ViewerOutput> {
    let text = run_viewer(sandbox, &format!("{PPROF} -top -noinlines -sample_index={metric} {options} pprof.gz"))?;
    let mut output = ViewerOutput::default();
    for line in text.lines().skip_while(|line| !line.contains("flat%")).skip(1) {
        let (flat, name) = line
            .split_whitespace()
            .next()
            .zip(line.splitn(4, '%').nth(3))
            .context("expected six columns in pprof's row")?;
        let flat = parse_count(flat).with_context(|| line.to_owned())?;
        output.total += flat;
        *output.by_function.entry(name.trim().into()).or_default() += flat;
    }
    Ok(output)
}

/// Returns the summed width of the frames with each name. The root is `all`.
fn run_flame_graph(sandbox: &Sandbox, metric: &str) -> Result<BTreeMap<String, u64>> {
    sandbox.run_checked(&format!("instrcc export --format folded --measure {metric} -o folded"))?;
    let mut widths = BTreeMap::new();
    for title in run_viewer(sandbox, &format!("{FLAME_GRAPH} --minwidth=0 folded"))?.split("<title>").skip(1) {
        let (name, _) = title.split_once(" samples").context("expected ` samples` in the frame title")?;
        let (name, width) = name.rsplit_once(" (").context("expected ` (` in the frame title")?;
        *widths.entry(name.into()).or_default() += parse_count(width).context("expected an integer frame width")?;
    }
    Ok(widths)
}

fn export_profile(sandbox: &Sandbox) -> Result<Value> {
    sandbox.run_script_checked(
        "instrcc export --format callgrind >callgrind.out; instrcc export --format pprof -o pprof.gz",
    )?;
    read_json_report(sandbox, "")
}

/// Checks that each viewer shows the total of `metric` in `report`, and each function's self value.
fn ensure_viewers_match_report(sandbox: &Sandbox, report: &Value, metric: &str) -> Result<()> {
    let mut expected = BTreeMap::<&str, u64>::new();
    for row in get_rows(report, "functions").chain(get_rows(report, "library_functions")) {
        *expected.entry(row["name"].as_str().context("expected a string in `name`")?).or_default() +=
            row[metric].as_u64().unwrap_or(0);
    }
    let (event, field) =
        if metric == "cycles" { ("cycles", "profiled_cycles") } else { ("Ir", "instructions_executed") };
    // The sum of the estimates can slightly exceed the measured total.
    let total = report[field]
        .as_u64()
        .with_context(|| format!("expected an integer in `{field}`"))?
        .max(expected.values().sum());
    ensure!(expected.values().any(|&value| value > 0), "no function has {metric}");
    for (viewer, output) in
        [("callgrind", run_callgrind_annotate(sandbox, event, "")?), ("pprof", run_pprof(sandbox, metric, "")?)]
    {
        ensure!(output.total == total, "{viewer} has {} {metric}, expected {total}", output.total);
        for (&name, &value) in &expected {
            let actual = output.by_function.get(name).copied().unwrap_or(0);
            ensure!(actual == value, "{viewer} has {actual} {metric} in {name}, expected {value}: {output:#?}");
        }
    }
    let actual = run_flame_graph(sandbox, metric)?["all"];
    ensure!(actual == total, "the flame graph has {actual} {metric}, expected {total}");
    Ok(())
}

fn matches_report_with_call_stacks(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program("-O2 -pthread stacks.c -o app")?;
    sandbox.run_checked("./app")?;
    let report = export_profile(sandbox)?;
    ["cycles", "instructions"].iter().try_for_each(|metric| ensure_viewers_match_report(sandbox, &report, metric))?;
    let (inclusive, frame_widths) =
        (run_callgrind_annotate(sandbox, "cycles", "--inclusive=yes")?, run_flame_graph(sandbox, "cycles")?);
    for name in ["call_via_library", "call_via_tail_call", "call_via_thread", "call_via_alloca"] {
        let total = get_number(&report, "functions", name, "total_cycles")?;
        let focused = run_pprof(sandbox, "cycles", &format!("-focus=^{name}$"))?.total;
        for actual in [inclusive.by_function[name], frame_widths[name], focused] {
            ensure!(
                (actual as f64 / total - 1.0).abs() < 0.02,
                "{name} has {actual} with its callees, expected {total}"
            );
        }
    }
    Ok(())
}

fn matches_report_with_templates(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program("-O2 sorting.cpp -o app")?;
    sandbox.run_checked("./app")?;
    let report = export_profile(sandbox)?;
    ["cycles", "instructions"].iter().try_for_each(|metric| ensure_viewers_match_report(sandbox, &report, metric))
}

fn matches_report_with_timed_labels(sandbox: &Sandbox) -> Result<()> {
    sandbox
        .run_script_checked("instrcc --time=labels gcc -O2 $PROGRAMS/caller.c $PROGRAMS/work.c -o app; ./app 100000")?;
    let report = export_profile(sandbox)?;
    ["cycles", "instructions"].iter().try_for_each(|metric| ensure_viewers_match_report(sandbox, &report, metric))
}

fn matches_report_without_timing(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_with_probes(Probes::TimeOff, &format!("{WORK_PROGRAM} -o app"))?;
    sandbox.run_checked("./app 1000")?;
    let report = export_profile(sandbox)?;
    ensure_viewers_match_report(sandbox, &report, "instructions")?;
    let loop_instructions = get_number(&report, "loops", "work", "instructions")? as u64;
    ensure!(run_pprof(sandbox, "instructions", "-tagfocus=loop=^L1$")?.total == loop_instructions);
    let frame_widths = run_flame_graph(sandbox, "instructions")?;
    ensure!(
        frame_widths.iter().any(|(name, &width)| name.starts_with("L1 work.c:") && width == loop_instructions),
        "{frame_widths:?}"
    );
    let inclusive = run_callgrind_annotate(sandbox, "Ir", "--inclusive=yes")?;
    let get_self_instructions = |name| get_number(&report, "functions", name, "instructions");
    ensure!(
        inclusive.by_function["work"] as f64 == get_self_instructions("work")? + get_self_instructions("accumulate")?,
        "{inclusive:?}"
    );
    ensure_rejected(
        sandbox,
        "instrcc export --format folded --measure cycles",
        BAD_INPUT_STATUS,
        &["no cycles", "only instructions"],
    )
}

fn exports_inclusive_costs_of_recursion_and_threads(sandbox: &Sandbox) -> Result<()> {
    sandbox.run_script_checked(
        "cp $PROGRAMS/recursing_thread.c .; instrcc gcc -O1 -pthread recursing_thread.c -o app; ./app",
    )?;
    let report = export_profile(sandbox)?;
    let inclusive = run_callgrind_annotate(sandbox, "cycles", "--inclusive=yes")?;
    for name in ["run_thread", "recurse_first", "recurse_second"] {
        let (actual, total) = (inclusive.by_function[name], get_number(&report, "functions", name, "total_cycles")?);
        ensure!((actual as f64 / total - 1.0).abs() < 0.02, "{name} has {actual} with its callees, expected {total}");
    }
    let text = run_viewer(sandbox, "callgrind_annotate --auto=no --threshold=100 --inclusive=yes callgrind.out")?;
    ensure!(text.matches(".c:recurse_first").count() == 1, "expected one row for recurse_first: {text}");
    let actual = run_callgrind_annotate(sandbox, "Ir", "--inclusive=yes")?.by_function["recurse_second"];
    ensure!(
        actual as f64 >= get_number(&report, "functions", "recurse_second", "instructions")?,
        "recurse_second has {actual} with its callees"
    );
    Ok(())
}

fn exports_events(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program("-O2 faults_and_sleep.c -o app")?;
    sandbox.run_script_checked("INSTRCC_WALL=1 ./app")?;
    let total = export_profile(sandbox)?["events"][0]["total"]
        .as_u64()
        .filter(|&total| total > 0)
        .context("expected a positive total for the wait event")?;
    ensure!(
        run_callgrind_annotate(sandbox, "wait", "")?.total == total
            && run_flame_graph(sandbox, "wait")?["all"] == total
    );
    let text = run_viewer(sandbox, "go tool pprof -top -unit=ns -sample_index=wait pprof.gz")?;
    ensure!(text.contains(&format!("of {total}ns total")), "{total} is not in {text}");
    Ok(())
}

fn exports_lines_calls_and_jumps(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_with_probes(Probes::TimeOff, &format!("{WORK_PROGRAM} -o app"))?;
    sandbox.run_checked("./app 1000")?;
    let report = export_profile(sandbox)?;
    let annotated =
        run_viewer(sandbox, "callgrind_annotate --threshold=100 --show-percs=no --context=1000 callgrind.out")?;
    let source = std::fs::read_to_string(crate::get_tests_directory().join("programs/work.c"))?;
    let lines: Vec<_> =
        get_rows(&report, "lines").filter(|row| row["file"].to_string().ends_with("/work.c\"")).collect();
    ensure!(!lines.is_empty());
    for row in lines {
        let text = source
            .lines()
            .nth(row["line"].as_u64().context("expected an integer in `line`")? as usize - 1)
            .context("`line` is past the end of work.c")?;
        let mut candidates = annotated.lines().filter_map(|line| parse_count(line.strip_suffix(text)?.trim()));
        ensure!(candidates.any(|value| row["instructions"] == value), "{row} is not in {annotated}");
    }
    ensure!(annotated.contains(":work (1x)"), "{annotated}");
    ensure!(sandbox.read_file("callgrind.out")?.contains("\njcnd=999/1000 "));

    sandbox.run_checked("instrcc export --format callgrind --asm listing.s -o callgrind.out")?;
    let annotated =
        run_viewer(sandbox, "callgrind_annotate --threshold=100 --show-percs=no --context=1000 callgrind.out")?;
    for row in get_rows(&read_json_report(sandbox, "--by instruction")?, "instructions") {
        let text = row["text"].as_str().context("expected a string in `text`")?;
        let mut candidates = annotated.lines().filter(|line| line.contains(text));
        let has_count = |line: &str| line.split_whitespace().next().and_then(parse_count) == row["count"].as_u64();
        ensure!(candidates.any(has_count), "{row} is not in {annotated}");
    }
    Ok(())
}

fn preserves_profile_on_error(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program(&format!("{WORK_PROGRAM} -o app"))?;
    sandbox.run_checked("./app 1000")?;
    for (options, expected_message) in [
        ("--format pprof -o prof.out", "is a profile"),
        ("--format callgrind --asm prof.out", "is a profile"),
        ("--format callgrind --asm same -o ./same", "same file"),
        ("--format pprof -o absent/file", "absent/file"),
        ("--format pprof --measure cycles", "--measure"),
        ("--format folded --asm listing.s", "--asm"),
        ("--format folded missing.out -o folded", "missing.out"),
    ] {
        ensure_rejected(sandbox, &format!("instrcc export {options}"), BAD_INPUT_STATUS, &[expected_message])?;
    }
    super::ensure_work_iterations(sandbox, "prof.out", 1000)
}
