//! The code and counts of a source loop in one of the two profiles.

use crate::model::{Count, divide_counts};
use crate::query::Role;

/// The counts of a source loop in one profile, as means per run.
#[derive(Clone, Debug)]
pub struct LoopSide {
    /// The id of the hottest copy in that profile's report. `None` if that build has no machine loop for it.
    pub id: Option<String>,
    pub entries: Count,
    /// The sum over all machine loops in `parts`.
    pub iterations: Count,
    pub vector_bits: Option<u32>,
    /// Bodies come first, the hottest of them first.
    pub parts: Vec<RegionCost>,
}

/// The cost of a machine loop, or of straight-line code that does part of a source loop's work.
#[derive(Clone, Debug)]
pub struct RegionCost {
    /// The loop id, or `None` for straight-line code.
    pub id: Option<String>,
    /// The symbol of the containing function.
    pub symbol: String,
    pub role: Role,
    pub vector_bits: Option<u32>,
    pub entries: Count,
    pub iterations: Count,
    pub instructions: Count,
    pub cycles: Option<i128>,
    /// An index into the profile's functions.
    pub function: usize,
    /// The executed instructions of `function` that belong to this region.
    pub instruction_indices: Vec<usize>,
}

impl LoopSide {
    /// Iterations per entry.
    pub fn get_mean_trips(&self) -> Option<f64> {
        divide_counts(self.iterations, self.entries)
    }
}
