//! Injects a small regression into a known loop, and checks that `instrcc diff` attributes it to that loop.

use super::{BASELINE_BUILD, RUN_COUNT, diff_profiles, get_file_name, get_number, get_rows, record_profile};
use anyhow::{Context, Result};
use instrcc_bench::cache::SourceEdit;
use instrcc_bench::process::run_checked;
use instrcc_bench::workload::Workload;
use instrcc_bench::workspace;
use rayon::prelude::*;
use serde_json::Value;
use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

const GROWTH_FRACTION: f64 = 0.03;
/// With fewer added instructions per iteration, the rounding error relative to `GROWTH_FRACTION` would be too large.
const MIN_ADDED_INSTRUCTIONS: f64 = 4.0;

pub fn check_injected_regression(workloads: &[&Workload], scale: u32) -> Result<bool> {
    let build_pair = |workload: &&Workload| {
        let baseline = BASELINE_BUILD.build_workload(workload)?.program;
        let (edit, line) = inject_regression(workload, &record_profile(&baseline, "before", scale, 1)?)?;
        let name = edit.name.clone();
        Ok((baseline, BASELINE_BUILD.build_edited_workload(workload, "planted", &[edit])?.program, name, line))
    };
    let builds: Vec<_> = workloads.par_iter().map(build_pair).collect::<Result<_>>()?;

    println!(
        "| Program | Planted in | Instructions | Exceeded the threshold | Attributed to the loop | First row of the diff |"
    );
    println!("|---|---|---:|---|---|---|");
    let mut passed = true;
    for (workload, (baseline, planted, name, line)) in workloads.iter().zip(builds) {
        let diff_result = diff_profiles(
            &record_profile(&baseline, "before", scale, RUN_COUNT)?,
            &record_profile(&planted, "after", scale, RUN_COUNT)?,
        )?;
        let diff = &diff_result.diff;
        let is_planted =
            |row: &Value| row["line"] == line && row["file"].as_str().is_some_and(|file| file.ends_with(&name));
        let results = [
            diff_result.exceeded_threshold,
            is_planted(&diff["gates"][0]["culprits"][0]),
            is_planted(&diff["loops"][0]),
        ];
        passed &= results[0] && results[1];
        let total = &diff["total"]["instructions"];
        println!(
            "| {} | {}:{line} | {:+.1}% | {} |",
            workload.name,
            name.trim_start_matches("planted_"),
            100.0 * get_number(&total["change"]) / get_number(&total["before"]),
            results.map(|result| if result { "yes" } else { "no" }).join(" | ")
        );
    }
    Ok(passed)
}

/// Adds instructions to the scalar `for` or `while` loop with the most iterations that can be edited, and returns the
/// edit and the loop's line.
fn inject_regression(workload: &Workload, profile: &Path) -> Result<(SourceEdit, usize)> {
    let json =
        run_checked(Command::new(workspace::get_instrcc_path()?).args(["report", "--format=json"]).arg(profile))?;
    let report: Value = serde_json::from_str(&json)?;
    let mut iterations = BTreeMap::<_, f64>::new();
    for row in get_rows(&report, "loops").filter(|row| row["vector_bits"].is_null()) {
        let location =
            (get_file_name(row["file"].as_str().unwrap_or_default().as_ref()), get_number(&row["line"]) as usize);
        *iterations.entry(location).or_default() += get_number(&row["iterations"]);
    }
    let total_added = GROWTH_FRACTION * get_number(&report["instructions_executed"]);
    let mut candidates: Vec<_> =
        iterations.into_iter().map(|(location, count)| (location, total_added / count)).collect();
    candidates.retain(|&(_, added_per_iteration)| added_per_iteration >= MIN_ADDED_INSTRUCTIONS);
    candidates.sort_by(|(_, left), (_, right)| left.total_cmp(right));

    let sources = workload.list_sources()?;
    let create_edit = |((name, line), added_per_iteration): ((String, usize), f64)| {
        let original = sources.iter().find(|source| get_file_name(source) == name)?.clone();
        let text = std::fs::read_to_string(&original).ok()?;
        let mut lines: Vec<_> = text.lines().map(str::to_owned).collect();
        let statement = lines.get_mut(line.checked_sub(1)?)?;
        *statement = add_instructions(statement, added_per_iteration.round() as usize)?;
        Some((SourceEdit { original, name: format!("planted_{name}"), text: lines.join("\n") + "\n" }, line))
    };
    candidates.into_iter().find_map(create_edit).with_context(|| format!("{} has no scalar loop with an editable one-line header and at least {MIN_ADDED_INSTRUCTIONS} instructions to add", workload.name))
}

/// `asm inline` prevents the added size from changing inlining decisions.
fn add_instructions(statement: &str, instruction_count: usize) -> Option<String> {
    let (head, rest) = statement.rsplit_once(')')?;
    let is_loop = ["for", "while"].contains(&head.split('(').next()?.trim());
    let is_complete_header =
        head.matches('(').count() == head.matches(')').count() + 1 && ["", "{"].contains(&rest.trim());
    let assembly = "testl %%eax, %%eax\\n".repeat(instruction_count);
    (is_loop && is_complete_header).then(|| {
        format!("{head})\nif (({{ __asm__ volatile inline(\"{assembly}\" ::: \"cc\"); 0; }})) {{}} else {rest}")
    })
}
