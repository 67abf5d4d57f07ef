//! Splits a function into basic blocks and finds the edges between them.

mod branch_targets;
mod entry_points;
mod function_cfg;
mod jump_tables;
mod legality;

use crate::analysis::FileAnalysis;
use crate::asm_parser::{Statement, StatementId, StatementKind, hints};
use crate::disassembly::{Instruction, InstructionId};
use crate::functions::Function;
use crate::isa::{ControlFlow, Target};
use crate::object::SectionKind;
use branch_targets::BranchTargets;
use function_cfg::BlockInfo;
pub use function_cfg::FunctionCfg;
use instrcc_planner::flow::graph::{Block, Source};
use instrcc_profile::model::code::{BlockId, EdgeKind};
use rustc_hash::{FxHashMap, FxHashSet};

/// The probabilities that a forward and a backward branch are not taken, if the compiler gives none.
const FORWARD_FALLTHROUGH_PROBABILITY: f64 = 0.6;
const BACKWARD_FALLTHROUGH_PROBABILITY: f64 = 0.15;
const MIN_PROBABILITY: f64 = 1e-3;

/// Holds the interprocedural information that each function's graph depends on.
pub struct CfgBuilder<'a> {
    file: &'a FileAnalysis<'a>,
    functions: &'a [Function],
    skip_reasons: Vec<Option<String>>,
    targets: BranchTargets,
    /// Callees that are known to return, because some instruction is reachable only through a call to them.
    returning_callees: FxHashSet<Target<'a>>,
}

fn get_direct_callee<'a>(instruction: &Instruction<'a>) -> Option<Target<'a>> {
    match instruction.decoded.flow {
        ControlFlow::Call(target @ (Target::Symbol(_) | Target::Local(_))) => Some(target),
        _ => None,
    }
}

impl<'a> CfgBuilder<'a> {
    /// `find_exclusion` gives the reason why the options exclude a function, if they do.
    pub fn new(
        file: &'a FileAnalysis<'a>,
        functions: &'a [Function],
        find_exclusion: impl Fn(&Function) -> Option<String>,
    ) -> Self {
        let mut targets = BranchTargets::new(file, functions);
        let find_skip_reason = |function| {
            find_exclusion(function)
                .or_else(|| Some(legality::check_function(file, function, &targets).err()?.to_string()))
        };
        let skip_reasons: Vec<_> = functions.iter().map(find_skip_reason).collect();
        for (function, _) in functions.iter().zip(&skip_reasons).filter(|(_, reason)| reason.is_some()) {
            targets.add_uninstrumented_code(file, function);
        }
        let returning_callees = (functions.iter().flat_map(|function| &function.fragments))
            .flat_map(|fragment| file.disassembly.instructions[fragment.instructions.clone()].array_windows())
            .filter(|[call, next]| {
                call.get_end() == next.address && !file.references.branch_targets.contains(&next.address)
            })
            .filter(|[_, next]| file.references.get_address_uses_in(next.get_label_address_range()).is_empty())
            .filter_map(|[call, _]| get_direct_callee(call))
            .collect();
        CfgBuilder { file, functions, skip_reasons, targets, returning_callees }
    }

    /// Builds the graph of the function at `index`. The error is the reason why it is not instrumented.
    pub fn build_cfg(&self, index: usize) -> Result<FunctionCfg, &str> {
        if let Some(reason) = &self.skip_reasons[index] {
            return Err(reason);
        }
        let function = &self.functions[index];
        let mut cfg = FunctionCfg::default();
        self.add_blocks(function, &mut cfg);
        let blocks_by_start = cfg.graph.iterate_blocks().map(|id| (cfg.blocks[id].instructions.start, id)).collect();
        for block in cfg.graph.iterate_blocks() {
            self.add_successors(function, block, &blocks_by_start, &mut cfg);
        }
        entry_points::add_entry_edges(self.file, function, &self.targets, &mut cfg);
        Ok(cfg)
    }

