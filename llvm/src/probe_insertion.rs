//! Inserts the planned probes into one function, splitting edges and blocks where needed.

use crate::backend::Plan;
use crate::cfg::FunctionCfg;
use crate::ffi::{self, DebugLocation, PredecessorMap};
use crate::induction::Induction;
use crate::probe_codegen::{CounterRef, ProbeEmitter};
use anyhow::{Context as _, Result};
use inkwell::IntPredicate;
use inkwell::values::{BasicValue, BasicValueEnum, InstructionOpcode as Op, InstructionValue, IntValue, PointerValue};
use instrcc_planner::LoopTimer;
use instrcc_planner::flow::graph::EdgeId;
use instrcc_planner::labels::LabelGenerator;
use instrcc_planner::plan::Probe;
use instrcc_planner::processor::Processor;
use instrcc_planner::{Hook, OWNER_SYMBOL};
use instrcc_profile::model::code::{BlockId, EdgeKind, LoopId};
use std::collections::BTreeMap;

/// The branch weight of the fast path; that of a runtime call is 1, so it is laid out as cold code.
const FAST_PATH_WEIGHT: u64 = 1 << 20;

struct ProbeInserter<'a, 'c> {
    emitter: &'a ProbeEmitter<'a, 'c>,
    cfg: &'a FunctionCfg<'c>,
    plan: &'a Plan<'c>,
    labels: LabelGenerator,
    counters_label: String,
    /// For each target of a split edge, the new predecessors that its phis must refer to.
    split_edges: BTreeMap<BlockId, PredecessorMap<'c>>,
    /// A stack slot, whose address distinguishes the timed entry of a loop from entries in recursive calls.
    frame_slot: Option<PointerValue<'c>>,
}

/// `entry_hook` allocates the thread's counters, and is set if uninstrumented code can call the function.
/// The phi handles in `cfg` and `plan` are invalid afterwards.
pub fn insert_probes<'c>(
    emitter: &ProbeEmitter<'_, 'c>,
    cfg: &FunctionCfg<'c>,
    plan: &Plan<'c>,
    labels: LabelGenerator,
    entry_hook: Option<Hook>,
) -> Result<()> {
    let mut inserter = ProbeInserter {
        emitter,
        cfg,
        plan,
        labels,
        counters_label: labels.format_counters(),
        frame_slot: None,
        split_edges: BTreeMap::new(),
    };
    let (builder, entry) = (&emitter.builder, &cfg.blocks[0]);
    if !plan.trip_counts.is_empty() {
        builder.position_before(&entry.instructions[0]);
        builder.unset_current_debug_location();
        inserter.frame_slot = Some(builder.build_alloca(emitter.context.i64_type(), "")?);
    }
    let is_jump = |edge: &EdgeId| cfg.edges[*edge].kind == EdgeKind::Jump;
    let (jump_edges, other_edges): (Vec<_>, Vec<_>) =
        (0..cfg.edges.len()).filter(|&edge| !plan.edge_probes[edge].is_empty()).partition(is_jump);
    // Edges are split first, because splitting a block redirects its predecessors away from `ir_block`.
    for edge in jump_edges {
        inserter.insert_on_jump_edge(edge)?;
    }
    entry_hook.map(|hook| inserter.emit_owner_check(entry.get_insertion_point(), hook)).transpose()?;
    for edge in other_edges {
        let to = cfg.graph.edges[edge].to.with_context(|| format!("edge {edge} has no target block"))?;
        inserter.insert_before(cfg.blocks[to].get_insertion_point(), &plan.edge_probes[edge], None)?;
    }
    for (block, probes) in cfg.blocks.iter().zip(&plan.block_probes) {
        let start_probes = Vec::from_iter(probes.label.into_iter().chain(probes.increment));
        inserter.insert_before(block.get_insertion_point(), &start_probes, None)?;
        inserter.insert_before(block.get_last_instruction(), &probes.exit, None)?;
    }
    for (&target, predecessors) in &inserter.split_edges {
        for &phi in cfg.blocks[target].instructions.iter().take_while(|instruction| instruction.get_opcode() == Op::Phi)
        {
            ffi::rebuild_phi(phi, predecessors);
        }
    }
    Ok(())
}

