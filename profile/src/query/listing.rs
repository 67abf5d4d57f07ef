//! The instructions of a function in listing order, with their measurements.

use super::{Analysis, AnalyzedFunction, SourceLocation, Time};
use crate::estimate::Cost;
use crate::model::code::{DebugLocationId, EdgeKind, traits};
use crate::model::{Count, add_counts, divide_counts};

/// One instruction of a listing, which need not have been executed.
#[derive(Clone, Copy)]
pub struct ListedInstruction<'a> {
    pub analyzed: &'a AnalyzedFunction<'a>,
    /// Its index in [`Code::instructions`](crate::model::code::Code::instructions).
    pub instruction_index: usize,
    pub block: usize,
    /// The label, if the instruction starts a labeled block.
    pub label: Option<&'a str>,
    pub text: &'a str,
    pub count: Count,
    /// Under `--time=labels`, the first instruction of a block has the time of all of it.
    pub self_time: Option<Time>,
    /// Includes callees. It is set only for calls in an [`Excerpt`](super::Excerpt).
    pub inclusive_time: Option<Time>,
    /// For an executed conditional branch, the fraction of executions that took it.
    pub taken: Option<f64>,
    pub loads: bool,
    pub stores: bool,
    pub calls: bool,
    /// The symbol that a direct call or tail call leads to.
    pub callee: Option<&'a str>,
    debug_location: Option<DebugLocationId>,
}

impl<'a> ListedInstruction<'a> {
    /// Its line, and then the calls through which it was inlined.
    pub fn iter_locations(&self) -> impl Iterator<Item = SourceLocation<'a>> + use<'a> {
        let analyzed = self.analyzed;
        analyzed
            .function
            .code
            .iter_inline_chain(self.debug_location)
            .map(move |debug_location| SourceLocation::new(analyzed, debug_location))
    }

    /// The innermost location outside system headers, or else the innermost location.
    pub fn get_user_location(&self) -> Option<SourceLocation<'a>> {
        self.iter_locations().find(|location| !location.is_system()).or_else(|| self.iter_locations().next())
    }
}

impl<'p> Analysis<'p> {
    /// All instructions of a function, also those that never ran.
    pub fn list_instructions<'a>(&self, analyzed: &'a AnalyzedFunction<'a>) -> Vec<ListedInstruction<'a>> {
        let (function, code) = (analyzed.function, &analyzed.function.code);
        let mut listed = Vec::with_capacity(code.instructions.len());
        for (block, description) in code.blocks.iter().enumerate() {
            let range = code.get_block_range(block);
            for instruction_index in range.clone() {
                let (instruction, cost) =
                    (&code.instructions[instruction_index], &analyzed.instructions[instruction_index]);
                let is_first = instruction_index == range.start;
                let get_block_time = || analyzed.blocks[block].estimate_time(&self.summary).filter(|_| is_first);
                let has_trait = |kind| instruction.traits & kind != 0;
                listed.push(ListedInstruction {
                    analyzed,
                    instruction_index,
                    block,
                    label: Some(description.label.as_str()).filter(|label| is_first && !label.is_empty()),
                    text: &instruction.text,
                    count: cost.instructions,
                    self_time: cost.estimate_time(&self.summary).or_else(get_block_time),
                    inclusive_time: None,
                    taken: None,
                    loads: has_trait(traits::LOAD),
                    stores: has_trait(traits::STORE),
                    calls: has_trait(traits::CALL),
                    callee: None,
                    debug_location: instruction.debug_location,
                });
            }
        }
        for call in &code.calls {
            listed[call.instruction as usize].callee = Some(&code.strings[call.callee as usize]);
        }

        let mut branch_counts: Vec<[Option<Count>; 2]> = vec![[None; 2]; code.blocks.len()];
        for (edge, &count) in code.edges.iter().zip(&function.edges) {
            if let Some(from) = edge.from {
                let branch_count = &mut branch_counts[from][usize::from(edge.kind == EdgeKind::Jump)];
                *branch_count = Some(add_counts(branch_count.unwrap_or(Some(0)), count));
            }
        }
        for (block, branch_counts) in branch_counts.into_iter().enumerate() {
            if let ([Some(fallthrough_count), Some(taken_count)], Some(last)) =
                (branch_counts, code.get_block_range(block).next_back())
            {
                listed[last].taken = divide_counts(taken_count, add_counts(fallthrough_count, taken_count));
            }
        }
        listed
    }

    /// The self time of the instructions at `instruction_indices`, which must be sorted.
    pub fn estimate_self_time(&self, analyzed: &AnalyzedFunction, instruction_indices: &[usize]) -> Option<Time> {
        let code = &analyzed.function.code;
        let mut sum = Cost::ZERO;
        for run in instruction_indices.chunk_by(|&a, &b| code.find_block(a) == code.find_block(b)) {
            let block = code.find_block(run[0]);
            // Under `--time=labels` a block has a time even if its instructions have none.
            if run.len() == code.get_block_range(block).len() {
                sum.add_values(&analyzed.blocks[block]);
            } else {
                run.iter().for_each(|&instruction_index| sum.add_values(&analyzed.instructions[instruction_index]));
            }
        }
        sum.estimate_time(&self.summary)
    }
}
