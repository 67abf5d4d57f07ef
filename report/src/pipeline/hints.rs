//! Explains the difference between the predicted and the measured cycles. Gives no hint if the evidence is ambiguous.

use super::chain::Address;
use super::{DependencyKind, Pipeline, processors};
use instrcc_profile::model::code::{InstructionKind, LoopId};
use instrcc_profile::query::{Clock, ListedInstruction, LoopRow};
use serde::Serialize;

/// Within this factor, the model explains the measurement.
const AGREEMENT_FACTOR: f64 = 1.4;
/// From this factor on, the bottleneck is outside the model.
const DIVERGENCE_FACTOR: f64 = 2.0;
/// A resource is the bottleneck if it takes at least this share of the predicted cycles.
const BOTTLENECK_SHARE: f64 = 0.85;
/// The hot path represents the loop if at least this share of the iterations takes it.
const MIN_REPRESENTATIVE_SHARE: f64 = 0.7;
/// Fewer calls per iteration than this are negligible.
const MAX_CALLS_PER_ITERATION: f64 = 0.1;
/// A high estimate for current processors.
const MISPREDICTION_CYCLES: f64 = 20.0;
/// The share of a loop's time that its loads must take to be named as the cause.
const MIN_LOAD_TIME_SHARE: f64 = 0.5;
/// With fewer trips than this, iterations of different entries overlap and the model's steady state is never reached.
const MIN_STEADY_STATE_TRIPS: f64 = 16.0;

