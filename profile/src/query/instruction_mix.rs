//! The loads, stores and calls of a loop.

use crate::model::code::{Instruction, traits};
use crate::model::{Count, add_counts};

/// Executed instructions by kind. A read-modify-write instruction counts as both a load and a store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InstructionMix {
    pub loads: Count,
    pub stores: Count,
    pub calls: Count,
}

impl InstructionMix {
    pub(super) const ZERO: Self = Self { loads: Some(0), stores: Some(0), calls: Some(0) };

    pub(super) fn add_instruction(&mut self, instruction: &Instruction, count: Count) {
        let sums = [&mut self.loads, &mut self.stores, &mut self.calls];
        for (sum, kind) in sums.into_iter().zip([traits::LOAD, traits::STORE, traits::CALL]) {
            if instruction.traits & kind != 0 {
                *sum = add_counts(*sum, count);
            }
        }
    }
}
