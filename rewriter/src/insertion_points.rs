//! Determines where in the text the probes of a block or an edge can be inserted.
//!
//! A *slot* is a position in a block, given as the number of instructions before it. A block's *prologue* is between
//! its label and its first instruction. It holds the probes of one incoming edge, and all other edges jump past it.

use crate::analysis::FileAnalysis;
use crate::cfg::FunctionCfg;
use crate::functions::Function;
use crate::isa::{ControlFlow, RegisterSet};
use crate::liveness::Liveness;
use instrcc_planner::flow::graph::EdgeId;
use instrcc_planner::flow::loops::LoopForest;
use instrcc_planner::plan::{BlockProbes, Plan, Probe};
use instrcc_profile::model::code::{BlockId, EdgeKind};

/// The constraints on probe positions in one function.
pub struct InsertionPoints<'a> {
    pub file: &'a FileAnalysis<'a>,
    pub cfg: &'a FunctionCfg,
    pub liveness: Liveness<'a>,
    is_fallthrough_target: Vec<bool>,
    /// By block: the entry edge that uses its label, and so cannot be redirected.
    label_edges: Vec<Option<EdgeId>>,
}

/// Consecutive probes in a block.
pub struct ProbeGroup {
    pub slot: usize,
    pub probes: Vec<Probe>,
    pub live: RegisterSet,
}

/// The positions of a plan's probes. Both fields are indexed by block.
pub struct Placement {
    /// In execution order.
    pub groups: Vec<Vec<ProbeGroup>>,
    /// The edge whose probes are in the prologue.
    pub prologue_edges: Vec<Option<EdgeId>>,
}

impl<'a> InsertionPoints<'a> {
    pub fn new(file: &'a FileAnalysis<'a>, function: &Function, cfg: &'a FunctionCfg) -> Self {
        let mut is_fallthrough_target = vec![false; cfg.blocks.len()];
        let mut label_edges = vec![None; cfg.blocks.len()];
        for (id, (edge, info)) in cfg.graph.edges.iter().zip(&cfg.edges).enumerate() {
            match (edge.get_source_block(), edge.to) {
                (Some(_), Some(to)) => is_fallthrough_target[to] |= info.kind == EdgeKind::Fall,
                (None, Some(to)) if info.table_entries.is_empty() => label_edges[to] = Some(id),
                _ => {}
            }
        }
        InsertionPoints { file, cfg, liveness: Liveness::new(file, function, cfg), is_fallthrough_target, label_edges }
    }

    /// The slots of `block` at which a probe can be inserted.
    fn iterate_slots(&self, block: BlockId) -> impl DoubleEndedIterator<Item = usize> {
        let instructions = self.cfg.get_instructions(self.file, block);
        (0..=instructions.len()).filter(move |&slot| match instructions.get(slot) {
            Some(next) => next.starts_statement && !(slot == 0 && next.decoded.is_branch_target_marker),
            None => instructions[slot - 1].decoded.flow == ControlFlow::Next,
        })
    }

    /// The first slot at which an increment clobbers nothing, or else the first slot. `live` is by slot.
    pub fn find_increment_slot(&self, block: BlockId, live: &[RegisterSet]) -> usize {
        (self.iterate_slots(block).find(|&slot| self.file.isa.can_increment_counter(live[slot])))
            .or(self.iterate_slots(block).next())
            .unwrap_or(0)
    }

    fn is_taken_branch(&self, edge: EdgeId) -> bool {
        let ends_in_branch =
            |from| matches!(self.cfg.get_last_instruction(self.file, from).decoded.flow, ControlFlow::Branch(_));
        self.cfg.edges[edge].kind == EdgeKind::Jump
            && self.cfg.graph.edges[edge].get_source_block().is_some_and(ends_in_branch)
    }

    /// Whether the taken branch `edge` can have its probes in its target's prologue, and so needs no stub.
    fn can_use_prologue(&self, forest: &LoopForest, edge: EdgeId) -> bool {
        let arc = &forest.arcs[edge];
        // A prologue would misalign a loop header.
        let enters_loop = || forest.get_innermost_loop(arc.to).is_some_and(|id| !forest.contains(id, arc.from));
        arc.to.is_some_and(|to| !self.is_fallthrough_target[to] && self.label_edges[to].is_none()) && !enters_loop()
    }

    /// Whether a probe on `edge` adds a jump to some path.
    pub fn needs_extra_jump(&self, forest: &LoopForest, edge: EdgeId) -> bool {
        match (self.cfg.graph.edges[edge].get_source_block(), self.cfg.graph.edges[edge].to) {
            (None, Some(to)) => self.is_fallthrough_target[to] || self.label_edges[to] != Some(edge),
            _ => self.is_taken_branch(edge) && !self.can_use_prologue(forest, edge),
        }
    }

    /// Assigns the block probes of `plan` to slots, and each prologue to the most frequent edge that can use it.
    pub fn place_probes<Variable>(&self, plan: &Plan<Variable>) -> Placement {
        let mut prologue_edges = self.label_edges.clone();
        let get_frequency = |edge: EdgeId| plan.frequencies.get_arc_frequency(&plan.forest.arcs[edge]);
        for edge in (0..self.cfg.edges.len()).filter(|&edge| !plan.edge_probes[edge].is_empty()) {
            if let Some(to) = self.cfg.graph.edges[edge].to
                && self.is_taken_branch(edge)
                && self.can_use_prologue(&plan.forest, edge)
                && prologue_edges[to].is_none_or(|other| get_frequency(other) < get_frequency(edge))
            {
                prologue_edges[to] = Some(edge);
            }
        }
        let groups = self.cfg.graph.iterate_blocks().map(|block| self.group_probes(block, &plan.block_probes[block]));
        Placement { groups: groups.collect(), prologue_edges }
    }

    fn group_probes(&self, block: BlockId, probes: &BlockProbes) -> Vec<ProbeGroup> {
        let live = self.liveness.compute_live_sets(block);
        let first_slot = self.iterate_slots(block).next().unwrap_or(0);
        let last_slot = self.iterate_slots(block).next_back().unwrap_or(0);
        let mut placed = Vec::from_iter(probes.label.map(|probe| (first_slot, probe)));
        placed.extend(probes.increment.map(|probe| (self.find_increment_slot(block, &live), probe)));
        placed.extend(probes.exit.iter().map(|&probe| (last_slot, probe)));
        let to_group = |group: &[(usize, Probe)]| {
            let slot = group[0].0;
            ProbeGroup { slot, probes: group.iter().map(|&(_, probe)| probe).collect(), live: live[slot] }
        };
        placed.chunk_by(|a, b| a.0 == b.0).map(to_group).collect()
    }
}
