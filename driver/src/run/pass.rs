//! Runs one build of the program several times, and sums the profiles.

use super::gathering::Gatherer;
use super::input_replay::InputReplay;
use super::supervisor::Supervisor;
use crate::progress;
use anyhow::{Context, Result};
use instrcc_profile::Profile;
use instrcc_profile::merge::Merger;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus};

/// What all passes share.
pub struct PassRunner<'a> {
    pub supervisor: &'a Supervisor,
    /// The parent of the run directories.
    pub directory: &'a Path,
    pub input: InputReplay,
}

/// The result of all runs of one pass.
pub struct PassOutcome {
    pub profile: Profile,
    /// The process id and the status of the last run's command.
    pub pid: u32,
    pub status: ExitStatus,
    /// It is less than requested if a run failed.
    pub run_count: u32,
    pub has_missing_process: bool,
}

impl PassRunner<'_> {
    /// Runs `command` until it fails, at most `run_count` times. `check_profile` gets the profile of each run.
    pub fn run_pass(
        &self,
        mut command: Command,
        run_count: u32,
        activity: &'static str,
        check_profile: impl Fn(&Profile) -> Result<()>,
    ) -> Result<PassOutcome> {
        let mut merger = Merger::default();
        let (mut pid, mut status) = (0, ExitStatus::default());
        let mut gatherers = Vec::new();
        let progress = progress::create_bar(activity, run_count.into());
        for repetition in 0..run_count {
            progress.set_position(repetition.into());
            let mut gatherer = Gatherer::new(self.directory).context("cannot create a temporary directory")?;
            command.env("INSTRCC_OUT", gatherer.get_output_pattern()).stdin(self.input.open_input()?);
            (pid, status) = self.supervisor.run_command(&mut command, &mut gatherer)?;
            let mut profile = gatherer.collect_all_processes(pid)?;
            check_profile(&profile)?;
            if let Some(process) = profile.processes.first_mut() {
                process.missing_process_count = gatherer.missing_count;
                // The runtime appends a signal's name.
                let own_termination = process.termination.split(" (").next();
                process.command_termination = describe_failure(status).filter(|text| own_termination != Some(text));
            }
            gatherers.push(gatherer);
            merger.add_profile(profile, repetition);
            // A script must not take an interrupted run for a complete one.
            status = self.supervisor.get_interruption().unwrap_or(status);
            if !status.success() {
                break;
            }
        }
        let late_count = gatherers.iter().map(Gatherer::count_late_processes).sum::<Result<u32>>()?;
        let mut profile = merger.into_profile();
        if let Some(process) = profile.processes.first_mut() {
            process.missing_process_count += late_count;
        }
        let has_missing_process = gatherers.iter().any(|gatherer| gatherer.missing_count > 0);
        Ok(PassOutcome { profile, pid, status, run_count: gatherers.len() as u32, has_missing_process })
    }
}

/// `exit N` or `signal N`, unless `status` is a success.
fn describe_failure(status: ExitStatus) -> Option<String> {
    match status.signal() {
        Some(number) => Some(format!("signal {number}")),
        None => status.code().filter(|&code| code != 0).map(|code| format!("exit {code}")),
    }
}
