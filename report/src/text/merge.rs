//! The messages of `instrcc merge`.

use super::locations::join_distinct_items;
use super::numbers::{format_plural, format_thousands};
use instrcc_profile::Profile;
use instrcc_profile::diff::configuration::{ConfigurationDifference, find_build_differences};
use instrcc_profile::merge::find_conflicting_modules;
use instrcc_profile::model::code::{Code, Instruction};
use instrcc_profile::names::{escape_unprintable, shorten_symbol};
use std::collections::{BTreeSet, HashMap};

/// `2 runs, 8 processes, 4 MPI ranks`.
pub fn describe_contents(profile: &Profile) -> String {
    let runs = describe_passes(profile).unwrap_or_else(|| format_plural(count_runs(profile), "run"));
    let parts = [runs, format_plural(profile.processes.len() as u64, "process")];
    parts.into_iter().chain(describe_ranks(profile)).collect::<Vec<_>>().join(", ")
}

fn count_runs(profile: &Profile) -> u64 {
    BTreeSet::from_iter(profile.processes.iter().map(|process| process.repetition)).len() as u64
}

/// Which pass gave which figures. `None` unless `profile` is joined.
pub fn describe_passes(profile: &Profile) -> Option<String> {
    let (counted_run_count, run_count) = (profile.get_counted_run_count(), count_runs(profile));
    let scaling = if counted_run_count == run_count { String::new() } else { format!(" (scaled to {run_count})") };
    let [counted, timed] = [counted_run_count, run_count].map(|count| format_plural(count, "run"));
    (counted_run_count > 0).then(|| format!("counts from {counted} with probes{scaling}, times from {timed} without"))
}

pub fn describe_ranks(profile: &Profile) -> Option<String> {
    let job = profile.get_mpi_job()?;
    let missing = if job.missing_count > 0 {
        format!(" ({} MISSING)", format_thousands(job.missing_count))
    } else {
        String::new()
    };
    Some(format_plural(job.rank_count, "MPI rank") + &missing)
}

/// `-O2 -> -O3`.
pub fn format_difference(difference: &ConfigurationDifference) -> String {
    let [before, after] =
        [&difference.before, &difference.after].map(|values| match join_distinct_items(values.iter().cloned()) {
            text if text.is_empty() => "(none)".to_owned(),
            text => text,
        });
    format!("{before} -> {after}")
}

/// Why `profiles` come from different builds. `None` if they come from the same build.
pub fn describe_build_difference(profiles: [&Profile; 2]) -> Option<String> {
    let [first, second] = find_conflicting_modules(profiles)?.map(|module| module.get_file_name());
    let mut reasons = Vec::from_iter((first != second).then(|| format!("program {first} -> {second}")));
    let differences = find_build_differences(profiles);
    reasons.extend(
        differences.iter().map(|difference| format!("{} {}", difference.property, format_difference(difference))),
    );
    if differences.is_empty() {
        reasons.push(match find_changed_function(profiles) {
            Some(name) => format!("the code of {name} differs"),
            None => format!("the code or the source lines of {first} differ"),
        });
    }
    Some(escape_unprintable(&reasons.join(", ")).into())
}

fn find_changed_function([first, second]: [&Profile; 2]) -> Option<String> {
    let earlier: HashMap<_, _> =
        first.functions.iter().map(|function| (&function.code.symbol, &function.code)).collect();
    let mut later = second.functions.iter().map(|function| &function.code);
    let has_other_mnemonics = |a: &Code, b: &Code| {
        !a.instructions.iter().map(Instruction::get_mnemonic).eq(b.instructions.iter().map(Instruction::get_mnemonic))
    };
    let changed =
        later.find(|code| earlier.get(&code.symbol).is_some_and(|earlier| has_other_mnemonics(earlier, code)))?;
    Some(shorten_symbol(&changed.symbol))
}
