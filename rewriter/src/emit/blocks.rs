//! Inserts the probes of a block and its edges, and redirects the branches that must pass through or skip them.

use super::fixups;
use super::writer::{FunctionWriter, Stub, StubBody};
use crate::disassembly::Instruction;
use crate::insertion_points::ProbeGroup;
use instrcc_planner::address_map::CounterFixup;
use instrcc_planner::flow::graph::EdgeId;
use instrcc_profile::model::code::{BlockId, EdgeKind};

impl<'a> FunctionWriter<'a, '_> {
    fn has_probes(&self, edge: EdgeId) -> bool {
        !self.plan.edge_probes[edge].is_empty()
    }

    fn has_prologue(&self, block: BlockId) -> bool {
        self.cfg.blocks[block].is_external_entry
            || self.placement.prologue_edges[block].is_some_and(|edge| self.has_probes(edge))
    }

    /// `arcs` without the transfers into virtual nodes.
    fn filter_edges(&self, arcs: &'a [usize]) -> impl Iterator<Item = EdgeId> + use<'a> {
        let edge_count = self.cfg.edges.len();
        arcs.iter().copied().filter(move |&arc| arc < edge_count)
    }

    /// Emits the prologue of `block`, the probes in it, and those of its outgoing edges.
    pub fn emit_block(&mut self, block: BlockId) {
        let (plan, block_start) = (self.plan, self.block_starts[block]);
        let instructions = self.cfg.get_instructions(self.file, block);
        let last = &instructions[instructions.len() - 1];
        let find_successor =
            |kind| self.filter_edges(&plan.forest.outgoing[block]).find(|&edge| self.cfg.edges[edge].kind == kind);
        let (jump, fallthrough) = (find_successor(EdgeKind::Jump), find_successor(EdgeKind::Fall));
        // The probes of an unconditional jump precede it.
        let inline_jump = jump.filter(|&edge| !last.decoded.flow.may_fall_through() && self.has_probes(edge));
        let slot_after_step = (plan.find_enclosing_induction(block))
            .filter(|(_, induction, _)| induction.block == block)
            .map(|(_, _, variable)| variable.increment_index + 1);

        let first_slot = self.emit_prologue(block);
        let mut groups = &self.placement.groups[block][..];
        let mut map_entry = None;
        for slot in first_slot..=instructions.len() {
            let compute_fixup = |pending: &[ProbeGroup]| {
                fixups::compute_block_fixup(plan, block, slot, pending.iter().flat_map(|group| &group.probes))
            };
            let next = instructions.get(slot);
            if let Some((group, remaining)) = groups.split_first().filter(|(group, _)| group.slot <= slot) {
                self.cursor.move_to_slot(instructions, slot);
                self.emit_probes(&group.probes, group.live, block_start + slot, &compute_fixup(remaining), Some(block));
                (groups, map_entry) = (remaining, None);
            }
            if slot_after_step == Some(slot) || next.is_some_and(|next| next.padding_start < next.address) {
                map_entry = None;
            }
            if let Some(edge) = inline_jump.filter(|_| slot + 1 == instructions.len()) {
                self.cursor.move_to_slot(instructions, slot);
                self.emit_edge(edge);
                break;
            }
            let index = *map_entry.get_or_insert_with(|| {
                self.cursor.move_to_slot(instructions, slot);
                self.start_map_entry(block_start + slot, compute_fixup(groups))
            });
            self.address_map[index].instruction_count += usize::from(next.is_some());
        }
        jump.inspect(|&edge| self.redirect_jump(edge, last, inline_jump.is_some()));
        fallthrough.inspect(|&edge| self.emit_fallthrough(edge, last));
    }

    /// Emits only the labels of the address map, so that `block` assembles to the bytes of the plain build.
    pub fn map_plain_block(&mut self, block: BlockId) {
        let mut first_instruction = self.block_starts[block];
        for range in self.cfg.get_instructions(self.file, block).chunk_by(|_, next| next.padding_start == next.address)
        {
            self.cursor.move_to_slot(range, 0);
            let index = self.start_map_entry(first_instruction, CounterFixup::default());
            self.address_map[index].instruction_count = range.len();
            first_instruction += range.len();
        }
    }

    /// Returns the prologue's slot, which is 1 after a branch target marker and 0 otherwise.
    fn emit_prologue(&mut self, block: BlockId) -> usize {
        let (cfg, incoming) = (self.cfg, &self.plan.forest.incoming[block]);
        let instructions = cfg.get_instructions(self.file, block);
        let first = &instructions[0];
        for edge in self.filter_edges(incoming).filter(|&edge| !cfg.edges[edge].table_entries.is_empty()) {
            let label = self.create_label("case");
            cfg.edges[edge]
                .table_entries
                .iter()
                .for_each(|entry| self.cursor.edits.replace_range(entry.clone(), &label));
            self.stubs.push_back(Stub { label, unwind_statement: first.first_statement, body: StubBody::Edge(edge) });
        }
        let slot = usize::from(first.decoded.is_branch_target_marker && first.ends_statement);
        if slot == 1 {
            self.cursor.move_to_slot(instructions, 0);
            let fixup = match self.has_prologue(block) {
                true => CounterFixup::default(),
                false => fixups::compute_entry_fixup(self.plan, Some(block)),
            };
            let index = self.start_map_entry(self.block_starts[block], fixup);
            self.address_map[index].instruction_count = 1;
        }
        self.cursor.move_to_slot(instructions, slot);
        if cfg.blocks[block].is_external_entry {
            self.emit_entry_probe(block);
        }
        self.placement.prologue_edges[block].inspect(|&edge| self.emit_edge_probes(edge));
        let may_have_stub =
            |edge: EdgeId| cfg.edges[edge].kind == EdgeKind::Jump || !cfg.edges[edge].table_entries.is_empty();
        if self.has_prologue(block) || self.filter_edges(incoming).any(may_have_stub) {
            self.cursor.emit_label(&self.format_body_label(block));
        }
        slot
    }

    /// Retargets `branch` to a stub with the probes of `edge`, or past the prologue of its target, if either is needed.
    fn redirect_jump(&mut self, edge: EdgeId, branch: &Instruction, has_inline_probes: bool) {
        let statement = &self.file.asm.statements[branch.last_statement];
        let Some(operand) = (self.file.asm.dialect.find_branch_target)(statement.text) else { return };
        let to = self.cfg.graph.edges[edge].to;
        let uses_prologue = to.is_some_and(|to| self.placement.prologue_edges[to] == Some(edge));
        let needs_probes = self.has_probes(edge) && !has_inline_probes && !uses_prologue;
        let mut target = to.filter(|&to| self.has_prologue(to) && !uses_prologue).map(|to| self.format_body_label(to));
        if needs_probes && to.is_some() {
            let label = self.create_label("edge");
            self.stubs.push_back(Stub {
                label: label.clone(),
                unwind_statement: branch.first_statement,
                body: StubBody::Edge(edge),
            });
            target = Some(label);
        }
        // A target outside the function may be a numeric label, which would resolve differently from a stub.
        if branch.decoded.has_short_range || (needs_probes && to.is_none()) {
            let (taken, not_taken) = (self.create_label("taken"), self.create_label("not_taken"));
            self.cursor.move_before(branch.last_statement + 1);
            self.cursor.emit_jump(&not_taken);
            self.cursor.emit_label(&taken);
            let branch_map_entry = self.address_map.len() - 1;
            if to.is_none() {
                self.emit_edge(edge);
            }
            self.cursor.emit_jump(target.as_deref().unwrap_or(&statement.text[operand.clone()]));
            self.cursor.emit_label(&not_taken);
            self.resume_map_entry(branch_map_entry);
            target = Some(taken);
        }
        if let Some(target) = target {
            self.cursor.edits.replace_range(statement.offset + operand.start..statement.offset + operand.end, &target);
        }
    }

    fn emit_fallthrough(&mut self, edge: EdgeId, last: &Instruction) {
        let target_with_prologue = self.cfg.graph.edges[edge].to.filter(|&to| self.has_prologue(to));
        if self.has_probes(edge) || target_with_prologue.is_some() {
            self.cursor.move_after(last);
            self.emit_edge(edge);
            target_with_prologue.inspect(|&to| self.cursor.emit_jump(&self.format_body_label(to)));
        }
    }
}
