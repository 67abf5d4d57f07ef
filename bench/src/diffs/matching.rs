//! The share of loop time that is matched across builds.
//!
//! A wrong match would also count as matched. Loop counts provide an independent check, because the matcher never
//! compares them across builds.

use super::{BASELINE_BUILD, RUN_COUNT, diff_profiles, get_file_name, get_number, get_rows, record_profile};
use anyhow::Result;
use instrcc_bench::cache::{BuildConfig, SourceEdit};
use instrcc_bench::toolchain::Compiler;
use instrcc_bench::workload::Workload;
use rayon::prelude::*;
use serde_json::Value;
use std::path::PathBuf;

/// A column heading, two indices into the result of [`build_variants`], and the minimum percentage that must be
/// matched.
const COMPARISONS: [(&str, [usize; 2], f64); 5] = [
    ("Edited", [0, 1], 99.0),
    ("`-O3`", [0, 2], 90.0),
    ("clang", [0, 3], 90.0),
    ("Edited against `-O3`", [1, 2], 90.0),
    ("Edited against clang", [1, 3], 90.0),
];

pub fn check_matching(workloads: &[&Workload], scale: u32) -> Result<bool> {
    let programs: Vec<_> = workloads.par_iter().map(|workload| build_variants(workload)).collect::<Result<_>>()?;
    let headings: String = COMPARISONS.iter().map(|(name, ..)| format!(" {name} |")).collect();
    println!("Percent of loop time: matched / loop to loop / confirmed\n");
    println!("| Program |{headings}\n|---|{}", "---:|".repeat(COMPARISONS.len()));
    let mut passed = true;
    for (workload, builds) in workloads.iter().zip(programs) {
        let profiles: Vec<_> = builds
            .iter()
            .map(|program| record_profile(program, "matching", scale, RUN_COUNT))
            .collect::<Result<_>>()?;
        let mut line = format!("| {} |", workload.name);
        for (_, [before, after], min_percent) in COMPARISONS {
            let diff = diff_profiles(&profiles[before], &profiles[after])?.diff;
            let shares =
                [is_matched, is_loop_to_loop, is_confirmed].map(|predicate| compute_time_percent(&diff, predicate));
            passed &= shares[0] >= min_percent;
            line += &format!(" {} |", shares.map(|share| format!("{share:.1}")).join(" / "));
        }
        println!("{line}");
    }
    Ok(passed)
}

fn build_variants(workload: &Workload) -> Result<[PathBuf; 4]> {
    let edits: Vec<_> = workload.list_sources()?.into_iter().map(shift_lines).collect::<Result<_>>()?;
    let builds = [
        BASELINE_BUILD.build_workload(workload)?,
        BASELINE_BUILD.build_edited_workload(workload, "renamed", &edits)?,
        BuildConfig { optimization_level: 3, ..BASELINE_BUILD }.build_workload(workload)?,
        BuildConfig { compiler: Compiler::Clang, ..BASELINE_BUILD }.build_workload(workload)?,
    ];
    Ok(builds.map(|built| built.program))
}

/// Renames a file, and inserts up to five empty lines after one in five of the lines that end in `;` or `{`.
fn shift_lines(original: PathBuf) -> Result<SourceEdit> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut text = "\n".to_owned();
    for line in std::fs::read_to_string(&original)?.lines() {
        let inserted_count = if line.ends_with([';', '{']) && random.u8(..5) == 0 { random.usize(1..=5) } else { 0 };
        text.extend([line, &"\n".repeat(1 + inserted_count)]);
    }
    Ok(SourceEdit { name: format!("renamed_{}", get_file_name(&original)), original, text })
}

/// Returns the percentage of loop self time in rows that satisfy `predicate`, as the minimum over both profiles.
fn compute_time_percent(diff: &Value, predicate: fn(&Value) -> bool) -> f64 {
    let [before, after] = ["before", "after"].map(|side| {
        let get_cycles = |row: &Value| get_number(&row["cycles"][side]);
        let loops = get_rows(diff, "loops");
        100.0 * loops.clone().filter(|row| predicate(row)).map(get_cycles).sum::<f64>()
            / loops.map(get_cycles).sum::<f64>()
    });
    before.min(after)
}

fn is_matched(row: &Value) -> bool {
    row["status"] == "matched"
}

/// Whether it is a loop in both builds, so neither has fully unrolled it.
fn is_loop_to_loop(row: &Value) -> bool {
    !row["id"]["before"].is_null() && !row["id"]["after"].is_null()
}

/// Whether it is matched, and its entries or iterations agree within 5%.
fn is_confirmed(row: &Value) -> bool {
    let is_close = |count: &Value| get_number(&count["change"]).abs() <= 0.05 * get_number(&count["before"]);
    is_matched(row) && (is_close(&row["entries"]) || is_close(&row["iterations"]))
}
