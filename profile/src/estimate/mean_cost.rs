//! The mean cost of some code in one run, and its variation between runs.

use crate::model::{Count, add_counts};

/// An additive cost, as means per run.
#[derive(Clone, Debug)]
pub(crate) struct MeanCost {
    pub instructions: Count,
    pub cycles: Option<i128>,
    /// The 95% measurement error of `cycles`, without the variation between runs.
    pub error: f64,
    /// For each batch of runs, its mean minus the overall mean.
    pub deviations: Vec<f64>,
}

impl MeanCost {
    /// Adds `other`. The result has no time if either operand has none.
    pub fn add_values(&mut self, other: &Self) {
        let cycles = self.cycles.zip(other.cycles).map(|(a, b)| a + b);
        self.add_known_values(other);
        self.cycles = cycles;
    }

    /// Adds `other`, and treats a missing time in it as 0.
    pub fn add_known_values(&mut self, other: &Self) {
        self.instructions = add_counts(self.instructions, other.instructions);
        self.cycles = self.cycles.map(|cycles| cycles + other.cycles.unwrap_or(0));
        self.error = self.error.hypot(other.error);
        self.deviations.iter_mut().zip(&other.deviations).for_each(|(sum, addend)| *sum += addend);
    }

    /// Clears the time of both `sides` if either has none. That time then counts in the remainder, so the changes still
    /// sum to the total.
    pub fn drop_one_sided_time(mut sides: [Self; 2]) -> [Self; 2] {
        if sides.iter().any(|side| side.cycles.is_none()) {
            for side in &mut sides {
                (side.cycles, side.error) = (None, 0.0);
                side.deviations.fill(0.0);
            }
        }
        sides
    }

    pub fn subtract_part(&self, part: &Self) -> Self {
        Self {
            instructions: self.instructions.zip(part.instructions).map(|(whole, part)| whole.saturating_sub(part)),
            cycles: self.cycles.map(|cycles| cycles - part.cycles.unwrap_or(0)),
            error: self.error.hypot(part.error),
            deviations: self.deviations.iter().zip(&part.deviations).map(|(whole, part)| whole - part).collect(),
        }
    }
}