impl<'c> ProbeInserter<'_, 'c> {
    fn get_counter(&self, index: usize) -> CounterRef<'_> {
        CounterRef { label: &self.counters_label, index }
    }

    fn insert_on_jump_edge(&mut self, edge: EdgeId) -> Result<()> {
        let endpoints = &self.cfg.graph.edges[edge];
        let (from, to) = endpoints
            .get_source_block()
            .zip(endpoints.to)
            .with_context(|| format!("jump edge {edge} lacks a source or a target block"))?;
        let (source, target) = (&self.cfg.blocks[from], &self.cfg.blocks[to]);
        let edge_block = self.emitter.context.prepend_basic_block(target.ir_block, "");
        ffi::redirect_edges(source.ir_block, target.ir_block, edge_block);
        self.split_edges.entry(to).or_default().insert(source.ir_block, Some(edge_block));
        self.emitter.builder.position_at_end(edge_block);
        // Samples on the edge are attributed to the endpoint with the lower loop depth.
        let get_depth = |block: BlockId| self.plan.forest.innermost[block].map(|id| self.plan.forest.loops[id].depth);
        self.copy_debug_location(if get_depth(to) > get_depth(from) {
            source.get_last_instruction()
        } else {
            target.get_insertion_point()
        });
        let jump = self.emitter.builder.build_unconditional_branch(target.ir_block)?;
        self.insert_before(jump, &self.plan.edge_probes[edge], Some(edge))
    }

    fn copy_debug_location(&self, instruction: InstructionValue) {
        match DebugLocation::from_instruction(instruction) {
            Some(location) => location.attach_to_builder(&self.emitter.builder),
            None => self.emitter.builder.unset_current_debug_location(),
        }
    }

    /// Inserts `probes` before `next`. `jump` is their edge, if that is a jump edge.
    fn insert_before(&self, next: InstructionValue<'c>, probes: &[Probe], jump: Option<EdgeId>) -> Result<()> {
        let (emitter, plan) = (self.emitter, self.plan);
        for &probe in probes {
            emitter.builder.position_before(&next);
            self.copy_debug_location(next);
            match probe {
                Probe::Increment(counter) => {
                    emitter.emit_counter_add(self.get_counter(counter), emitter.get_constant(1))?
                }
                Probe::InductionStart { is_elided: true, .. } => {}
                Probe::InductionStart { counter, .. } | Probe::InductionEnd(counter) => {
                    let is_entry = matches!(probe, Probe::InductionStart { .. });
                    let edge = jump.context("an induction probe is on an edge that is not a jump")?;
                    emitter.emit_counter_add(
                        self.get_counter(counter),
                        self.emit_induction_delta(&plan.induction_variables[counter], edge, is_entry)?,
                    )?
                }
                Probe::EnterLoop(id, _) => {
                    let countdown = emitter
                        .emit_load_add_store(self.get_counter(plan.get_timer_word(id)), emitter.get_constant(-1))?;
                    let is_due =
                        emitter.builder.build_int_compare(IntPredicate::SLT, countdown, emitter.get_constant(0), "")?;
                    self.emit_slow_path(is_due, next, || self.emit_timer_call(Hook::EnterLoop, id, probe))?
                }
                Probe::ExitLoop(id, _) => {
                    let timed_frame = emitter
                        .emit_counter_load(self.get_counter(plan.get_timer_word(id) + LoopTimer::STACK_POINTER_WORD))?;
                    let is_timed = emitter.builder.build_int_compare(
                        IntPredicate::EQ,
                        timed_frame,
                        self.emit_frame_address()?,
                        "",
                    )?;
                    self.emit_slow_path(is_timed, next, || self.emit_timer_call(Hook::ExitLoop, id, probe))?
                }
                Probe::Label(block) => emitter.emit_hook_call(
                    Hook::OpenLabel,
                    &[emitter.emit_counter_id(self.get_counter(plan.get_label_word(block)))?],
                )?,
                Probe::Call(hook) if hook.reads_call_arguments() => {
                    let emit_argument =
                        |index| ffi::get_operand(next, index).and_then(|value| self.extend_to_i64(value, true).ok());
                    emitter.emit_hook_call(
                        hook,
                        &[0, 1, 2, 3].map(|index| emit_argument(index).unwrap_or(emitter.get_constant(0))),
                    )?
                }
                Probe::Call(hook) => emitter.emit_hook_call(hook, &[])?,
            }
        }
        Ok(())
    }

    fn extend_to_i64(&self, value: BasicValueEnum<'c>, is_signed: bool) -> Result<IntValue<'c>> {
        let (builder, i64_type) = (&self.emitter.builder, self.emitter.context.i64_type());
        Ok(match value {
            BasicValueEnum::PointerValue(address) => builder.build_ptr_to_int(address, i64_type, "")?,
            BasicValueEnum::IntValue(integer) => builder.build_int_cast_sign_flag(integer, i64_type, is_signed, "")?,
            _ => anyhow::bail!(
                "cannot extend a value of type {} to i64: expected an integer or a pointer",
                value.get_type()
            ),
        })
    }

    /// The negated initial value on an entry edge, or the final value on an exit edge.
    fn emit_induction_delta(&self, induction: &Induction<'c>, edge: EdgeId, is_entry: bool) -> Result<IntValue<'c>> {
        let builder = &self.emitter.builder;
        let from = self.cfg.graph.edges[edge]
            .get_source_block()
            .with_context(|| format!("edge {edge} has no source block"))?;
        if is_entry {
            let start = ffi::get_incoming_value(induction.phi, self.cfg.blocks[from].ir_block);
            let start = start.with_context(|| format!("the induction phi has no incoming value for edge {edge}"))?;
            return Ok(builder.build_int_neg(self.extend_to_i64(start, induction.is_signed)?, "")?);
        }
        let (value, addend) = induction.get_exit_value(self.cfg, from, edge);
        let addend = self.emitter.get_constant(addend.wrapping_sub(induction.start.unwrap_or(0)));
        Ok(builder.build_int_add(self.extend_to_i64(value, induction.is_signed)?, addend, "")?)
    }

    fn emit_frame_address(&self) -> Result<IntValue<'c>> {
        self.extend_to_i64(
            self.frame_slot.context("a function with a timed loop has no frame slot")?.as_basic_value_enum(),
            false,
        )
    }

    fn emit_timer_call(&self, hook: Hook, id: LoopId, probe: Probe) -> Result<()> {
        let emitter = self.emitter;
        let timer = emitter.emit_counter_id(self.get_counter(self.plan.get_timer_word(id)))?;
        let (terms, offset) = match self.plan.get_trip_count_offset(probe) {
            Some(offset) => (emitter.emit_label_address(&self.labels.format_trip_count(id))?, offset),
            None => (emitter.get_constant(0), 0),
        };
        emitter.emit_hook_call(hook, &[timer, self.emit_frame_address()?, terms, emitter.get_constant(offset)])
    }

    fn emit_owner_check(&self, insertion_point: InstructionValue<'c>, hook: Hook) -> Result<()> {
        let emitter = self.emitter;
        emitter.builder.position_before(&insertion_point);
        self.copy_debug_location(insertion_point);
        if hook != Hook::AcquireSlot {
            return emitter.emit_hook_call(hook, &[]);
        }
        // A thread-local base is 0 until the runtime sets it, so only `%gs` can lead to unmapped memory.
        if self.plan.is_for_library && emitter.processor == Processor::X86_64 {
            let is_unmapped = emitter.builder.build_int_compare(
                IntPredicate::EQ,
                emitter.emit_mapped_load()?,
                emitter.get_constant(0),
                "",
            )?;
            self.emit_slow_path(is_unmapped, insertion_point, || emitter.emit_hook_call(hook, &[]))?;
            emitter.builder.position_before(&insertion_point);
            self.copy_debug_location(insertion_point);
        }
        let (thread, owner) =
            (emitter.emit_thread_pointer()?, emitter.emit_counter_load(CounterRef { label: OWNER_SYMBOL, index: 0 })?);
        let is_other_thread = emitter.builder.build_int_compare(IntPredicate::NE, owner, thread, "")?;
        self.emit_slow_path(is_other_thread, insertion_point, || emitter.emit_hook_call(hook, &[]))
    }

    /// Emits a branch on `condition` to a cold block, which `emit_body` fills. Both paths continue at `next`.
    fn emit_slow_path(
        &self,
        condition: IntValue<'c>,
        next: InstructionValue<'c>,
        emit_body: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let ProbeEmitter { context, builder, .. } = self.emitter;
        let tail = next.get_parent().context("the instruction after a probe is in no block")?;
        let head = ffi::split_block_before(tail, next);
        let cold_block =
            context.append_basic_block(tail.get_parent().context("a probe's block is in no function")?, "");
        builder.position_at_end(head);
        let [taken, not_taken] = [1, FAST_PATH_WEIGHT].map(|weight| context.i32_type().const_int(weight, false).into());
        let weights = context.metadata_node(&[context.metadata_string("branch_weights").into(), taken, not_taken]);
        builder
            .build_conditional_branch(condition, cold_block, tail)?
            .set_metadata(weights, context.get_kind_id("prof"))?;
        builder.position_at_end(cold_block);
        emit_body()?;
        builder.build_unconditional_branch(tail)?;
        Ok(())
    }
}
