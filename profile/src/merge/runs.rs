//! Groups processes into runs, and sums many runs.

use super::{ProfileBuilder, batches};
use crate::model::{Process, Profile};
use rustc_hash::{FxHashMap, FxHashSet};

/// Sums any number of profiles. It holds only the sum of the earlier runs and the sum of the current run.
#[derive(Default)]
pub struct Merger {
    earlier: ProfileBuilder,
    current: ProfileBuilder,
    run: u32,
}

impl Merger {
    /// Adds the processes of `profile` to run number `run`. If it has several runs, they are numbered from `run`.
    pub fn add_profile(&mut self, mut profile: Profile, run: u32) {
        if run != self.run {
            self.close_run();
            self.run = run;
        }
        batches::shift_runs(&mut profile, run);
        self.current.add_profile(profile);
    }

    /// The sum of the earlier runs, and that of the current run.
    pub fn get_partial_sums(&self) -> [&Profile; 2] {
        [&self.earlier.profile, &self.current.profile]
    }

    /// The sum of all added profiles.
    pub fn into_profile(mut self) -> Profile {
        self.close_run();
        self.earlier.into_profile()
    }

    fn close_run(&mut self) {
        self.earlier.add_profile(std::mem::take(&mut self.current).profile);
    }
}

/// Assigns run numbers to profiles. A run is a process with its forked children, or an MPI job. The nth profile of each
/// rank belongs to the nth job.
#[derive(Default)]
pub struct RunClassifier {
    next: u32,
    fork_groups: FxHashMap<u64, (u32, FxHashSet<u32>)>,
    /// Keyed by world size.
    jobs: FxHashMap<u32, JobHistory>,
    /// How many profiles had a process that was seen before.
    pub duplicate_count: u64,
}

#[derive(Default)]
struct JobHistory {
    runs: Vec<u32>,
    times_seen: FxHashMap<u32, usize>,
}

impl RunClassifier {
    /// The run number to pass to [`Merger::add_profile`].
    pub fn assign_run(&mut self, profile: &Profile) -> u32 {
        let processes = &profile.processes;
        let is_duplicate = |process: &Process| {
            self.fork_groups.get(&process.fork_group_id).is_some_and(|(_, pids)| pids.contains(&process.pid))
        };
        let is_duplicate = processes.iter().any(is_duplicate);
        self.duplicate_count += u64::from(is_duplicate);
        let last_run = processes.iter().map(|process| process.repetition).max().unwrap_or(0);
        let fork_group = processes.first().and_then(|process| self.fork_groups.get(&process.fork_group_id));
        let run = match fork_group.filter(|_| !is_duplicate) {
            _ if last_run > 0 => self.allocate_runs(last_run),
            Some(&(run, _)) => run,
            None => self.assign_job_run(processes).unwrap_or_else(|| self.allocate_runs(0)),
        };
        for process in processes {
            let (group_run, pids) = self.fork_groups.entry(process.fork_group_id).or_default();
            if std::mem::replace(group_run, run) != run {
                pids.clear();
            }
            pids.insert(process.pid);
        }
        run
    }

    fn assign_job_run(&mut self, processes: &[Process]) -> Option<u32> {
        let iter_ranks = || processes.iter().filter_map(|process| process.rank);
        let jobs = self.jobs.entry(iter_ranks().next()?.world_size).or_default();
        let job = iter_ranks().map(|rank| jobs.times_seen.get(&rank.number).copied().unwrap_or(0)).max()?;
        jobs.times_seen.extend(iter_ranks().map(|rank| (rank.number, job + 1)));
        if job == jobs.runs.len() {
            jobs.runs.push(self.next);
            self.next = self.next.saturating_add(1);
        }
        Some(jobs.runs[job])
    }

    /// Reserves `last_run + 1` run numbers and returns the first. It is aligned, so that no batch is split.
    fn allocate_runs(&mut self, last_run: u32) -> u32 {
        let first = self.next.checked_next_multiple_of(batches::get_batch_size(last_run)).unwrap_or(u32::MAX);
        self.next = first.saturating_add(last_run).saturating_add(1);
        first
    }
}
