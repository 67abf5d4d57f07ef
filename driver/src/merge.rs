//! `instrcc merge`: adds up runs, processes and MPI ranks of one build, and joins its passes.

use crate::output::Output;
use crate::progress;
use anyhow::{Context, Result, bail, ensure};
use instrcc_profile::Profile;
use instrcc_profile::merge::{Merger, RunClassifier, join_passes};
use instrcc_profile::model::Pass;
use instrcc_profile::model::code::TimeMode;
use instrcc_profile::names::escape_unprintable;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct MergeArgs {
    /// Profiles of one build, such as prof.out.rank*
    #[arg(value_name = "PROFILE", required = true)]
    profiles: Vec<PathBuf>,
    #[command(flatten)]
    output: Output,
    /// Take all as processes of one run. Otherwise only MPI ranks and forked children share a run
    #[arg(long)]
    one_run: bool,
}

impl MergeArgs {
    pub fn run_merge(self) -> Result<ExitCode> {
        self.output.validate_options()?;
        let mut sums = BTreeMap::<Pass, (Merger, RunClassifier)>::new();
        let progress = progress::create_bar("merging", self.profiles.len() as u64);
        for path in &self.profiles {
            let profile = Profile::read(path)?;
            let name = path.to_string_lossy();
            let pass = profile.get_pass();
            if let Some(&earlier) = sums.keys().find(|&&earlier| earlier != pass && earlier.max(pass) > Pass::ProbeFree)
            {
                let (name, contents) = (escape_unprintable(&name), [pass, earlier].map(describe_pass));
                bail!("{name} has {}, but a profile before it has {}", contents[0], contents[1]);
            }
            let (merger, classifier) = sums.entry(pass).or_default();
            if let Some(reason) = merger
                .get_partial_sums()
                .iter()
                .find_map(|sum| instrcc_report::describe_build_difference([sum, &profile]))
            {
                let problem = "is not of the same build as the profiles before it";
                bail!("{} {problem}: {reason}; `instrcc diff` compares builds", escape_unprintable(&name));
            }
            if self.one_run && profile.processes.iter().any(|process| process.repetition > 0) {
                bail!("{} holds several runs, which --one-run cannot combine into one", escape_unprintable(&name));
            }
            let run = classifier.assign_run(&profile);
            merger.add_profile(profile, if self.one_run { 0 } else { run });
            progress.inc(1);
        }
        let duplicate_count: u64 = sums.values().map(|(_, classifier)| classifier.duplicate_count).sum();
        let mut passes = sums.into_values().map(|(merger, _)| merger.into_profile());
        let first = passes.next().context("expected at least one profile")?;
        let merged = passes.try_fold(first, join_profiles)?;
        self.output.save_profile(&merged, None)?;
        drop(progress);
        crate::process::print_error(format_args!(
            "{}: {}",
            escape_unprintable(&self.output.path.to_string_lossy()),
            instrcc_report::describe_contents(&merged)
        ));
        if duplicate_count > 0 {
            crate::process::print_error(format_args!(
                "instrcc: warning: {duplicate_count} of the profiles repeat a process of an earlier one"
            ));
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn describe_pass(pass: Pass) -> &'static str {
    match pass {
        Pass::Counted => "only code with probes",
        Pass::ProbeFree => "only code built with --counters=none",
        Pass::Mixed => "both code with probes and code built with --counters=none",
        Pass::Joined => "passes that are already joined",
    }
}

/// Joins the counts of `counted` with the times of `probe_free`, if both did the same work.
pub fn join_profiles(counted: Profile, probe_free: Profile) -> Result<Profile> {
    const PROBLEM: &str = "cannot join the passes, which did different work";
    let passes = [counted.get_pass(), probe_free.get_pass()];
    ensure!(
        passes == [Pass::Counted, Pass::ProbeFree],
        "cannot join the passes: the counted one has {}, and the timed one has {}",
        describe_pass(passes[0]),
        describe_pass(passes[1])
    );
    // A build's hash includes its time mode. With another mode, the join compares only the sampled functions.
    if counted.units.iter().all(|unit| unit.time_mode == TimeMode::Auto) {
        let difference = instrcc_report::describe_build_difference([&counted, &probe_free]);
        ensure!(difference.is_none(), "{PROBLEM}: {}", difference.unwrap_or_default());
    }
    join_passes(counted, probe_free).or_else(|error| bail!("{PROBLEM}: {}", escape_unprintable(&error.to_string())))
}
