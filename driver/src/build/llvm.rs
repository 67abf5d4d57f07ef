//! Runs `instrcc-llvm`, which is a program of its own so that instrcc needs no LLVM.

use super::invocation::Invocation;
use super::toolchain::{Config, Family};
use crate::process::capture_output;
use anyhow::{Context, Result, ensure};
use instrcc_planner::job::{self, Codegen, Job};
use std::io::{Seek, Write};
use std::path::PathBuf;
use std::process::Command;

/// The exit status of a program whose shared libraries are missing.
const LOADER_FAILURE: i32 = 127;

/// It is beside instrcc, or else on the `PATH`.
pub fn find_backend(producer_version: Option<u32>) -> Result<PathBuf> {
    let beside = std::env::current_exe()
        .ok()
        .map(|instrcc_path| instrcc_path.with_file_name(job::PROGRAM))
        .filter(|path| path.is_file());
    beside.or_else(|| which::which(job::PROGRAM).ok()).with_context(|| {
        let command = job::format_install_command(producer_version.unwrap_or(0).max(job::DEFAULT_LLVM_VERSION));
        format!("this build needs {}; install it from instrcc's source with: {command}", job::PROGRAM)
    })
}

pub fn run_job(job: &Job, ir: &[u8]) -> Result<Vec<u8>> {
    let mut input = tempfile::tempfile().context("cannot create a temporary file")?;
    input.write_all(ir).and_then(|()| input.rewind()).context("cannot write a temporary file")?;
    let output = capture_output(
        Command::new(find_backend(job.producer_version)?)
            .args([job::VERSION, &serde_json::to_string(job)?])
            .stdin(input),
    )?;
    let messages = String::from_utf8_lossy(&output.stderr);
    // A build that is linked to rustc's LLVM stops loading when that toolchain is updated.
    ensure!(
        output.status.code() != Some(LOADER_FAILURE),
        "{}; reinstall it from instrcc's source with: {}",
        messages.trim_end(),
        job::format_install_command(job.producer_version.unwrap_or(0).max(job::DEFAULT_LLVM_VERSION))
    );
    ensure!(output.status.code().is_some(), "{} ended with {}: {}", job::PROGRAM, output.status, messages.trim_end());
    ensure!(output.status.success(), "{}", messages.trim_end());
    Ok(output.stdout)
}

/// The job of making an object with probes from what clang has optimized.
pub fn create_job(config: &Config, invocation: &Invocation, source: &str) -> Result<Job> {
    let is_enabled = |feature: &str| {
        let mut flags = invocation.flags.split(' ').filter_map(|flag| flag.strip_prefix("-f"));
        flags.rfind(|flag| flag.trim_start_matches("no-") == feature) == Some(feature)
    };
    Ok(Job {
        probes: Some(invocation.create_planner_options(config, source)?),
        emits_object: true,
        producer_version: match config.family {
            Family::Clang { major } => Some(major),
            Family::Gcc => None,
        },
        triple: config.triple.clone(),
        codegen: Codegen {
            level: invocation.get_optimization_level().parse().unwrap_or(2),
            function_sections: is_enabled("function-sections"),
            data_sections: is_enabled("data-sections"),
            ..Codegen::default()
        },
        ..Job::default()
    })
}

/// The same for a file of IR from any front end, which is first optimized as `-O` says.
pub fn create_file_job(config: &Config, invocation: &Invocation, source: &str) -> Result<Job> {
    let mut job = create_job(config, invocation, source)?;
    job.producer_version = None;
    job.optimize = Some(invocation.get_optimization_level().to_owned());
    job.codegen.is_position_independent =
        !invocation.flags.split(' ').any(|flag| ["-fno-pic", "-fno-pie"].contains(&flag.to_lowercase().as_str()));
    Ok(job)
}
