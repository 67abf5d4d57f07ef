//! The change in cost between two profiles.

use crate::model::{Count, Cycles, sum_counts};

/// Self cost as `[before, after]`. Code that was not executed costs 0, and `None` means not measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Change {
    /// Negative for a remainder if the rows' estimates sum to more than the total.
    pub cycles: [Option<i128>; 2],
    /// The margin of error of the change in cycles. All margins of one diff hold simultaneously with 95% confidence.
    pub error: Cycles,
    /// `None` without times, or if the change exceeds `error` but a profile has only one run.
    pub verdict: Option<Verdict>,
    pub instructions: [Count; 2],
}

/// The result of the significance test on a change in cycles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Faster,
    Slower,
    WithinNoise,
}

/// `after - before`, where both are known.
pub fn compute_delta<T: Into<i128>>([before, after]: [Option<T>; 2]) -> Option<i128> {
    Some(after?.into() - before?.into())
}

impl Verdict {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Faster => "faster",
            Self::Slower => "slower",
            Self::WithinNoise => "noise",
        }
    }
}

impl Change {
    /// The sum of `changes`, with no verdict. Cycles are `None` only if they are `None` in every row.
    pub fn sum_changes<'c>(changes: impl Iterator<Item = &'c Self> + Clone) -> Self {
        Self {
            cycles: [0, 1].map(|side| {
                let known = changes.clone().filter_map(|change| change.cycles[side]);
                known.reduce(i128::saturating_add)
            }),
            error: Cycles::ZERO,
            verdict: None,
            instructions: [0, 1].map(|side| sum_counts(changes.clone().map(|c| c.instructions[side]))),
        }
    }

    /// The change in cycles, if it is larger than its error.
    pub fn get_significant_delta(&self) -> Option<i128> {
        compute_delta(self.cycles).filter(|_| self.verdict != Some(Verdict::WithinNoise))
    }

    /// Adds to `error` the time that may only have moved between this row and `counterparts`: their changes of the
    /// opposite sign. The verdict holds only if the rest of the change is still significant.
    pub(crate) fn discount_moved_time(&mut self, counterparts: impl IntoIterator<Item = Self>) {
        let Some(delta) = self.get_significant_delta() else { return };
        let (mut moved, mut error) = (0, self.error.to_f64());
        for other in counterparts {
            if let Some(opposite) = compute_delta(other.cycles).filter(|other| other.signum() == -delta.signum()) {
                moved += opposite.abs();
                error = error.hypot(other.error.to_f64());
            }
        }
        self.error = Cycles(error as u64) + Cycles(moved.min(delta.abs()) as u64);
        if delta.abs() <= self.error.0.into() {
            self.verdict = Some(Verdict::WithinNoise);
        }
    }

    /// Whether the instruction count is equal and the change in cycles is not significant.
    pub fn is_unchanged(&self) -> bool {
        self.get_significant_delta().is_none() && compute_delta(self.instructions) == Some(0)
    }

    /// Sorts the largest change first: by its share of the cycles of `total` if it is significant, and else by its
    /// share of the instructions.
    pub(crate) fn get_sort_key(&self, total: &Self) -> impl Ord + use<> {
        let get_share = |change: i128, whole: Option<i128>| change.abs() as f64 / whole.unwrap_or(0).max(1) as f64;
        let instructions = compute_delta(self.instructions).unwrap_or(0);
        let size = match self.get_significant_delta() {
            Some(cycles) => get_share(cycles, total.cycles[0].max(total.cycles[1])),
            None => get_share(instructions, total.instructions[0].max(total.instructions[1]).map(i128::from)),
        };
        // The bit patterns of non-negative floats have the same order as their values.
        std::cmp::Reverse((size.to_bits(), instructions.abs(), self.instructions[1]))
    }
}
