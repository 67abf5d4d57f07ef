//! Detects profiles of different builds.

use crate::model::{Module, Profile};

/// One module of each profile, if the two show that the profiles are of different builds. Runs of one program may load
/// different libraries, but not two builds of the same library.
pub fn find_conflicting_modules(profiles: [&Profile; 2]) -> Option<[&Module; 2]> {
    let [first, second] = [0, 1].map(|side| {
        let is_shared = |module: &Module| profiles[1 - side].modules.iter().any(|other| other.build == module.build);
        profiles[side].modules.iter().filter(|module| !is_shared(module)).collect::<Vec<_>>()
    });
    let iter_pairs = || first.iter().flat_map(|&a| second.iter().map(move |&b| [a, b]));
    let are_disjoint = first.len() == profiles[0].modules.len();
    let same_name = iter_pairs().find(|[a, b]| a.get_file_name() == b.get_file_name());
    same_name.or_else(|| iter_pairs().find(|pair| are_disjoint || !pair.iter().any(|module| module.is_library())))
}
