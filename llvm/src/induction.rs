//! Finds induction variables with a constant step, from which a loop's iteration count follows without a counter.

use crate::cfg::FunctionCfg;
use crate::ffi;
use inkwell::IntPredicate;
use inkwell::module::Module;
use inkwell::values::{BasicValue, BasicValueEnum, InstructionOpcode as Op, InstructionValue};
use instrcc_planner::flow::block_frequency::BlockFrequencies;
use instrcc_planner::flow::counters::InductionCounter;
use instrcc_planner::flow::graph::{Arc, EdgeId};
use instrcc_planner::flow::loops::LoopForest;
use instrcc_planner::plan::{MAX_INDUCTION_STEP, MIN_INDUCTION_TRIP_COUNT};
use instrcc_profile::model::code::{BlockId, LoopId};

#[derive(Clone, Copy)]
pub struct Induction<'c> {
    pub counter: InductionCounter,
    pub phi: InstructionValue<'c>,
    /// The `phi` plus the step.
    next: InstructionValue<'c>,
    /// Whether a value narrower than 64 bits is sign-extended or zero-extended.
    pub is_signed: bool,
    /// The initial value, if it is the same constant on every entry edge. Those edges then need no probe.
    pub start: Option<i64>,
}

fn get_constant(value: BasicValueEnum, is_signed: bool) -> Option<i64> {
    let BasicValueEnum::IntValue(integer) = value else { return None };
    let integer = Some(integer).filter(|integer| integer.get_type().get_bit_width() <= 64)?;
    if is_signed {
        integer.get_sign_extended_constant()
    } else {
        integer.get_zero_extended_constant().map(|n| n as i64)
    }
}

/// The step from `phi` to `next`, and whether it is signed. A value narrower than 64 bits needs `nsw` or `nuw`.
fn get_step(module: &Module, phi: InstructionValue, next: InstructionValue) -> Option<(i64, bool)> {
    let base = ffi::get_operand(next, 0)
        .filter(|base| next.get_num_operands() == 2 && base.as_instruction_value() == Some(phi))?;
    let step = get_constant(ffi::get_operand(next, 1)?, true)?;
    match (next.get_opcode(), base) {
        (Op::GetElementPtr, BasicValueEnum::PointerValue(_)) => {
            Some((step.checked_mul(ffi::get_gep_element_size(module, next)?)?, true))
        }
        (Op::Add, BasicValueEnum::IntValue(base)) => {
            let is_signed = base.get_type().get_bit_width() == 64 || next.get_no_signed_wrap_flag() == Ok(true);
            (is_signed || (step > 0 && next.get_no_unsigned_wrap_flag() == Ok(true))).then_some((step, is_signed))
        }
        _ => None,
    }
}

/// Selects a phi in the header of the innermost, closed loop `id`.
pub fn find_induction<'c>(
    module: &Module,
    cfg: &FunctionCfg<'c>,
    forest: &LoopForest,
    frequencies: &BlockFrequencies,
    id: LoopId,
) -> Option<Induction<'c>> {
    let loop_info = &forest.loops[id];
    let &[header] = &loop_info.headers[..] else { return None };
    // An unreachable block can branch to a block of the loop other than the header.
    let mut incoming_arcs = loop_info.nodes.iter().flat_map(|&node| forest.iterate_incoming(node));
    if incoming_arcs.any(|arc| arc.to != Some(header) && !forest.contains(id, arc.from)) {
        return None;
    }
    let (latches, entries): (Vec<&_>, Vec<&_>) =
        forest.iterate_incoming(header).partition(|arc| forest.contains(id, arc.from));
    if frequencies.by_node[header]
        < MIN_INDUCTION_TRIP_COUNT * entries.iter().map(|arc| frequencies.get_arc_frequency(arc)).sum::<f64>()
    {
        return None;
    }
    let to_induction = |phi: InstructionValue<'c>| {
        let get_common_incoming = |arcs: &[&Arc]| {
            let mut values = arcs.iter().map(|arc| ffi::get_incoming_value(phi, cfg.blocks.get(arc.from?)?.ir_block));
            values.next()?.filter(|&first| values.all(|value| value == Some(first)))
        };
        let next = get_common_incoming(&latches)?.as_instruction_value()?;
        let (step, is_signed) =
            get_step(module, phi, next).filter(|(step, _)| (1..=MAX_INDUCTION_STEP).contains(&step.unsigned_abs()))?;
        let start = get_common_incoming(&entries).and_then(|start| get_constant(start, is_signed));
        Some(Induction {
            counter: InductionCounter { loop_id: id, block: BlockId::new(header), step },
            phi,
            next,
            is_signed,
            start,
        })
    };
    let phis =
        cfg.blocks[header].instructions.iter().copied().take_while(|instruction| instruction.get_opcode() == Op::Phi);
    let is_exit_condition = |induction: &Induction<'c>| {
        latches.iter().any(|arc| arc.from.and_then(|from| induction.get_loop_bound(cfg, BlockId::new(from))).is_some())
    };
    phis.filter_map(to_induction).min_by_key(|induction| (!is_exit_condition(induction), induction.start.is_none()))
}

impl<'c> Induction<'c> {
    /// If `block` branches on `self.next == bound`, returns the bound and the successor index for equality.
    fn get_loop_bound(&self, cfg: &FunctionCfg<'c>, block: BlockId) -> Option<(BasicValueEnum<'c>, u32)> {
        let comparison = ffi::get_branch_condition(cfg.blocks[block].get_last_instruction())?;
        let successor_index = [IntPredicate::EQ, IntPredicate::NE]
            .into_iter()
            .position(|predicate| comparison.get_icmp_predicate() == Some(predicate))?;
        let compares_next = ffi::get_operand(comparison, 0)?.as_instruction_value() == Some(self.next);
        compares_next.then_some((ffi::get_operand(comparison, 1)?, successor_index as u32))
    }

    /// A value and a constant whose sum is the next value of the phi when the loop exits through `edge`.
    /// The loop bound is preferred, because using it saves a register or a copy in the loop.
    pub fn get_exit_value(&self, cfg: &FunctionCfg<'c>, from: BlockId, edge: EdgeId) -> (BasicValueEnum<'c>, i64) {
        match self.get_loop_bound(cfg, from) {
            Some((bound, successor_index)) if cfg.edges[edge].successor_indices == [successor_index] => (bound, 0),
            _ => (ffi::get_result(self.phi), self.counter.step),
        }
    }
}
