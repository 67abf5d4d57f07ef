//! Maps ranges of the instrumented code to the original instructions, and to the counter adjustments that are needed
//! if a signal interrupts the function there and never resumes it.

use crate::flow::counters::CounterId;
use instrcc_profile::model::code::BlockId;

/// A code range with one fixup: consecutive original instructions, or part of a probe.
#[derive(Clone, Debug, Default)]
pub struct AddressMapEntry {
    pub fragment: usize,
    /// The index in the function of the instruction that starts the range, or that follows the probe.
    pub first_instruction: usize,
    /// 0 in a probe.
    pub instruction_count: usize,
    pub fixup: CounterFixup,
}

/// Restores flow conservation after an interruption.
#[derive(Clone, Debug, Default)]
pub struct CounterFixup {
    /// The block that flow ends in, once `deltas` are applied.
    pub interrupted_block: Option<BlockId>,
    pub deltas: Vec<CounterDelta>,
}

/// Adds `amount` to `counter`, multiplied by the value of `register` if there is one.
#[derive(Clone, Copy, Debug)]
pub struct CounterDelta {
    pub counter: CounterId,
    pub register: Option<u8>,
    pub amount: i64,
}
