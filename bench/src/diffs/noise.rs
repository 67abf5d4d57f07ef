//! Measures the false positive rate of time verdicts, and their sensitivity to increased work.
//!
//! Profiles are recorded sequentially, as in normal use, so the machine's speed can drift between them.

use super::{BASELINE_BUILD, diff_profiles, get_rows, record_profile};
use anyhow::Result;
use instrcc_bench::workload::Workload;
use rayon::prelude::*;
use serde_json::Value;

const MAX_FALSE_POSITIVE_PERCENT: usize = 5;
/// Increases of the workload's scale, in percent.
const WORK_INCREASES: [u32; 3] = [10, 25, 100];

pub fn check_noise(workloads: &[&Workload], scale: u32, comparisons: usize, repeat: u32) -> Result<bool> {
    let build_program = |workload: &&Workload| Ok(BASELINE_BUILD.build_workload(workload)?.program);
    let programs: Vec<_> = workloads.par_iter().map(build_program).collect::<Result<_>>()?;
    let headings: String = WORK_INCREASES.iter().map(|percent| format!(" Detected +{percent}% |")).collect();
    println!("| Program | Comparisons | Exceeded the threshold | Reported a change in time |{headings}");
    println!("|---|{}", "---:|".repeat(3 + WORK_INCREASES.len()));
    let print_row = |name: &str, counts: &[usize]| {
        println!("| {name} |{}", counts.iter().map(|count| format!(" {count} |")).collect::<String>());
    };

    let mut totals = vec![0; 3 + WORK_INCREASES.len()];
    for (index, (workload, program)) in workloads.iter().zip(&programs).enumerate() {
        let comparison_count = (index..comparisons).step_by(workloads.len()).count();
        let (mut failure_count, mut false_positive_count) = (0, 0);
        let mut before = record_profile(program, "noise0", scale, repeat)?;
        for round in 1..=comparison_count {
            let after = record_profile(program, &format!("noise{round}"), scale, repeat)?;
            let result = diff_profiles(&before, &after)?;
            failure_count += usize::from(result.exceeded_threshold);
            false_positive_count += usize::from(has_time_verdict(&result.diff));
            before = after;
        }
        let mut counts = vec![comparison_count, failure_count, false_positive_count];
        for percent in WORK_INCREASES {
            let after = record_profile(program, &format!("more{percent}"), scale * (100 + percent) / 100, repeat)?;
            counts.push(usize::from(diff_profiles(&before, &after)?.diff["total"]["cycles"]["verdict"] == "slower"));
        }
        print_row(workload.name, &counts);
        totals.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
    }
    print_row("**all**", &totals);
    Ok(totals[1] == 0 && 100 * totals[2] <= MAX_FALSE_POSITIVE_PERCENT * comparisons)
}

/// Whether the total or any row has the verdict `faster` or `slower`.
fn has_time_verdict(diff: &Value) -> bool {
    let summary_rows =
        ["total", "kernel", "outside_functions", "outside_library_functions", "outside_loops"].map(|name| &diff[name]);
    let table_rows = ["functions", "library_functions", "loops"].into_iter().flat_map(|name| get_rows(diff, name));
    let mut all_rows = summary_rows.into_iter().chain(table_rows);
    all_rows.any(|row| matches!(row["cycles"]["verdict"].as_str(), Some("faster" | "slower")))
}
