//! Computes the counter fixup for a signal that interrupts the function and never resumes it.
//!
//! A fixup completes the probes of the current edge and block, and then records an interruption of that block.

use crate::backend::Plan;
use instrcc_planner::address_map::{CounterDelta, CounterFixup};
use instrcc_planner::plan::Probe;
use instrcc_profile::model::code::BlockId;

/// The fixup after `slot` instructions of `block`, with its `pending` probes not yet run.
pub fn compute_block_fixup<'a>(
    plan: &Plan,
    block: BlockId,
    slot: usize,
    pending: impl Iterator<Item = &'a Probe>,
) -> CounterFixup {
    let mut deltas: Vec<_> = pending.filter_map(|probe| get_delta(plan, probe)).collect();
    if let Some((counter, induction, variable)) = plan.find_enclosing_induction(block) {
        deltas.push(CounterDelta { counter, register: Some(variable.register), amount: 1 });
        if induction.block == block && slot <= variable.increment_index {
            deltas.push(CounterDelta { counter, register: None, amount: induction.step });
        }
    }
    CounterFixup { interrupted_block: Some(block), deltas }
}

/// The fixup at the start of `block`, or outside the function for `None`.
pub fn compute_entry_fixup(plan: &Plan, block: Option<BlockId>) -> CounterFixup {
    block.map_or_else(CounterFixup::default, |block| {
        compute_block_fixup(plan, block, 0, plan.block_probes[block].increment.iter())
    })
}

/// The fixup before the `pending` probes, given the `fixup` after them.
pub fn add_pending_probes(plan: &Plan, fixup: &CounterFixup, pending: &[Probe]) -> CounterFixup {
    let mut fixup = fixup.clone();
    fixup.deltas.extend(pending.iter().filter_map(|probe| get_delta(plan, probe)));
    fixup
}

/// The counter update that `probe` performs.
pub fn get_delta(plan: &Plan, probe: &Probe) -> Option<CounterDelta> {
    let get_register = |counter: usize| Some(plan.induction_variables[counter].register);
    match *probe {
        Probe::Increment(counter) => Some(CounterDelta { counter, register: None, amount: 1 }),
        Probe::InductionStart { counter, .. } => {
            Some(CounterDelta { counter, register: get_register(counter), amount: -1 })
        }
        Probe::InductionEnd(counter) => Some(CounterDelta { counter, register: get_register(counter), amount: 1 }),
        Probe::EnterLoop(..) | Probe::ExitLoop(..) | Probe::Label(_) | Probe::Call(_) => None,
    }
}
