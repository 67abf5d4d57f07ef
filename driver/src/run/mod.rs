//! `instrcc run`: runs a program, and gathers the profiles of all its processes into one.

mod gathering;
mod input_replay;
mod pass;
mod program;
mod supervisor;

use crate::build::Settings;
use crate::merge::join_profiles;
use crate::output::Output;
use crate::process::{print_error, to_exit_code};
use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use gathering::create_parent_directory;
use input_replay::InputReplay;
use instrcc_abi::MAX_SAMPLE_RATE;
use instrcc_profile::model::code::TimeMode;
use pass::{PassOutcome, PassRunner};
use program::{Builder, Program};
use std::ffi::{OsStr, OsString};
use std::io::{self, Seek};
use std::path::Path;
use std::process::{Command, ExitCode, ExitStatus, Stdio};
use supervisor::Supervisor;

const RATE_VARIABLE: &str = "INSTRCC_RATE";
/// Samples a second in the timed pass of `--precise`, whose only clock they are.
const PRECISE_RATE: &str = "2000";

#[derive(Args)]
pub struct RunArgs {
    /// Run this many times and sum the runs, so that `diff` can test times for significance
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    repeat: u32,
    /// Take the times from a second build without probes, and join them with the counts
    #[arg(long)]
    precise: bool,
    /// A shell command that rebuilds PROGRAM with instrcc, such as 'make clean all CC="instrcc gcc"'
    #[arg(long, value_name = "COMMAND")]
    build: Option<String>,
    /// Also find where these perf events happen, such as cache-misses,branch-misses,page-faults
    #[arg(long, value_name = "EVENTS")]
    events: Option<String>,
    /// Samples a second for each thread; by default the rate falls from 4000 to 250 as the run goes on
    #[arg(long, value_name = "HZ", value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_SAMPLE_RATE)))]
    rate: Option<u32>,
    /// Also find where the program waits
    #[arg(long)]
    wall: bool,
    #[command(flatten)]
    output: Output,
    /// A program built with instrcc, or a source file to build with $CC -O2, and its arguments
    #[arg(value_name = "PROGRAM|SOURCE", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl RunArgs {
    /// If `argument` is an option of `run`, the number of arguments that it takes up, including its value.
    pub fn count_option_arguments(argument: &OsStr) -> Option<usize> {
        let argument = argument.to_str()?;
        let (name, value) = argument.split_once('=').map_or((argument, None), |(name, value)| (name, Some(value)));
        let command = Self::augment_args(clap::Command::new("run"));
        let option = command.get_arguments().find(|option| {
            option.get_long().is_some_and(|long| name.strip_prefix("--") == Some(long))
                || option.get_short().is_some_and(|short| name == format!("-{short}"))
        })?;
        Some(1 + usize::from(value.is_none() && option.get_action().takes_values()))
    }

    pub fn run_program(self, settings: &Settings) -> Result<ExitCode> {
        let program = Program::new(Path::new(&self.command[0]), self.build.as_deref(), settings)?;
        self.validate_options(&program, settings)?;
        // The signals are caught from here on, so that the directory is always removed.
        let supervisor = Supervisor::new()?;
        let directory = create_parent_directory().context("cannot create a temporary directory")?;
        let input = if self.precise { InputReplay::new()? } else { InputReplay::Inherited };
        let runner = PassRunner { supervisor: &supervisor, directory: &std::path::absolute(directory.path())?, input };
        let PassOutcome { profile, pid, status, run_count, has_missing_process } =
            match self.run_passes(&program, settings, &runner)? {
                Ok(outcome) => outcome,
                Err(build_status) => return Ok(to_exit_code(build_status)),
            };
        drop(directory);
        if supervisor.has_running_descendant()? {
            print_error(format_args!(
                "instrcc: a background process is still running; its later work is not in the profile"
            ));
        }
        if run_count < self.repeat {
            print_error(format_args!("instrcc: stopped after run {run_count} of {}, with {status}", self.repeat));
        }
        // Saving can block, on a pipe without a reader.
        supervisor.restore_signals()?;
        if profile.processes.is_empty() && program.builder == Builder::Cargo {
            // Cargo has reported a failure itself.
            if status.success() {
                print_error(format_args!("instrcc: no profile, because Cargo ran no instrumented program"));
            }
            return Ok(to_exit_code(status));
        }
        if profile.processes.is_empty() {
            let advice = match status.code() {
                _ if has_missing_process => "it ended without writing one, or is still running",
                Some(_) => "build it with instrcc, as in `instrcc gcc -O2 foo.c`",
                None => "it was killed first, or was not built with instrcc",
            };
            let message = format!("{} wrote no profile: {advice}", program.path.display());
            if status.success() {
                bail!(message);
            }
            print_error(format_args!("instrcc: {message}"));
            return Ok(to_exit_code(status));
        }
        // Under `mpirun instrcc run`, the program itself is a rank.
        let own_rank = profile.processes.iter().find(|process| process.pid == pid).and_then(|process| process.rank);
        let _ = crate::report::print_summary(&profile, &self.output.get_rank_path(own_rank));
        self.output.save_profile(&profile, own_rank)?;
        Ok(to_exit_code(status))
    }

