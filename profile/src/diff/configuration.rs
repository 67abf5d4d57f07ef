//! Differences in build and run configuration that may explain a change between two profiles.

use crate::Profile;
use crate::model::code::Unit;
use crate::model::{Pass, Process};
use serde::Serialize;
use std::collections::BTreeSet;

/// A property whose sets of values differ between the profiles.
#[derive(Clone, Debug, Serialize)]
pub struct ConfigurationDifference {
    #[serde(rename = "what")]
    pub property: &'static str,
    pub before: BTreeSet<String>,
    pub after: BTreeSet<String>,
}

/// The [`ConfigurationDifference::property`] of `--level`.
pub const LEVEL: &str = "level";
/// The [`ConfigurationDifference::property`] of `--time`.
pub const TIMING: &str = "timing";
/// The [`ConfigurationDifference::property`] of whether the timed code had probes.
pub const PROBES: &str = "timed";
/// The [`ConfigurationDifference::property`] of how the processes terminated.
pub const TERMINATION: &str = "ending";

/// The build differences, followed by those in probes, arguments, MPI ranks, machine and termination.
pub fn find_differences(profiles: [&Profile; 2]) -> Vec<ConfigurationDifference> {
    let compare_processes = |property, value: fn(&Process) -> Option<String>| {
        compare_values(property, profiles.map(|profile| profile.processes.iter().filter_map(value).collect()))
    };
    let get_probe_mode = |profile: &Profile| match profile.get_pass() {
        Pass::Counted => "with probes",
        Pass::ProbeFree | Pass::Joined => "without probes",
        Pass::Mixed => "partly without probes",
    };
    let run_differences = [
        compare_values(PROBES, profiles.map(|profile| [get_probe_mode(profile).to_owned()].into())),
        compare_processes("arguments", |process| Some(process.command.get(1..).unwrap_or_default().join(" "))),
        compare_processes("ranks", |process| Some(process.rank?.world_size.to_string())),
        compare_processes("machine", |process| Some(format!("{} ({})", process.host, process.processor))),
        compare_processes(TERMINATION, |process| Some(process.describe_termination())),
    ];
    find_build_differences(profiles).into_iter().chain(run_differences.into_iter().flatten()).collect()
}

/// The differences in compiler, flags, macros, time mode and level.
pub fn find_build_differences(profiles: [&Profile; 2]) -> Vec<ConfigurationDifference> {
    let compare_units = |property, value: fn(&Unit) -> String| {
        compare_values(property, profiles.map(|profile| profile.units.iter().map(value).collect()))
    };
    let all = [
        compare_units("compiler", |unit| unit.compiler.clone()),
        compare_units("flags", Unit::format_flags_without_macros),
        compare_values("macros", find_unshared_macros(profiles)),
        compare_units(TIMING, |unit| format!("--time={:?}", unit.time_mode).to_lowercase()),
        compare_units(LEVEL, |unit| unit.level.to_option()),
    ];
    all.into_iter().flatten().collect()
}

/// The macros that only one side defines. Macros are per file, and a file may have executed in only one profile, so
/// only units with the same file name are compared. If no name is shared, all units are.
fn find_unshared_macros(profiles: [&Profile; 2]) -> [BTreeSet<String>; 2] {
    let get_file_name = |unit: &Unit| unit.source.rsplit('/').next().unwrap_or_default().to_owned();
    let [before, after] = profiles.map(|profile| BTreeSet::from_iter(profile.units.iter().map(get_file_name)));
    let shared = &before & &after;
    let macros = profiles.map(|profile| {
        let units = profile.units.iter().map(|unit| (shared.get(&get_file_name(unit)), unit));
        let compared = units.filter(|(name, _)| name.is_some() || shared.is_empty());
        BTreeSet::from_iter(compared.flat_map(|(name, unit)| unit.iter_macros().map(move |flag| (name, flag))))
    });
    [0, 1].map(|side| macros[side].difference(&macros[1 - side]).map(|&(_, flag)| flag.to_owned()).collect())
}

fn compare_values(property: &'static str, [before, after]: [BTreeSet<String>; 2]) -> Option<ConfigurationDifference> {
    (before != after).then_some(ConfigurationDifference { property, before, after })
}
