//! Checks that two profiles are of complete runs with comparable measurements, which a threshold needs.

use super::configuration::{LEVEL, PROBES, TERMINATION, TIMING};
use super::thresholds::SIDE_NAMES;
use super::{Comparison, Diff, DiffMetric, ThresholdError};
use crate::Profile;
use crate::model::Process;
use crate::names::{get_original_symbol, shorten_symbol};
use std::collections::{BTreeMap, BTreeSet};

impl Comparison<'_> {
    pub(super) fn ensure_comparable(&self, metric: DiffMetric, diff: &Diff) -> Result<(), ThresholdError> {
        let has_difference = |property| diff.differences.iter().any(|difference| difference.property == property);
        let profiles = self.builds.each_ref().map(|build| build.analysis.profile);
        let incomplete = profiles.iter().position(|profile| {
            profile.processes.iter().any(|process| process.partial || process.missing_process_count > 0)
                || profile.get_mpi_job().is_some_and(|job| job.missing_count > 0)
        });
        for (side, profile) in profiles.iter().enumerate() {
            if profile.functions.is_empty() {
                return Err(ThresholdError::NothingRan(SIDE_NAMES[side]));
            }
            if let Some(symbol) = find_newly_uninstrumented_function(profiles[1 - side], profile) {
                return Err(ThresholdError::Uninstrumented(shorten_symbol(symbol), SIDE_NAMES[side]));
            }
        }
        let processors =
            profiles.map(|profile| BTreeSet::from_iter(profile.processes.iter().map(|process| &process.processor)));
        let failure = (0..2).find_map(|side| Some((SIDE_NAMES[side], find_command_failure(profiles[side])?)));
        let successes = [0, 1].map(|side| {
            let processes = profiles[side].processes.iter();
            processes.filter(|process| !has_failed(process)).count() as u64 / diff.runs[side]
        });
        match incomplete {
            _ if has_difference(LEVEL) => Err(ThresholdError::DifferentLevels),
            Some(side) => Err(ThresholdError::Incomplete(SIDE_NAMES[side])),
            None if has_difference(TERMINATION) => Err(ThresholdError::DifferentTerminations),
            None if let Some((side, termination)) = failure => {
                Err(ThresholdError::FailedCommand(side, termination.into()))
            }
            None if successes[1] < successes[0] => Err(ThresholdError::FewerProcesses(successes[0], successes[1])),
            None if metric == DiffMetric::Instructions => Ok(()),
            None if !diff.is_timed() => Err(ThresholdError::Untimed),
            None if has_difference(TIMING) || has_difference(PROBES) || processors[0] != processors[1] => {
                Err(ThresholdError::DifferentClocks)
            }
            None if !self.noise.is_repeated() => Err(ThresholdError::SingleRun),
            None => Ok(()),
        }
    }
}

fn has_failed(process: &Process) -> bool {
    process.termination.starts_with("signal")
        || process.termination.strip_prefix("exit ").is_some_and(|code| code != "0")
}

/// The termination of the command, if it failed in any run. A script may expect one of its programs to fail.
fn find_command_failure(profile: &Profile) -> Option<&str> {
    let mut runs = BTreeMap::<u32, Vec<&Process>>::new();
    profile.processes.iter().for_each(|process| runs.entry(process.repetition).or_default().push(process));
    runs.into_values().find_map(|processes| {
        let first = processes[0];
        let is_command = processes.iter().all(|process| process.fork_group_id == first.fork_group_id);
        let reported = processes.iter().find_map(|process| process.command_termination.as_deref());
        reported.or((is_command && has_failed(first)).then_some(&first.termination))
    })
}

/// A function that ran in `profile`, and has no probes in the `other`.
fn find_newly_uninstrumented_function<'p>(profile: &'p Profile, other: &Profile) -> Option<&'p str> {
    let collect_uninstrumented = |profile: &Profile| {
        BTreeSet::from_iter(profile.uninstrumented.iter().map(|(_, code)| get_original_symbol(&code.symbol)))
    };
    let lost = &collect_uninstrumented(other) - &collect_uninstrumented(profile);
    let mut symbols = profile.functions.iter().map(|function| function.code.symbol.as_str());
    symbols.find(|symbol| !lost.is_empty() && lost.contains(&get_original_symbol(symbol)))
}
