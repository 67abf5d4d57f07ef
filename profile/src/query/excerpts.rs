//! Selects the instructions of a [`Target`], and marks the hot ones.

use super::{
    Analysis, AnalyzedFunction, LineRow, ListedInstruction, LoopRow, Role, SourceLocation, Target, Time, get_hotness,
};
use crate::model::{Count, Cycles, is_executed, sum_counts};
use rustc_hash::FxHashSet;
use std::path::Path;

/// A block is hot if its count is at least this fraction of the loop's iterations, or of the largest block count.
const HOT_COUNT_RATIO: f64 = 0.1;
/// A block is also hot above this share of the excerpt's time, and a call above this share of the program's time.
const HOT_TIME_SHARE: f64 = 0.02;

/// The instructions of a target that lie in one function.
pub struct Excerpt<'a> {
    pub analyzed: &'a AnalyzedFunction<'a>,
    /// In the order of the listing, each with whether it is hot.
    pub instructions: Vec<(ListedInstruction<'a>, bool)>,
    pub instruction_count: Count,
    pub self_time: Option<Time>,
}

impl<'a> Analysis<'a> {
    /// One excerpt for each function with code of `target`, hottest first. A loop includes its inner loops and its
    /// other versions. `loops` must come from [`Self::get_loop_rows`].
    pub fn get_excerpts(&'a self, target: &Target<'a>, loops: &'a [LoopRow<'a>]) -> Vec<Excerpt<'a>> {
        let selection = if let Target::Loop(row) = target { Some(self.select_loop(row, loops)) } else { None };
        let mut listings = match target {
            Target::Loop(LoopRow { analyzed, .. }) | Target::Function(analyzed) => {
                vec![(*analyzed, self.list_instructions(analyzed))]
            }
            Target::Inlined(symbols) => self.filter_listings(|location| symbols.contains(location.function)),
            Target::Source { file, line } => self.filter_listings(|location| {
                line.is_none_or(|line| line == location.line) && location.resolved_file.path == file.path
            }),
        };
        let get_inclusive_time = self.build_inclusive_time_lookup();
        for (analyzed, listed) in &mut listings {
            listed.retain(|instruction| {
                selection.as_ref().is_none_or(|selection| selection.contains_instruction(instruction))
            });
            for call in listed.iter_mut().filter(|instruction| instruction.calls || instruction.callee.is_some()) {
                call.inclusive_time = get_inclusive_time(analyzed, call.instruction_index);
            }
        }
        let mut results: Vec<_> = listings
            .iter()
            .map(|(analyzed, listed)| self.build_excerpt(analyzed, listed, selection.as_ref()))
            .collect();
        results.sort_by_key(|excerpt| get_hotness(excerpt.self_time, excerpt.instruction_count));
        results
    }

    /// The rows of [`Self::get_line_rows`] in the file `path`, sorted by line.
    pub fn get_file_line_rows(&'a self, path: &Path) -> Vec<LineRow<'a>> {
        let mut rows = self.get_line_rows();
        rows.retain(|row| row.location.resolved_file.path == path);
        rows.sort_by_key(|row| row.location.line);
        rows
    }

    fn select_loop(&'a self, row: &'a LoopRow<'a>, loops: &'a [LoopRow<'a>]) -> LoopSelection<'a> {
        let code = &row.analyzed.function.code;
        let (mut roles, mut members) = (vec![None; code.instructions.len()], vec![row.index]);
        for part in self.find_versioned_loop(row, loops).iter().flat_map(|versioned_loop| &versioned_loop.versions) {
            part.instruction_indices.iter().for_each(|&instruction_index| roles[instruction_index] = Some(part.role));
            members.extend(part.row.map(|row| row.index));
        }
        let hot_path = row.find_hot_path().into_iter().flat_map(|path| path.blocks).collect();
        LoopSelection { row, roles, inside: code.mark_nested_loops(members), hot_path }
    }

    /// The instructions whose inline chain has a location that satisfies `is_selected`, by function.
    fn filter_listings(
        &'a self,
        is_selected: impl Fn(SourceLocation) -> bool,
    ) -> Vec<(&'a AnalyzedFunction<'a>, Vec<ListedInstruction<'a>>)> {
        let mut results = Vec::new();
        for analyzed in &self.analyzed_functions {
            let code = &analyzed.function.code;
            let mut selected: Vec<bool> = Vec::with_capacity(code.debug_locations.len());
            for debug_location in &code.debug_locations {
                let by_caller = debug_location.caller.is_some_and(|caller| selected[caller as usize]);
                selected.push(by_caller || is_selected(SourceLocation::new(analyzed, debug_location)));
            }
            if selected.contains(&true) {
                let mut listed = self.list_instructions(analyzed);
                listed.retain(|instruction| {
                    code.instructions[instruction.instruction_index]
                        .debug_location
                        .is_some_and(|id| selected[id as usize])
                });
                results.extend((!listed.is_empty()).then_some((analyzed, listed)));
            }
        }
        results
    }

    fn build_excerpt(
        &self,
        analyzed: &'a AnalyzedFunction<'a>,
        listed: &[ListedInstruction<'a>],
        selection: Option<&LoopSelection>,
    ) -> Excerpt<'a> {
        let estimate_time = |instructions: &[ListedInstruction]| {
            self.estimate_self_time(
                analyzed,
                &instructions.iter().map(|instruction| instruction.instruction_index).collect::<Vec<_>>(),
            )
        };
        let is_slow = |part: Option<Time>, whole: Option<Cycles>| {
            part.zip(whole).is_some_and(|(part, whole)| part.cycles.to_f64() > HOT_TIME_SHARE * whole.to_f64())
        };
        let (time, blocks) = (estimate_time(listed), &analyzed.function.code.blocks);
        let iterations = selection.and_then(|selection| selection.row.iterations);
        let iterations =
            iterations.or_else(|| listed.iter().filter_map(|instruction| instruction.count).max()).unwrap_or(0);
        let (mut instructions, mut after_slow_call) = (Vec::with_capacity(listed.len()), None);
        for block in listed.chunk_by(|a, b| a.block == b.block) {
            let (count, id, in_loop) = (block[0].count, block[0].block, blocks[block[0].block].innermost_loop);
            let is_frequent = count.is_none_or(|count| count as f64 >= HOT_COUNT_RATIO * iterations as f64);
            let is_significant =
                is_executed(count) && (is_frequent || is_slow(estimate_time(block), time.map(|time| time.cycles)));
            let has_slow_call =
                block.iter().any(|instruction| is_slow(instruction.inclusive_time, self.summary.program_cycles));
            // A call ends its block, so in a loop the block after a slow call is marked hot too.
            let is_near_slow_call = has_slow_call || in_loop.is_some() && after_slow_call == Some((id, in_loop));
            after_slow_call = has_slow_call.then_some((id + 1, in_loop));
            instructions.extend(block.iter().map(|&instruction| {
                (
                    instruction,
                    is_near_slow_call && is_executed(instruction.count)
                        || selection.map_or(is_significant, |selection| selection.is_hot(&instruction, is_significant)),
                )
            }));
        }
        Excerpt {
            analyzed,
            instructions,
            instruction_count: sum_counts(listed.iter().map(|instruction| instruction.count)),
            self_time: time,
        }
    }
}

/// The code that a loop target selects.
struct LoopSelection<'a> {
    row: &'a LoopRow<'a>,
    /// For each instruction, its role in the source loop.
    roles: Vec<Option<Role>>,
    /// For each loop, whether it is a version of the target or nested in one.
    inside: Vec<bool>,
    hot_path: FxHashSet<usize>,
}

impl LoopSelection<'_> {
    fn contains_instruction(&self, instruction: &ListedInstruction) -> bool {
        let in_loop = instruction.analyzed.function.code.blocks[instruction.block].innermost_loop;
        self.roles[instruction.instruction_index].is_some() || in_loop.is_some_and(|id| self.inside[id])
    }

    fn is_hot(&self, instruction: &ListedInstruction, is_significant: bool) -> bool {
        let is_frequent = |(count, entries): (u64, u64)| count as f64 > HOT_COUNT_RATIO * entries as f64;
        self.hot_path.contains(&instruction.block)
            || match self.roles[instruction.instruction_index] {
                Some(Role::Setup) => false,
                // This code runs at most once for each entry, so it is compared with entries, not iterations.
                Some(Role::Epilogue | Role::Remainder) => {
                    is_significant || instruction.count.zip(self.row.entries).is_some_and(is_frequent)
                }
                _ => is_significant,
            }
    }
}
