//! Determines the vector width of a loop.

use crate::model::Count;
use crate::model::code::{Instruction, traits};

const WIDTHS: [(u8, u32); 3] = [(traits::VECTOR_512, 512), (traits::VECTOR_256, 256), (traits::VECTOR_128, 128)];
/// At least one instruction in this many must be vector arithmetic. Moves of 128 bits do not count
/// as such, so even a plain vector loop may have only one in seven.
const MAX_INSTRUCTIONS_PER_VECTOR_OPERATION: u64 = 10;

/// For each of [`WIDTHS`], how many instructions of that width were executed.
#[derive(Clone, Copy, Default)]
pub(super) struct VectorWork([u64; WIDTHS.len()]);

impl VectorWork {
    pub fn add_instruction(&mut self, instruction: &Instruction, count: Count) {
        for (executed, (bit, _)) in self.0.iter_mut().zip(WIDTHS) {
            if instruction.traits & bit != 0 {
                *executed = executed.saturating_add(count.unwrap_or(1));
            }
        }
    }

    /// The largest width such that instructions at least that wide are a significant part of `nest_instructions`. That
    /// count includes inner loops, because the scalar loop around a vector loop holds its broadcasts and reductions.
    pub fn get_vector_bits(&self, nest_instructions: Count) -> Option<u32> {
        let min_count = nest_instructions.unwrap_or(0).div_ceil(MAX_INSTRUCTIONS_PER_VECTOR_OPERATION).max(1);
        let mut at_least_this_wide = 0_u64;
        self.0.into_iter().zip(WIDTHS).find_map(|(executed, (_, bits))| {
            at_least_this_wide = at_least_this_wide.saturating_add(executed);
            (at_least_this_wide >= min_count).then_some(bits)
        })
    }
}
