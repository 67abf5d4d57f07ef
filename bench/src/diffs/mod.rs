//! Evaluates `instrcc diff` on the benchmark programs. Each check prints a Markdown table.

mod matching;
mod noise;
mod planted;

use anyhow::Result;
use clap::{Subcommand, value_parser};
use instrcc_bench::cache::BuildConfig;
use instrcc_bench::process::{self, run_checked};
use instrcc_bench::toolchain::{Compiler, Probes};
use instrcc_bench::workload::Workload;
use instrcc_bench::workspace;
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

/// The build that all others are compared with.
const BASELINE_BUILD: BuildConfig = BuildConfig::new(Compiler::Gcc, Probes::TimeAuto);
const RUN_COUNT: u32 = 5;
const THRESHOLD_OPTION: &str = "--fail-above=instructions=2%";

#[derive(Subcommand)]
pub enum Check {
    /// The share of loop time that is matched after an edit, at -O3, and with clang
    Matching,
    /// The false positive rate on identical builds, and the detection rate for increased work
    Noise {
        /// The number of comparisons, divided evenly among the programs
        #[arg(long, default_value_t = 100, value_parser = value_parser!(u32).range(1..))]
        comparisons: u32,
        /// The number of runs in each profile
        #[arg(long, default_value_t = RUN_COUNT, value_parser = value_parser!(u32).range(2..))]
        repeat: u32,
    },
    /// Whether 3% more instructions in one loop exceed a 2% threshold, and are attributed to that loop
    Planted,
}

impl Check {
    /// Returns whether the check passed.
    pub fn run_check(self, workloads: &[&Workload], scale: u32) -> Result<bool> {
        match self {
            Self::Matching => matching::check_matching(workloads, scale),
            Self::Noise { comparisons, repeat } => noise::check_noise(workloads, scale, comparisons as usize, repeat),
            Self::Planted => planted::check_injected_regression(workloads, scale),
        }
    }
}

/// Profiles `run_count` runs of `program`. The profile is kept next to it for inspection.
fn record_profile(program: &Path, name: &str, scale: u32, run_count: u32) -> Result<PathBuf> {
    let profile = program.with_extension(format!("{name}.out"));
    let mut command = Command::new(workspace::get_instrcc_path()?);
    command.args(["run", "--repeat", &run_count.to_string(), "-o"]).args([&profile, program]).arg(scale.to_string());
    run_checked(&mut command)?;
    Ok(profile)
}

struct DiffResult {
    diff: Value,
    exceeded_threshold: bool,
}

fn diff_profiles(before: &Path, after: &Path) -> Result<DiffResult> {
    let mut command = Command::new(workspace::get_instrcc_path()?);
    let outcome = process::run_with_timeout(
        command.args(["diff", "--format=json", THRESHOLD_OPTION]).args([before, after]),
        Duration::MAX,
    )?;
    let exceeded_threshold = outcome.status.code() == Some(1);
    let json = if exceeded_threshold { outcome.stdout } else { outcome.into_stdout()? };
    Ok(DiffResult { diff: serde_json::from_str(&json)?, exceeded_threshold })
}

fn get_rows<'a>(json: &'a Value, table: &str) -> impl Iterator<Item = &'a Value> + Clone + use<'a> {
    json[table].as_array().into_iter().flatten()
}

/// Returns 0 for a value that was not measured.
fn get_number(value: &Value) -> f64 {
    value.as_f64().unwrap_or(0.0)
}

fn get_file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