    fn add_blocks(&self, function: &'a Function, cfg: &mut FunctionCfg) {
        let instructions = &self.file.disassembly.instructions;
        let (mut last_name, mut ordinal) = (function.symbol.clone(), 0);
        for fragment in &function.fragments {
            for id in fragment.instructions.clone() {
                let previous = (id > fragment.instructions.start).then(|| instructions[id - 1].decoded.flow);
                let is_target = previous.is_none() || self.targets.is_target(self.file, id);
                if let (false, Some(ControlFlow::Next), Some(block)) = (is_target, previous, cfg.blocks.last_mut()) {
                    block.instructions.end = id + 1;
                    continue;
                }
                let label = match self.find_block_name(function, &instructions[id], cfg.blocks.is_empty()) {
                    Some(name) => {
                        (last_name, ordinal) = (name.to_owned(), 0);
                        last_name.clone()
                    }
                    None if !is_target && previous.is_some_and(ControlFlow::is_call) => String::new(),
                    None => {
                        ordinal += 1;
                        format!("{last_name}+{ordinal}")
                    }
                };
                cfg.blocks.push(BlockInfo { instructions: id..id + 1, label, is_external_entry: false });
            }
        }
        cfg.graph.blocks.extend(cfg.blocks.iter().map(|block| {
            let flow = instructions[block.instructions.end - 1].decoded.flow;
            let has_implicit_exit = flow.is_call() || flow.is_indirect_jump() || flow == ControlFlow::Return;
            Block { has_implicit_exit, is_condition_only: false }
        }));
    }

    /// The label that branches refer to, or else any name that the text gives the block that starts at `first`.
    fn find_block_name(&self, function: &'a Function, first: &Instruction, is_entry: bool) -> Option<&'a str> {
        let asm = self.file.asm;
        let preamble = (0..first.first_statement).rev().zip(asm.iterate_preamble(first.first_statement));
        let labels: Vec<_> = preamble
            .filter(|(_, statement)| statement.kind == StatementKind::Label && statement.section == SectionKind::Code)
            .collect();
        let is_local = |name: &str| name.starts_with(".L") && !name.ends_with("$local");
        let used_label =
            labels.iter().find(|(id, label)| self.file.references.used_labels.contains(id) && is_local(label.text));
        let find_visible_label =
            || labels.iter().find(|(_, label)| !(function.is_compiled && label.text.starts_with(".L")));
        let get_name = |(_, label): &(StatementId, &Statement<'a>)| label.text.trim_matches('"');
        (used_label.map(get_name))
            .or(is_entry.then_some(&function.symbol))
            .or_else(|| find_visible_label().map(get_name))
            .or_else(|| hints::find_clang_block_name(asm, first.first_statement))
    }

    fn add_successors(
        &self,
        function: &Function,
        block: BlockId,
        blocks_by_start: &FxHashMap<InstructionId, BlockId>,
        cfg: &mut FunctionCfg,
    ) {
        let last = cfg.get_last_instruction(self.file, block);
        let end = cfg.blocks[block].instructions.end;
        let ends_fragment = function.fragments.iter().any(|fragment| fragment.instructions.end == end);
        let find_block = |target| match target {
            Target::Local(address) => blocks_by_start.get(&self.file.disassembly.find_instruction(address)?).copied(),
            Target::Symbol(_) | Target::Indirect => None,
        };
        let (from, next) = (Source::Block(block), (!ends_fragment).then_some(BlockId(block.0 + 1)));
        match last.decoded.flow {
            ControlFlow::Return | ControlFlow::Jump(Target::Indirect) => {}
            ControlFlow::Call(_) if ends_fragment => {}
            ControlFlow::Call(_) => {
                cfg.add_edge(from, next, if self.is_noreturn(last) { 0.0 } else { 1.0 }, EdgeKind::Fall)
            }
            ControlFlow::Next | ControlFlow::Transaction => cfg.add_edge(from, next, 1.0, EdgeKind::Fall),
            ControlFlow::Jump(target) => cfg.add_edge(from, find_block(target), 1.0, EdgeKind::Jump),
            ControlFlow::Branch(target) => {
                let to = find_block(target);
                let default = match to.is_some_and(|to| to <= block) {
                    true => BACKWARD_FALLTHROUGH_PROBABILITY,
                    false => FORWARD_FALLTHROUGH_PROBABILITY,
                };
                let probability = hints::find_fallthrough_probability(self.file.asm, last.first_statement)
                    .unwrap_or(default)
                    .clamp(MIN_PROBABILITY, 1.0 - MIN_PROBABILITY);
                cfg.add_edge(from, next, probability, EdgeKind::Fall);
                cfg.add_edge(from, to, 1.0 - probability, EdgeKind::Jump);
            }
        }
    }

    /// A fallthrough edge after a call that never returns would create spurious loops.
    fn is_noreturn(&self, call: &Instruction<'a>) -> bool {
        let (asm, id) = (self.file.asm, call.first_statement);
        let may_be_noreturn =
            || get_direct_callee(call).is_some_and(|callee| !self.returning_callees.contains(&callee));
        !asm.statements[id].is_inline_asm
            && (hints::is_marked_noreturn(asm, id)
                || asm.statements[id].text == asm.dialect.trap_instruction
                || (may_be_noreturn() && hints::is_in_clang_loop(asm, id) == Some(false)))
    }
}
