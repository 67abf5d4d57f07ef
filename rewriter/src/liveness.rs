//! Liveness analysis of the general-purpose registers and the flags.

use crate::analysis::FileAnalysis;
use crate::cfg::FunctionCfg;
use crate::disassembly::Instruction;
use crate::functions::Function;
use crate::isa::{ControlFlow, RegisterInfo, RegisterSet, Target};
use instrcc_planner::flow::graph::{EdgeId, Source};
use instrcc_profile::model::code::BlockId;

/// The live sets at the block boundaries of one function.
pub struct Liveness<'a> {
    file: &'a FileAnalysis<'a>,
    cfg: &'a FunctionCfg,
    registers: RegisterInfo,
    is_compiled: bool,
    /// What the callers of a compiled function may read.
    live_on_return: RegisterSet,
    live_in: Vec<RegisterSet>,
    live_out: Vec<RegisterSet>,
}

impl<'a> Liveness<'a> {
    pub fn new(file: &'a FileAnalysis<'a>, function: &Function, cfg: &'a FunctionCfg) -> Self {
        let registers = file.isa.get_registers();
        let mut liveness = Liveness {
            file,
            cfg,
            registers,
            is_compiled: function.is_compiled,
            live_on_return: registers.general,
            live_in: vec![0; cfg.blocks.len()],
            live_out: vec![0; cfg.blocks.len()],
        };
        // With interprocedural register allocation, a caller may keep a value in any register that is not clobbered.
        for instruction in function.iterate_instructions().map(|id| &file.disassembly.instructions[id]) {
            let writes = if instruction.decoded.has_exact_writes { instruction.decoded.writes } else { 0 };
            liveness.live_on_return &= !(registers.scratch & (writes | liveness.get_effect(instruction).1));
        }
        liveness.solve_dataflow();
        liveness
    }

    fn follows_abi(&self, instruction: &Instruction) -> bool {
        self.is_compiled && !self.file.asm.statements[instruction.first_statement].is_inline_asm
    }

    /// The sets that `instruction` reads and kills, including the effects of its callee.
    fn get_effect(&self, instruction: &Instruction) -> (RegisterSet, RegisterSet) {
        let (decoded, RegisterInfo { general, flags, scratch, .. }) = (&instruction.decoded, self.registers);
        match decoded.flow {
            ControlFlow::Call(_) | ControlFlow::Return | ControlFlow::Jump(Target::Indirect)
                if !self.follows_abi(instruction) =>
            {
                (general | flags, 0)
            }
            ControlFlow::Call(Target::Symbol(name)) if has_standard_convention(self.file, name) => {
                (general & !scratch, flags | scratch)
            }
            ControlFlow::Call(_) if decoded.is_function_call => (general, flags),
            ControlFlow::Return => (self.live_on_return, 0),
            ControlFlow::Jump(Target::Indirect) => (general, 0),
            _ => (decoded.reads, decoded.kills),
        }
    }

    fn solve_dataflow(&mut self) {
        let graph = &self.cfg.graph;
        let summaries: Vec<(RegisterSet, RegisterSet)> = (graph.iterate_blocks())
            .map(|block| {
                let effects =
                    self.cfg.get_instructions(self.file, block).iter().map(|instruction| self.get_effect(instruction));
                effects.fold((0, 0), |(reads, kills), effect| (reads | (effect.0 & !kills), kills | effect.1))
            })
            .collect();
        let mut predecessors = vec![Vec::new(); graph.blocks.len()];
        let mut is_indirect_target = vec![false; graph.blocks.len()];
        for edge in &graph.edges {
            match (edge.from, edge.to) {
                (Source::Block(from), Some(to)) => predecessors[to].push(from),
                (Source::Block(from), None) => self.live_out[from] |= self.get_live_on_exit(from),
                (Source::Virtual(_), Some(to)) => is_indirect_target[to] = true,
                _ => {}
            }
        }
        let indirect_jumps: Vec<BlockId> = (graph.iterate_blocks())
            .filter(|&block| self.cfg.get_last_instruction(self.file, block).decoded.flow.is_indirect_jump())
            .collect();
        let mut live_after_jumps = 0;
        let mut worklist: Vec<BlockId> = graph.iterate_blocks().collect();
        while let Some(block) = worklist.pop() {
            let (reads, kills) = summaries[block];
            let live = reads | (self.live_out[block] & !kills);
            if live == self.live_in[block] {
                continue;
            }
            self.live_in[block] = live;
            let affects_jumps = is_indirect_target[block] && live & !live_after_jumps != 0;
            live_after_jumps |= if affects_jumps { live } else { 0 };
            for &source in predecessors[block].iter().chain(if affects_jumps { &indirect_jumps[..] } else { &[] }) {
                if live & !self.live_out[source] != 0 {
                    self.live_out[source] |= live;
                    worklist.push(source);
                }
            }
        }
    }

    /// The live set where `block` jumps or falls through out of the function.
    fn get_live_on_exit(&self, block: BlockId) -> RegisterSet {
        let follows_abi = self.follows_abi(self.cfg.get_last_instruction(self.file, block));
        self.registers.general | if follows_abi { 0 } else { self.registers.flags }
    }

    pub fn get_live_in(&self, block: BlockId) -> RegisterSet {
        self.live_in[block]
    }

    pub fn get_live_on_edge(&self, edge: EdgeId) -> RegisterSet {
        let edge = &self.cfg.graph.edges[edge];
        edge.to
            .map_or_else(|| self.get_live_on_exit(edge.get_source_block().unwrap_or_default()), |to| self.live_in[to])
    }

    /// The live set before each instruction of `block`, and after its last.
    pub fn compute_live_sets(&self, block: BlockId) -> Vec<RegisterSet> {
        let mut live = vec![self.live_out[block]];
        for instruction in self.cfg.get_instructions(self.file, block).iter().rev() {
            let (reads, kills) = self.get_effect(instruction);
            live.push(reads | (live[live.len() - 1] & !kills));
        }
        live.reverse();
        live
    }
}

/// The support routines of compilers and profilers have their own calling conventions, and are recognized by name.
fn has_standard_convention(file: &FileAnalysis, callee: &str) -> bool {
    !file.is_defined(callee) && !callee.starts_with("__") && !callee.ends_with("mcount")
}
