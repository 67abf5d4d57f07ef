//! The costs that a diff compares.

use super::Change;

/// The cost that a threshold or a split by factor refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiffMetric {
    Instructions,
    Cycles,
}

impl DiffMetric {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Instructions => "instructions",
            Self::Cycles => "cycles",
        }
    }

    /// The values of this metric in `change`, as `[before, after]`.
    pub fn get_values(self, change: &Change) -> [Option<i128>; 2] {
        match self {
            Self::Instructions => change.instructions.map(|side| side.map(i128::from)),
            Self::Cycles => change.cycles,
        }
    }
}
