//! Emits sequences of probes, with an address map entry wherever the fixup changes.

use super::fixups;
use super::writer::{FunctionWriter, Stub, StubBody};
use crate::analysis::PROGRAM_START;
use crate::isa::{CounterIncrement, Output, RegisterSet};
use instrcc_planner::Hook;
use instrcc_planner::address_map::CounterFixup;
use instrcc_planner::flow::counters::CounterId;
use instrcc_planner::flow::graph::EdgeId;
use instrcc_planner::plan::Probe;
use instrcc_profile::model::code::{BlockId, LoopId};

impl FunctionWriter<'_, '_> {
    /// Emits the probe that acquires a thread slot at the external entry `block`.
    pub fn emit_entry_probe(&mut self, block: BlockId) {
        let (isa, live) = (self.file.isa, self.liveness.get_live_in(block));
        let first = &self.cfg.get_instructions(self.file, block)[0];
        let symbols = self.file.layout.get_symbols_in(first.get_label_address_range());
        self.start_map_entry(self.block_starts[block], CounterFixup::default());
        if symbols.iter().any(|symbol| symbol.name == PROGRAM_START) {
            self.emit_hook_call(Hook::Start, &[]);
        } else if symbols.iter().any(|symbol| symbol.is_resolver) {
            self.emit_hook_call(Hook::Resolver, &[]);
        } else if self.function.is_compiled
            && block == BlockId(0)
            && isa.can_test_memory(live)
            && !self.file.asm.statements[first.first_statement].is_inline_asm
        {
            let is_for_library = self.plan.is_for_library;
            self.emit_slow_path(Hook::AcquireSlot, Vec::new(), |output, stub| {
                if is_for_library {
                    isa.emit_mapped_check(output, stub);
                }
                isa.emit_owner_check(output, live, stub);
            });
        } else {
            self.emit_hook_call(Hook::AcquireSlot, &[]);
        }
    }

    /// The instruction that samples on `edge` are attributed to, and the fixup after the edge's probes.
    fn get_edge_state(&self, edge: EdgeId) -> (usize, CounterFixup) {
        let edge = &self.cfg.graph.edges[edge];
        let block = edge.to.or(edge.get_source_block()).unwrap_or_default();
        (self.block_starts[block], fixups::compute_entry_fixup(self.plan, edge.to))
    }

    /// The caller must start a new address map entry afterwards.
    pub fn emit_edge_probes(&mut self, edge: EdgeId) {
        let (instruction, fixup) = self.get_edge_state(edge);
        let (live, target) = (self.liveness.get_live_on_edge(edge), self.cfg.graph.edges[edge].to);
        self.emit_probes(&self.plan.edge_probes[edge], live, instruction, &fixup, target);
    }

    /// Emits the probes of `edge`, and starts the address map entry of the jump or padding that follows them.
    pub fn emit_edge(&mut self, edge: EdgeId) {
        self.emit_edge_probes(edge);
        let (instruction, fixup) = self.get_edge_state(edge);
        self.start_map_entry(instruction, fixup);
    }

    /// Emits `probes`, which are in `block` or on an edge to it. Their samples are attributed to `instruction`, and
    /// `fixup` applies after the last. The caller must start a new address map entry afterwards.
    pub fn emit_probes(
        &mut self,
        probes: &[Probe],
        live: RegisterSet,
        instruction: usize,
        fixup: &CounterFixup,
        block: Option<BlockId>,
    ) {
        let (isa, plan, labels) = (self.file.isa, self.plan, self.labels);
        let induction_register =
            block.and_then(|block| plan.find_enclosing_induction(block)).map(|(_, _, variable)| variable.register);
        for (index, &probe) in probes.iter().enumerate() {
            if index == 0 || fixups::get_delta(plan, &probes[index - 1]).is_some() {
                self.start_map_entry(instruction, fixups::add_pending_probes(plan, fixup, &probes[index..]));
            }
            match probe {
                Probe::Increment(counter) => {
                    let (counter, pc_label) = (labels.format_word(counter), self.create_label("pc"));
                    let increment = CounterIncrement { counter, live, induction_register, pc_label };
                    if isa.emit_increment_start(&mut self.cursor.get_output(), &increment) {
                        self.start_map_entry(
                            instruction,
                            fixups::add_pending_probes(plan, fixup, &probes[index + 1..]),
                        );
                        isa.emit_increment_end(&mut self.cursor.get_output(), &increment);
                    }
                }
                Probe::InductionStart { is_elided: true, .. } => {}
                Probe::InductionStart { counter, .. } => self.emit_induction_update(counter, -1),
                Probe::InductionEnd(counter) => self.emit_induction_update(counter, 1),
                Probe::EnterLoop(id, _) | Probe::ExitLoop(id, _) => self.emit_timer_probe(probe, id, live),
                Probe::Label(block) => {
                    self.emit_hook_call(Hook::Label, &[labels.format_word(plan.get_label_word(block))])
                }
                Probe::Call(hook) => self.emit_hook_call(hook, &[]),
            }
        }
    }

    fn emit_induction_update(&mut self, counter: CounterId, sign: i64) {
        let (word, register) = (self.labels.format_word(counter), self.plan.induction_variables[counter].register);
        self.file.isa.emit_register_add(&mut self.cursor.get_output(), &word, register, sign);
    }

    /// `probe` enters or exits loop `id`. If an inline test would clobber `live`, the hook performs the test.
    fn emit_timer_probe(&mut self, probe: Probe, id: LoopId, live: RegisterSet) {
        let (isa, timer) = (self.file.isa, self.labels.format_word(self.plan.get_timer_word(id)));
        let mut arguments = vec![timer.clone()];
        if let Some(offset) = self.plan.get_trip_count_offset(probe) {
            let expression = self.labels.format_trip_count(id);
            arguments.extend([expression.clone(), format!("{expression}{offset:+}")]);
        }
        match (matches!(probe, Probe::EnterLoop(..)), isa.can_test_memory(live)) {
            (true, true) => self.emit_slow_path(Hook::TimeEntry, arguments, |output, stub| {
                isa.emit_countdown_check(output, &timer, stub)
            }),
            (true, false) => self.emit_hook_call(Hook::CountDownEntry, &arguments),
            (false, true) => self.emit_slow_path(Hook::TimeExit, arguments, |output, stub| {
                isa.emit_timed_entry_check(output, &timer, stub)
            }),
            (false, false) => self.emit_hook_call(Hook::TimeExit, &arguments),
        }
    }

    pub fn emit_hook_call(&mut self, hook: Hook, arguments: &[String]) {
        self.file.isa.emit_hook_call(&mut self.cursor.get_output(), hook, arguments);
    }

    /// Queues a stub that calls `hook`. `emit_check` emits the conditional branch to the stub's label.
    fn emit_slow_path(&mut self, hook: Hook, arguments: Vec<String>, emit_check: impl FnOnce(&mut Output, &str)) {
        let (label, return_label) = (self.create_label("slow"), self.create_label("back"));
        emit_check(&mut self.cursor.get_output(), &label);
        self.cursor.emit_label(&return_label);
        let body = StubBody::HookCall { hook, arguments, return_label, map_entry: self.address_map.len() - 1 };
        self.stubs.push_back(Stub { label, unwind_statement: self.cursor.unwind_statement, body });
    }
}
