//! Rows by label.

use super::{Analysis, AnalyzedFunction, SourceLocation, Time, get_hotness};
use crate::estimate::Cost;
use crate::model::{Count, is_executed};

/// The counts and time of the code from one label to the next.
pub struct LabelRow<'a> {
    pub analyzed: &'a AnalyzedFunction<'a>,
    pub label: &'a str,
    /// The line of its first instruction.
    pub location: Option<SourceLocation<'a>>,
    pub count: Count,
    pub instructions: Count,
    pub self_time: Option<Time>,
}

impl Analysis<'_> {
    /// The labels that were reached, hottest first.
    pub fn get_label_rows(&self) -> Vec<LabelRow<'_>> {
        let mut rows = Vec::new();
        for analyzed in &self.analyzed_functions {
            let (code, counts) = (&analyzed.function.code, &analyzed.function.blocks);
            let labels = code.get_block_labels();
            let mut end = 0;
            for blocks in code.blocks.chunk_by(|_, next| next.label.is_empty()) {
                let first = end;
                end += blocks.len();
                if !counts[first..end].iter().copied().any(is_executed) {
                    continue;
                }
                let cost = Cost::sum_costs(&analyzed.blocks[first..end]);
                let instructions = &code.instructions[code.get_block_range(first)];
                let debug_location = instructions.iter().find_map(|instruction| instruction.debug_location);
                rows.push(LabelRow {
                    analyzed,
                    label: labels[first],
                    location: SourceLocation::from_debug_location_id(analyzed, debug_location),
                    count: counts[first],
                    instructions: cost.instructions,
                    self_time: cost.estimate_time(&self.summary),
                });
            }
        }
        rows.sort_by_key(|row| get_hotness(row.self_time, row.instructions));
        rows
    }
}
