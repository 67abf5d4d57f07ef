//! The planner's back end for LLVM IR: probe costs, induction variables and block exits.

use crate::cfg::FunctionCfg;
use crate::ffi::{self, Callee};
use crate::induction::{self, Induction};
use crate::instruction_info;
use inkwell::module::Module;
use inkwell::values::InstructionOpcode as Op;
use instrcc_planner::flow::block_frequency::BlockFrequencies;
use instrcc_planner::flow::counters::{FlowEdge, InductionCounter};
use instrcc_planner::flow::graph::EdgeId;
use instrcc_planner::flow::loops::LoopForest;
use instrcc_planner::plan::{self, Backend, BlockExit, EDGE_PENALTY, EXTRA_JUMP_COST};
use instrcc_profile::model::code::{BlockId, LoopId};

/// The plan of a function in IR.
pub type Plan<'c> = plan::Plan<Induction<'c>>;

/// Describes one function to the planner.
pub struct IrBackend<'a, 'c> {
    pub module: &'a Module<'c>,
    pub cfg: &'a FunctionCfg<'c>,
    /// Uninstrumented code can call the function.
    pub is_external_entry: bool,
}

impl<'c> Backend for IrBackend<'_, 'c> {
    type Variable = Induction<'c>;

    fn get_probe_cost(&self, forest: &LoopForest, flow_edge: FlowEdge) -> f64 {
        match flow_edge {
            FlowEdge::Block(_) => 1.0,
            FlowEdge::Edge(edge) => 1.0 + EDGE_PENALTY + if is_critical(forest, edge) { EXTRA_JUMP_COST } else { 0.0 },
        }
    }

    fn find_induction(
        &self,
        forest: &LoopForest,
        frequencies: &BlockFrequencies,
        id: LoopId,
    ) -> Option<(InductionCounter, Induction<'c>)> {
        let induction = induction::find_induction(self.module, self.cfg, forest, frequencies, id)?;
        Some((induction.counter, induction))
    }

    /// The exit probes subtract a constant initial value.
    fn is_start_known(&self, induction: &Induction<'c>, _: EdgeId) -> bool {
        induction.start.is_some()
    }

    fn has_owner_check(&self, block: BlockId) -> bool {
        self.is_external_entry && block == BlockId(0)
    }

    fn get_block_exit(&self, block: BlockId) -> BlockExit<'_> {
        let last = self.cfg.blocks[block].get_last_instruction();
        BlockExit {
            callee: instruction_info::get_callee_symbol(last).map(Into::into),
            is_jump: false,
            may_reach_library: match ffi::get_callee(last) {
                Some(Callee::Function(callee)) if callee.get_first_basic_block().is_some() => false,
                _ => {
                    instruction_info::may_call(self.module, last)
                        || (self.is_external_entry && last.get_opcode() == Op::Return)
                }
            },
            is_system_call: false,
        }
    }
}

/// Whether the source of `edge` has several successors and its target has several predecessors.
fn is_critical(forest: &LoopForest, edge: EdgeId) -> bool {
    let arc = &forest.arcs[edge];
    arc.from.is_some_and(|from| forest.outgoing[from].len() > 1)
        && arc.to.is_some_and(|to| forest.incoming[to].len() > 1)
}
