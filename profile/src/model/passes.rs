//! Which kind of build a profile's counts and times come from.

use super::measurements::Profile;

/// The origin of a profile's measurements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pass {
    /// Counts and times of code with probes.
    #[default]
    Counted,
    /// Samples of code that was built with `--counters=none`, and no counts.
    ProbeFree,
    /// Some code has probes, and some was built with `--counters=none`.
    Mixed,
    /// The counts of a counted pass, and the times of a probe-free pass.
    Joined,
}

impl Pass {
    /// Whether all code in the profile has counts.
    pub fn has_counts(self) -> bool {
        matches!(self, Pass::Counted | Pass::Joined)
    }
}

impl Profile {
    pub fn get_pass(&self) -> Pass {
        if self.get_counted_run_count() > 0 {
            Pass::Joined
        } else if !self.processes.iter().any(|process| process.is_probe_free) {
            Pass::Counted
        } else if self.functions.iter().all(|function| self.units[function.unit].is_probe_free) {
            Pass::ProbeFree
        } else {
            Pass::Mixed
        }
    }

    /// The number of runs that the counts of a joined profile come from. It is 0 for any other profile.
    pub fn get_counted_run_count(&self) -> u64 {
        self.processes.iter().map(|process| u64::from(process.counted_run_count)).sum()
    }
}
