//! Static branch prediction (Ball and Larus, "Branch prediction for free", 1993) for branches without
//! `branch_weights` metadata.

use crate::cfg::FunctionCfg;
use crate::ffi::{self, Callee};
use crate::passes::get_attribute_kind;
use inkwell::IntPredicate;
use inkwell::attributes::AttributeLoc;
use inkwell::context::Context;
use inkwell::values::{InstructionOpcode as Op, InstructionValue};
use instrcc_planner::flow::loops::LoopForest;
use instrcc_profile::model::code::BlockId;

/// Edge weights, relative to a default of 1.
const LOOP_EXIT_WEIGHT: f64 = 1.0 / 16.0;
const COLD_WEIGHT: f64 = 1.0 / 1000.0;
const EQUALITY_WEIGHT: f64 = 0.5;

fn is_cold(cfg: &FunctionCfg, block: BlockId) -> bool {
    let (block, cold_kind) = (&cfg.blocks[block], get_attribute_kind("cold"));
    let calls_cold = match ffi::get_callee(block.get_last_instruction()) {
        Some(Callee::Function(callee)) => {
            callee.get_enum_attribute(AttributeLoc::Function, cold_kind).is_some()
                || ffi::has_call_attribute(block.get_last_instruction(), cold_kind)
        }
        _ => false,
    };
    calls_cold || block.ir_block.get_terminator().is_some_and(|last| last.get_opcode() == Op::Unreachable)
}

/// The index of the successor that `branch` takes if the operands of its equality comparison are equal.
fn get_equality_successor(branch: InstructionValue) -> Option<u32> {
    match ffi::get_branch_condition(branch)?.get_icmp_predicate()? {
        IntPredicate::EQ => Some(0),
        IntPredicate::NE => Some(1),
        _ => None,
    }
}

/// Sets the `probability` of every edge whose source has several successors.
pub fn estimate_probabilities(context: &Context, cfg: &mut FunctionCfg) {
    let forest = LoopForest::new(&cfg.graph);
    for block in 0..cfg.blocks.len() {
        let edges: Vec<_> = forest.outgoing[block].iter().copied().filter(|&arc| arc < cfg.edges.len()).collect();
        if edges.len() < 2 {
            continue;
        }
        let branch = cfg.blocks[block].get_last_instruction();
        let (metadata_weights, equality_successor) =
            (ffi::get_branch_weights(context, branch), get_equality_successor(branch));
        let get_weight = |&edge: &usize| {
            let (successor_indices, to) = (&cfg.edges[edge].successor_indices, cfg.graph.edges[edge].to);
            let metadata_weight: Option<f64> =
                successor_indices.iter().map(|&successor_index| metadata_weights.get(successor_index as usize)).sum();
            let get_heuristic_weight = || match forest.innermost[block] {
                _ if to.is_some_and(|to| is_cold(cfg, to)) => COLD_WEIGHT,
                Some(id) if !forest.contains(id, to.map(BlockId::to_index)) => LOOP_EXIT_WEIGHT,
                _ if equality_successor == Some(successor_indices[0]) => EQUALITY_WEIGHT,
                _ => 1.0,
            };
            metadata_weight.map_or_else(get_heuristic_weight, |weight| weight.max(COLD_WEIGHT))
        };
        let weights: Vec<f64> = edges.iter().map(get_weight).collect();
        let sum: f64 = weights.iter().sum();
        for (edge, weight) in edges.into_iter().zip(weights) {
            cfg.graph.edges[edge].probability = weight / sum;
        }
    }
}
