//! Rows by function.

use super::stack_totals::{RowEvents, StackTotals};
use super::tail_call_error::TailCallErrors;
use super::{Analysis, AnalyzedFunction, Time, get_hotness};
use crate::estimate::sum_function_cost;
use crate::model::{Count, is_executed, sum_counts};

/// The counts and times of one machine function, with the code that it inlines.
pub struct FunctionRow<'a> {
    pub analyzed: &'a AnalyzedFunction<'a>,
    pub calls: Count,
    pub instructions: Count,
    pub self_time: Option<Time>,
    /// With callees.
    pub inclusive_time: Option<Time>,
    /// One for each of [`CallTree::events`](super::CallTree::events).
    pub events: Vec<RowEvents>,
}

impl Analysis<'_> {
    /// The functions that ran, hottest first.
    pub fn get_function_rows(&self) -> Vec<FunctionRow<'_>> {
        let (tree, tail_call_errors) = (self.get_call_tree(), TailCallErrors::new(self));
        let totals =
            StackTotals::new(tree, |node| tree.get_function(node), |node| Some(tree.find_instrumented_frame(node)?.0));
        let has_executed = |analyzed: &&AnalyzedFunction| analyzed.function.blocks.iter().copied().any(is_executed);
        let rows = self.analyzed_functions.iter().filter(has_executed).map(|analyzed| {
            let mut cost = sum_function_cost(analyzed.function, &analyzed.blocks, &self.summary);
            let id = analyzed.index;
            cost.has_calls |= self.get_calls().iter_tail_calls(id).next().is_some();
            FunctionRow {
                analyzed,
                calls: analyzed.function.get_call_count(),
                instructions: cost.instructions,
                self_time: cost.estimate_time(&self.summary),
                inclusive_time: self.estimate_inclusive_time(
                    cost,
                    totals.get_time_samples(id).get_callee_samples(),
                    tail_call_errors.get_function_error(id),
                ),
                events: totals.estimate_events(id),
            }
        });
        let mut rows: Vec<_> = rows.collect();
        rows.sort_by_key(|row| get_hotness(row.self_time, row.instructions));
        rows
    }

    /// How many instructions the instrumented code executed.
    pub fn count_executed_instructions(&self) -> Count {
        let blocks = self.analyzed_functions.iter().flat_map(|analyzed| &analyzed.blocks);
        sum_counts(blocks.map(|block| block.instructions)).filter(|_| self.summary.pass.has_counts())
    }
}