    fn validate_options(&self, program: &Program, settings: &Settings) -> Result<()> {
        settings.validate_options()?;
        if self.precise {
            ensure!(!settings.is_probe_free(), "--precise needs counts, so it cannot be combined with --counters=none");
            ensure!(settings.time == TimeMode::Auto, "--precise takes its times from samples, so it needs --time=auto");
            ensure!(
                program.builder != Builder::None,
                "--precise builds {} twice, so it needs a source file or --build COMMAND",
                program.path.display()
            );
        }
        self.output.validate_options()
    }

    /// The inner error is the status of a failed build. The timed pass of `--precise` is first, so that it has the
    /// user's terminal, and so that the project is left with its usual instrumented build.
    fn run_passes(
        &self,
        program: &Program,
        settings: &Settings,
        runner: &PassRunner,
    ) -> Result<Result<PassOutcome, ExitStatus>> {
        let first_settings = if self.precise { &settings.to_probe_free() } else { settings };
        let mut command = match program.build_executable(first_settings, runner.directory, false)? {
            Ok(command) => command,
            Err(status) => return Ok(Err(status)),
        };
        command
            .envs((self.precise && std::env::var_os(RATE_VARIABLE).is_none()).then_some((RATE_VARIABLE, PRECISE_RATE)));
        self.add_arguments(&mut command);
        let activity = if self.precise { "timing" } else { "running" };
        let first = runner
            .run_pass(command, self.repeat, activity, |profile| program.ensure_rebuilt(profile, first_settings))?;
        if self.precise && !first.profile.processes.is_empty() {
            self.add_counted_pass(first, program, settings, runner)
        } else {
            Ok(Ok(first))
        }
    }

    /// Runs the counted pass, whose output repeats that of `timed` and is discarded, and joins the two.
    fn add_counted_pass(
        &self,
        timed: PassOutcome,
        program: &Program,
        settings: &Settings,
        runner: &PassRunner,
    ) -> Result<Result<PassOutcome, ExitStatus>> {
        let keep_only_times = |timed, status| {
            print_error(format_args!(
                "instrcc: interrupted before the counted pass ended, so the profile has no counts"
            ));
            Ok(Ok(PassOutcome { status, ..timed }))
        };
        if let Some(status) = runner.supervisor.get_interruption() {
            return keep_only_times(timed, status);
        }
        let mut command =
            match (program.build_executable(settings, runner.directory, true)?, runner.supervisor.get_interruption()) {
                (_, Some(status)) => return keep_only_times(timed, status),
                (Ok(command), None) => command,
                (Err(status), None) => return Ok(Err(status)),
            };
        let mut messages = tempfile::tempfile().context("cannot create a temporary file")?;
        self.add_arguments(command.stdout(Stdio::null()).stderr(messages.try_clone()?));
        let counted = runner
            .run_pass(command, timed.run_count, "counting", |profile| program.ensure_rebuilt(profile, settings))?;
        if let Some(status) = runner.supervisor.get_interruption() {
            return keep_only_times(timed, status);
        }
        if counted.status != timed.status {
            let _ = messages.rewind().and_then(|()| io::copy(&mut messages, &mut io::stderr()));
        }
        ensure!(
            !counted.profile.processes.is_empty(),
            "{} wrote no profile in the counted pass, and ended with {}",
            program.path.display(),
            counted.status
        );
        Ok(Ok(PassOutcome { profile: join_profiles(counted.profile, timed.profile)?, ..timed }))
    }

    /// Adds the program's arguments, and the options that its runtime reads.
    fn add_arguments(&self, command: &mut Command) {
        command.args(&self.command[1..]);
        command.envs(self.events.iter().map(|events| ("INSTRCC_EVENTS", events)));
        command.envs(self.rate.map(|rate| (RATE_VARIABLE, rate.to_string())));
        command.envs(self.wall.then_some(("INSTRCC_WALL", "1")));
    }
}
