//! Rows by instruction.

use super::stack_totals::InclusiveSamples;
use super::tail_call_error::TailCallErrors;
use super::{Analysis, AnalyzedFunction, SourceLocation, Time, get_hotness};
use crate::model::{Count, Cycles, is_executed};

/// The count and times of one executed instruction.
pub struct InstructionRow<'a> {
    pub analyzed: &'a AnalyzedFunction<'a>,
    /// Its index in [`Code::instructions`](crate::model::code::Code::instructions).
    pub instruction_index: usize,
    /// The nearest preceding label.
    pub label: &'a str,
    pub text: &'a str,
    pub location: Option<SourceLocation<'a>>,
    pub count: Count,
    pub self_time: Option<Time>,
    /// Includes callees.
    pub inclusive_time: Option<Time>,
}

impl Analysis<'_> {
    /// Returns a closure that gives the inclusive time for a function and an instruction index.
    pub fn build_inclusive_time_lookup(&self) -> impl Fn(&AnalyzedFunction, usize) -> Option<Time> {
        let (tree, tail_call_errors) = (self.get_call_tree(), TailCallErrors::new(self));
        let inclusive = tree.sum_inclusive_samples(&tree.time, |node| tree.get_code_location(node));
        move |analyzed, instruction_index| {
            let callees = inclusive
                .get(&(analyzed.index, Some(instruction_index)))
                .map(InclusiveSamples::get_callee_samples)
                .unwrap_or_default();
            match self.get_calls().find_call(analyzed.index, instruction_index).filter(|call| call.is_tail) {
                None => self.estimate_inclusive_time(analyzed.instructions[instruction_index], callees, Cycles::ZERO),
                Some(call) => {
                    let uncertainty = tail_call_errors.get_call_error(analyzed.index, call.target);
                    self.estimate_inclusive_time(
                        analyzed.instructions[instruction_index].with_calls(),
                        callees,
                        uncertainty,
                    )
                }
            }
        }
    }

    /// The instructions that ran, hottest first.
    pub fn get_instruction_rows(&self) -> Vec<InstructionRow<'_>> {
        let (mut rows, get_inclusive_time) = (Vec::new(), self.build_inclusive_time_lookup());
        for analyzed in &self.analyzed_functions {
            let code = &analyzed.function.code;
            for (block, label) in code.get_block_labels().into_iter().enumerate() {
                for instruction_index in code.get_block_range(block) {
                    let (instruction, cost) =
                        (&code.instructions[instruction_index], &analyzed.instructions[instruction_index]);
                    if is_executed(cost.instructions) {
                        rows.push(InstructionRow {
                            analyzed,
                            instruction_index,
                            label,
                            text: &instruction.text,
                            location: SourceLocation::from_debug_location_id(analyzed, instruction.debug_location),
                            count: cost.instructions,
                            self_time: cost.estimate_time(&self.summary),
                            inclusive_time: get_inclusive_time(analyzed, instruction_index),
                        });
                    }
                }
            }
        }
        // Under `--time=labels` only blocks of one instruction give it a time, so time must not decide the order.
        let sampled = self.summary.is_sampled();
        rows.sort_by_cached_key(|row| get_hotness(row.self_time.filter(|_| sampled), row.count));
        rows
    }
}