#[derive(Clone, Debug, Serialize)]
pub struct Hint {
    pub kind: HintKind,
    /// The instruction that the hint refers to.
    #[serde(rename = "ordinal")]
    pub instruction_index: Option<usize>,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum HintKind {
    PointerChase,
    Memory,
    Branches,
    ShortLoop,
    StoreAndReload,
    Chain,
    Port,
    Dispatch,
}

/// `listing` is that of the whole function, and `classify_address` takes the instruction index of a load.
pub(super) fn find_hint(
    pipeline: &Pipeline,
    row: &LoopRow,
    listing: &[ListedInstruction],
    classify_address: impl Fn(usize) -> Address,
) -> Option<Hint> {
    let (measured, error) = pipeline.measured.zip(pipeline.measured_error)?;
    if !row.analyzed.function.exact || row.self_time.is_none_or(|time| time.is_imprecise()) {
        return None;
    }
    let blocks = &row.analyzed.function.code.blocks;
    let body: Vec<_> = listing
        .iter()
        .filter(|instruction| blocks[instruction.block].innermost_loop == Some(LoopId::new(row.index)))
        .collect();
    // Assumes that other paths have the same cycles per instruction as the hot path.
    let length_ratio = row.get_instructions_per_iteration().unwrap_or(0.0) / pipeline.path.len() as f64;
    let expected = pipeline.predicted * length_ratio.max(1.0);
    let matches_measurement = |cycles: f64| (cycles / AGREEMENT_FACTOR..=cycles * AGREEMENT_FACTOR).contains(&measured);
    let is_modelled = row.get_calls_per_iteration()? < MAX_CALLS_PER_ITERATION
        && !processors::is_unrelated_fallback(pipeline.processor, &pipeline.model);
    let is_steady = is_modelled
        && pipeline.min_path_share >= MIN_REPRESENTATIVE_SHARE
        && row.get_mean_trips().is_some_and(|trips| trips >= MIN_STEADY_STATE_TRIPS);

    let memory_chain =
        pipeline.chain.as_ref().filter(|chain| chain.has_dependency(DependencyKind::Store) && chain.cycles > expected);
    match memory_chain {
        Some(chain) if is_steady && matches_measurement(chain.cycles) && measured > expected * AGREEMENT_FACTOR => {
            Some(Hint {
                kind: HintKind::StoreAndReload,
                instruction_index: chain
                    .links
                    .iter()
                    .find(|link| link.dependency == DependencyKind::Store)
                    .map(|link| link.instruction_index),
                text: "each iteration loads what the last one stored; a local variable or `restrict` may keep it in a \
                   register"
                    .into(),
            })
        }
        _ if is_steady && matches_measurement(pipeline.predicted) => find_bottleneck(pipeline),
        _ if measured - error >= DIVERGENCE_FACTOR * memory_chain.map_or(expected, |chain| chain.cycles) => {
            find_unmodelled_cause(row, &body, &pipeline.path, measured - expected, classify_address)
        }
        _ => None,
    }
}

fn find_bottleneck(pipeline: &Pipeline) -> Option<Hint> {
    let is_bottleneck = |cycles: f64| cycles >= BOTTLENECK_SHARE * pipeline.predicted;
    let chain = pipeline
        .chain
        .as_ref()
        .filter(|chain| is_bottleneck(chain.cycles) && !chain.has_dependency(DependencyKind::Store));
    let exceeds_chain =
        |cycles: f64| is_bottleneck(cycles) && chain.is_none_or(|chain| chain.cycles < 1.5 || chain.cycles <= cycles);
    let port = pipeline.ports.first().filter(|port| exceeds_chain(port.cycles));
    let (kind, text) = if exceeds_chain(f64::from(pipeline.micro_operations) / f64::from(pipeline.dispatch_width)) {
        (HintKind::Dispatch, "it runs about as many instructions a cycle as the model can; only fewer will help".into())
    } else if let Some(port) = port {
        (HintKind::Port, format!("{} is busy throughout; less work of its kind will help", port.name))
    } else if chain?.cycles < 1.5 {
        // The chain is an induction variable, and one iteration per cycle is about the processor's limit.
        return None;
    } else {
        (HintKind::Chain, "the chain sets the pace; shorten it, or work on several independent ones at once".into())
    };
    Some(Hint { kind, instruction_index: None, text })
}

/// `excess_cycles` is in cycles per iteration.
fn find_unmodelled_cause(
    row: &LoopRow,
    body: &[&ListedInstruction],
    path: &[usize],
    excess_cycles: f64,
    classify_address: impl Fn(usize) -> Address,
) -> Option<Hint> {
    let get_kind =
        |instruction: &ListedInstruction| row.analyzed.function.code.instructions[instruction.instruction_index].kind;
    // The misses per iteration of a predictor that always predicts a branch's more frequent direction.
    let estimate_misses = |instruction: &ListedInstruction| {
        instruction
            .taken
            .zip(row.divide_by_iterations(instruction.count))
            .map_or(0.0, |(taken, executions)| taken.min(1.0 - taken) * executions)
    };
    let misses: f64 = body.iter().map(|instruction| estimate_misses(instruction)).sum();
    let has_indirect_jump = body.iter().any(|instruction| {
        let is_indirect = get_kind(instruction) == InstructionKind::IndirectJump;
        is_indirect
            && row
                .divide_by_iterations(instruction.count)
                .is_some_and(|executions| executions * MISPREDICTION_CYCLES >= excess_cycles / 2.0)
    });
    // These instructions are inherently slow in ways that the model of the hot path does not show.
    let is_slow = |instruction: &ListedInstruction| match get_kind(instruction) {
        InstructionKind::Synchronization | InstructionKind::RepeatedString => true,
        InstructionKind::Division => !path.contains(&instruction.instruction_index),
        _ => false,
    };
    let slow = body
        .iter()
        .filter(|instruction| is_slow(instruction))
        .filter_map(|instruction| row.divide_by_iterations(Some(instruction.self_time?.cycles.0)));
    if has_indirect_jump || slow.sum::<f64>() >= excess_cycles / 2.0 {
        return None;
    }
    // A call and its return may be mispredicted too.
    let calls = row.get_calls_per_iteration()?;
    if (misses + calls) * MISPREDICTION_CYCLES >= excess_cycles / 2.0 {
        if calls >= MAX_CALLS_PER_ITERATION {
            return None;
        }
        let exits = 1.0 / row.get_mean_trips()?;
        if exits >= 0.75 * misses {
            let text = format!("it ends after {:.1} trips, and a mispredicted exit could explain the gap", 1.0 / exits);
            return Some(Hint { kind: HintKind::ShortLoop, instruction_index: None, text });
        }
        let worst = body.iter().max_by(|a, b| estimate_misses(a).total_cmp(&estimate_misses(b)))?;
        let text = format!(
            "branches go their rarer way {misses:.2} times an iteration, and mispredicting those could explain the \
             gap; most often `{}`",
            worst.text
        );
        return Some(Hint { kind: HintKind::Branches, instruction_index: Some(worst.instruction_index), text });
    }

    // Under `--time=labels` a block's time is not split among its instructions.
    let get_sampled_cycles = |instruction: &ListedInstruction| {
        instruction.self_time.filter(|time| time.clock == Clock::Samples).map_or(0, |time| time.cycles.0)
    };
    let iter_loads = || body.iter().filter(|instruction| instruction.loads);
    let share = iter_loads().map(|instruction| get_sampled_cycles(instruction) as f64).sum::<f64>()
        / body.iter().map(|instruction| get_sampled_cycles(instruction) as f64).sum::<f64>().max(1.0);
    let slowest = iter_loads()
        .max_by_key(|instruction| get_sampled_cycles(instruction))
        .filter(|_| share >= MIN_LOAD_TIME_SHARE)?;
    let chase = match classify_address(slowest.instruction_index) {
        Address::Invariant => return None,
        Address::Variant => None,
        Address::FetchedBy(step) => iter_loads().find(|instruction| instruction.instruction_index == path[step]),
    };
    let slowest = chase.unwrap_or(slowest);
    let (kind, meaning) = match chase.is_some() {
        true => (HintKind::PointerChase, "feeds its own next address, so cache misses cannot overlap"),
        false => (HintKind::Memory, "is the slowest; cache misses are the likely cause"),
    };
    let text = format!("{:.0}% of the time is at loads, and `{}` {meaning}", 100.0 * share, slowest.text);
    Some(Hint { kind, instruction_index: Some(slowest.instruction_index), text })
}
