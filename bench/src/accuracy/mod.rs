//! Compares instrcc's times with those that the plain build of `programs/phases.c` measures with its own CPU clocks.
//!
//! - `phase_times` parses the program's output.
//! - `comparison` pairs each reported value with its true value.
//! - `tables` prints the results, with the help of `statistics`.

mod comparison;
mod phase_times;
mod statistics;
mod tables;

use anyhow::Result;
use clap::ValueEnum;
use comparison::{PhaseComparison, ProfiledRun};
use instrcc_bench::process::run_checked;
use instrcc_bench::report::Report;
use instrcc_bench::toolchain::{Compiler, Language, Probes};
use instrcc_bench::workspace;
use phase_times::PhaseTimes;
use std::path::Path;
use std::process::Command;

const PHASES_SOURCE: &str = "bench/programs/phases.c";

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Mode {
    /// One run, sampled with perf_event
    Default,
    /// One run without perf_event, as in a container
    Timer,
    /// One run of a `--time=labels` build
    Labels,
    /// `instrcc run --repeat 10`
    Repeat,
    /// `instrcc run --precise --repeat 10`
    Precise,
    /// The same without perf_event
    PreciseTimer,
}

impl Mode {
    fn is_precise(self) -> bool {
        matches!(self, Self::Precise | Self::PreciseTimer)
    }

    /// The number of runs that one profile sums.
    fn get_repeat_count(self) -> usize {
        if self == Self::Repeat || self.is_precise() { 10 } else { 1 }
    }
}

/// Records `profile_count` profiles, and prints two Markdown tables.
pub fn measure_accuracy(mode: Mode, compiler: Compiler, profile_count: u32) -> Result<()> {
    let directory = tempfile::tempdir()?;
    let directory = directory.path();
    let build_program = |probes, source: &str, name| {
        let mut command = compiler.create_command(Language::C, probes)?;
        command.args(["-O2", "-pthread", "-Itests/cases/support", source, "-o"]).arg(directory.join(name));
        run_checked(command.current_dir(workspace::get_root()))
    };
    build_program(Probes::None, PHASES_SOURCE, "plain")?;
    build_program(Probes::None, "tests/programs/deny_perf.c", "deny_perf")?;
    if !mode.is_precise() {
        build_program(if mode == Mode::Labels { Probes::TimeLabels } else { Probes::TimeAuto }, PHASES_SOURCE, "app")?;
    }

    let run_plain_build = || {
        let outputs = (0..mode.get_repeat_count()).map(|_| run_checked(&mut Command::new(directory.join("plain"))));
        PhaseTimes::parse(&outputs.collect::<Result<String>>()?)
    };
    // The two builds alternate, so that drift in the machine's speed affects both.
    let (mut plain_runs, mut profiled_runs) = (vec![run_plain_build()?], Vec::new());
    for _ in 0..profile_count {
        profiled_runs.push(record_profile(mode, compiler, directory)?);
        plain_runs.push(run_plain_build()?);
    }
    let phase_indices = 0..plain_runs[0].phases.len();
    let phases = phase_indices.map(|index| PhaseComparison::new(index, &plain_runs, &profiled_runs));
    tables::print_tables(mode, &phases.collect::<Result<Vec<_>>>()?);
    Ok(())
}

fn record_profile(mode: Mode, compiler: Compiler, directory: &Path) -> Result<ProfiledRun> {
    let profile_path = directory.join("prof.out");
    let is_repeated = mode.get_repeat_count() > 1;
    let program = if is_repeated { workspace::get_instrcc_path()?.to_owned() } else { directory.join("app") };
    let mut command = if matches!(mode, Mode::Timer | Mode::PreciseTimer) {
        let mut command = Command::new(directory.join("deny_perf"));
        command.arg(program);
        command
    } else {
        Command::new(program)
    };
    if is_repeated {
        command.args(["run", "--repeat", &mode.get_repeat_count().to_string(), "-o"]).arg(&profile_path);
        if mode.is_precise() {
            command.arg("--precise").arg(workspace::get_root().join(PHASES_SOURCE)).env("CC", compiler.get_name());
        } else {
            command.arg("./app");
        }
    }
    let output = run_checked(command.current_dir(directory))?;
    Ok(ProfiledRun {
        report: Report::from_profile(&profile_path)?,
        instrumented_times: (!is_repeated).then(|| PhaseTimes::parse(&output)).transpose()?,
    })
}
