//! The planner's back end for assembly: probe costs, induction registers and block exits.

use crate::analysis::PROGRAM_START;
use crate::functions::Function;
use crate::insertion_points::InsertionPoints;
use crate::isa::{ControlFlow, Register, Target, to_register_set};
use instrcc_planner::flow::block_frequency::BlockFrequencies;
use instrcc_planner::flow::counters::{FlowEdge, InductionCounter};
use instrcc_planner::flow::graph::EdgeId;
use instrcc_planner::flow::loops::LoopForest;
use instrcc_planner::plan::{
    self, Backend, BlockExit, EDGE_PENALTY, EXTRA_JUMP_COST, MAX_INDUCTION_STEP, MIN_INDUCTION_TRIP_COUNT,
};
use instrcc_profile::model::code::{BlockId, LoopId};

/// The cost of an increment that saves and restores the flags, in plain increments.
const FLAG_SAVING_COST: f64 = 6.0;

/// The plan of a function in assembly.
pub type Plan = plan::Plan<InductionRegister>;

/// A register that holds an induction variable.
#[derive(Clone, Copy, Debug)]
pub struct InductionRegister {
    pub register: Register,
    /// The index, in its block, of the instruction that adds the step.
    pub increment_index: usize,
}

/// Describes one function to the planner.
pub struct AsmBackend<'a> {
    function: &'a Function,
    points: &'a InsertionPoints<'a>,
    has_external_entry: bool,
}

impl<'a> AsmBackend<'a> {
    pub fn new(function: &'a Function, points: &'a InsertionPoints<'a>) -> Self {
        AsmBackend {
            function,
            points,
            has_external_entry: points.cfg.blocks.iter().any(|block| block.is_external_entry),
        }
    }
}

impl Backend for AsmBackend<'_> {
    type Variable = InductionRegister;

    fn get_probe_cost(&self, forest: &LoopForest, flow_edge: FlowEdge) -> f64 {
        let InsertionPoints { file, liveness, .. } = self.points;
        let get_increment_cost = |live| if file.isa.can_increment_counter(live) { 1.0 } else { FLAG_SAVING_COST };
        match flow_edge {
            FlowEdge::Block(block) => {
                let live = liveness.compute_live_sets(block);
                get_increment_cost(live[self.points.find_increment_slot(block, &live)])
            }
            FlowEdge::Edge(edge) => {
                let jump_cost = if self.points.needs_extra_jump(forest, edge) { EXTRA_JUMP_COST } else { 0.0 };
                get_increment_cost(liveness.get_live_on_edge(edge)) + EDGE_PENALTY + jump_cost
            }
        }
    }

    fn find_induction(
        &self,
        forest: &LoopForest,
        frequencies: &BlockFrequencies,
        id: LoopId,
    ) -> Option<(InductionCounter, InductionRegister)> {
        let InsertionPoints { file, cfg, liveness, .. } = self.points;
        let iterate_blocks = || forest.loops[id].nodes.iter().map(|&node| BlockId::new(node));
        let mut crossing_frequency = 0.0;
        for &edge in iterate_blocks().flat_map(|block| forest.incoming[block].iter().chain(&forest.outgoing[block])) {
            let arc = &forest.arcs[edge];
            if forest.get_innermost_loop(arc.from) != forest.get_innermost_loop(arc.to) {
                crossing_frequency += frequencies.get_arc_frequency(arc);
                // Each entry and exit must update the counter inline.
                if !file.isa.can_test_memory(liveness.get_live_on_edge(edge)) {
                    return None;
                }
            }
        }
        let iterate_instructions = || {
            iterate_blocks().flat_map(|block| {
                let instructions = cfg.get_instructions(file, block).iter().enumerate();
                instructions.map(move |(index, instruction)| (block, index, instruction))
            })
        };
        // A candidate is written by exactly one instruction of the loop.
        let (mut written, mut excluded) = (0, file.isa.get_registers().stack_pointer);
        for (_, _, instruction) in iterate_instructions() {
            excluded |= written & instruction.decoded.writes;
            written |= instruction.decoded.writes;
        }
        let candidates = iterate_instructions().filter_map(|(block, increment_index, instruction)| {
            let (register, step) = instruction.decoded.increment?;
            let is_eligible = excluded & to_register_set(register) == 0
                && (1..=MAX_INDUCTION_STEP).contains(&step.unsigned_abs())
                && instruction.ends_statement;
            is_eligible.then_some((
                InductionCounter { loop_id: id, block, step },
                InductionRegister { register, increment_index },
            ))
        });
        let get_frequency = |(counter, _): &(InductionCounter, _)| frequencies.by_node[counter.block];
        candidates
            .max_by(|a, b| get_frequency(a).total_cmp(&get_frequency(b)))
            .filter(|best| get_frequency(best) >= crossing_frequency / 2.0 * MIN_INDUCTION_TRIP_COUNT)
    }

    /// True if the source block of `edge` sets the register to zero.
    fn is_start_known(&self, variable: &InductionRegister, edge: EdgeId) -> bool {
        let InsertionPoints { file, cfg, .. } = self.points;
        let Some(from) = cfg.graph.edges[edge].get_source_block() else { return false };
        (cfg.get_instructions(file, from).iter().rev().map(|instruction| &instruction.decoded))
            .take_while(|decoded| !decoded.flow.is_call())
            .find(|decoded| decoded.writes & to_register_set(variable.register) != 0)
            .is_some_and(|decoded| decoded.is_zeroing)
    }

    fn has_owner_check(&self, block: BlockId) -> bool {
        self.points.cfg.blocks[block].is_external_entry
    }

    fn get_block_exit(&self, block: BlockId) -> BlockExit<'_> {
        let InsertionPoints { file, cfg, .. } = self.points;
        let last = cfg.get_last_instruction(file, block);
        BlockExit {
            callee: self.function.find_callee(file, last).map(Into::into),
            is_jump: !last.decoded.is_function_call,
            may_reach_library: match last.decoded.flow {
                ControlFlow::Call(Target::Symbol(name)) | ControlFlow::Jump(Target::Symbol(name)) => {
                    !file.is_defined(name)
                }
                ControlFlow::Call(Target::Indirect) | ControlFlow::Jump(Target::Indirect) => true,
                ControlFlow::Return => self.has_external_entry,
                _ => false,
            },
            // Other handwritten code, as in a C library, may make a system call without a valid stack.
            is_system_call: last.decoded.is_system_call
                && (self.function.is_compiled || file.is_defined(PROGRAM_START)),
        }
    }
}
