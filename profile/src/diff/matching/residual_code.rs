//! Finds the other build's code on the lines of an unmatched loop: unrolled code, a call of `memset`, or part of a
//! larger loop.

use super::source_functions::Line;
use super::source_loops::{LoopRegion, Side, SourceLoop};
use super::{Build, iter_inline_frames};
use crate::model::Count;
use crate::query::{AnalyzedFunction, LoopRow, Role};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;

/// Residual code with a smaller share of the loop's instructions is assumed to be only the loop guard.
const MIN_WORK_SHARE: f64 = 0.05;
/// A loop with a lower mean trip count is equivalent to straight-line code.
pub(crate) const MIN_LOOP_TRIPS: f64 = 1.5;

pub(super) enum ResidualCode<'a> {
    /// The index of the other build's source loop that contains the code.
    PartOf(usize),
    StraightLine(Vec<LoopRegion<'a>>),
}

/// Searches the second side for the code of the `unmatched` loops of the first. Code in the second side's `unchanged`
/// loops is skipped.
pub(super) fn find_residual_code<'a>(
    [own, (build, sources)]: [Side<'_, 'a>; 2],
    unmatched: &[usize],
    unchanged: &FxHashSet<(usize, usize)>,
) -> Vec<(usize, ResidualCode<'a>)> {
    let owners = find_line_owners(own, unmatched);
    if owners.is_empty() {
        return Vec::new();
    }
    let remainders =
        sources.all.iter().flat_map(|source_loop| &source_loop.regions).filter(|region| region.row.is_none());
    let taken: FxHashSet<_> = remainders
        .flat_map(|region| {
            region.instruction_indices.iter().map(|&instruction_index| (region.analyzed.index, instruction_index))
        })
        .collect();

    // Keyed by the unmatched loop, then by the function and loop that now contain its code.
    let mut regions_by_loop = BTreeMap::<usize, BTreeMap<(usize, Option<usize>), LoopRegion>>::new();
    for analyzed in build.analysis.get_analyzed_functions() {
        let code = &analyzed.function.code;
        for instruction_index in build
            .iter_executed_instructions(analyzed)
            .filter(|&instruction_index| !taken.contains(&(analyzed.index, instruction_index)))
        {
            let Some(&owner) = iter_inline_frames(analyzed, instruction_index)
                .find_map(|debug_location| owners.get(&build.get_line(analyzed, debug_location)))
            else {
                continue;
            };
            let in_loop = code.find_innermost_loop(instruction_index);
            if in_loop.is_some_and(|index| unchanged.contains(&(analyzed.index, index))) {
                continue;
            }
            let region = regions_by_loop
                .entry(owner)
                .or_default()
                .entry((analyzed.index, in_loop))
                .or_insert(create_straight_line_region(analyzed));
            region.instruction_indices.push(instruction_index);
            region.entries = region.entries.max(build.get_count(analyzed, instruction_index));
        }
    }

    let get_work = |region: &LoopRegion| {
        region
            .instruction_indices
            .iter()
            .map(|&instruction_index| build.get_weight(region.analyzed, instruction_index))
            .sum::<f64>()
    };
    let classify_code = |(id, regions): (usize, BTreeMap<(usize, Option<usize>), LoopRegion<'a>>)| {
        let unmatched = &own.1.all[id];
        let LoopStatistics { trips, instructions, size } = LoopStatistics::from_loop(unmatched, own.0);
        let residual_work: f64 = regions.values().map(get_work).sum();
        if residual_work < MIN_WORK_SHARE * instructions
            && regions.values().all(|region| region.find_string_function().is_none())
        {
            return None;
        }
        let (&(function, in_loop), busiest) = regions.iter().max_by(|a, b| get_work(a.1).total_cmp(&get_work(b.1)))?;
        // Full unrolling divides an instruction's count by `trips`. The threshold is the geometric mean.
        let mean_count =
            residual_work / regions.values().map(|region| region.instruction_indices.len() as f64).sum::<f64>();
        let is_rolled = trips >= MIN_LOOP_TRIPS && mean_count * trips.sqrt() > instructions / size;
        // Jump threading can turn one loop statement into a nest.
        let repeats = is_rolled
            || is_whole_loop(build, busiest, in_loop)
            || unmatched.statement.is_some_and(|(_, loops_on_its_line)| loops_on_its_line > 0);
        let host = in_loop.filter(|_| repeats).and_then(|index| sources.by_machine_loop.get(&(function, index)));
        Some((
            id,
            host.map_or_else(
                || ResidualCode::StraightLine(regions.into_values().collect()),
                |&host| ResidualCode::PartOf(host),
            ),
        ))
    };
    regions_by_loop.into_iter().filter_map(classify_code).collect()
}

/// Whether `region` has all executed instructions of `in_loop`. It is then a loop, whatever its counts.
fn is_whole_loop(build: &Build, region: &LoopRegion, in_loop: Option<usize>) -> bool {
    let code = &region.analyzed.function.code;
    let is_inside = |&instruction_index: &usize| code.find_innermost_loop(instruction_index) == in_loop;
    in_loop.is_some()
        && build.iter_executed_instructions(region.analyzed).filter(is_inside).count()
            == region.instruction_indices.len()
}

fn create_straight_line_region<'a>(analyzed: &'a AnalyzedFunction<'a>) -> LoopRegion<'a> {
    LoopRegion {
        analyzed,
        row: None,
        follows: None,
        role: Role::Body,
        vector_bits: None,
        entries: Some(0),
        instruction_indices: Vec::new(),
    }
}

/// Maps each line to the `unmatched` loop that executes more than half of its instructions, if any.
fn find_line_owners((build, sources): Side, unmatched: &[usize]) -> FxHashMap<Line, usize> {
    let mut claims = Vec::new();
    for &id in unmatched {
        let source_loop = &sources.all[id];
        let own_lines = source_loop
            .get_work_by_line(build)
            .into_iter()
            .filter(|(line, _)| line.source_function == source_loop.get_source_function(build));
        claims.extend(own_lines.map(|(line, work)| (line, work, id)));
    }
    let mut totals: FxHashMap<Line, f64> = claims.iter().map(|&(line, ..)| (line, 0.0)).collect();
    for analyzed in build.analysis.get_analyzed_functions().iter().filter(|_| !claims.is_empty()) {
        for instruction_index in build.iter_executed_instructions(analyzed) {
            for debug_location in iter_inline_frames(analyzed, instruction_index) {
                totals
                    .entry(build.get_line(analyzed, debug_location))
                    .and_modify(|whole| *whole += build.get_weight(analyzed, instruction_index));
            }
        }
    }
    claims.into_iter().filter(|(line, work, _)| 2.0 * work > totals[line]).map(|(line, _, id)| (line, id)).collect()
}

/// The counts of a source loop, as means per run.
struct LoopStatistics {
    trips: f64,
    instructions: f64,
    /// The number of distinct instructions that were executed.
    size: f64,
}

impl LoopStatistics {
    fn from_loop(source_loop: &SourceLoop, build: &Build) -> Self {
        let iter_rows = || source_loop.regions.iter().filter_map(|region| region.row);
        let sum_field =
            |count: fn(&LoopRow) -> Count| iter_rows().map(|row| build.divide_by_runs(count(row))).sum::<f64>();
        Self {
            trips: sum_field(|row| row.iterations) / sum_field(|row| row.entries),
            instructions: sum_field(|row| row.instructions),
            size: source_loop.regions.iter().map(|region| region.instruction_indices.len() as f64).sum(),
        }
    }
}

impl<'a> LoopRegion<'a> {
    /// The symbols that the region calls directly.
    pub fn iter_callees(&self) -> impl Iterator<Item = &'a str> {
        let code = &self.analyzed.function.code;
        let calls = code
            .calls
            .iter()
            .filter(|call| self.instruction_indices.binary_search(&(call.instruction as usize)).is_ok());
        calls.map(|call| code.strings[call.callee as usize].as_str())
    }

    /// The first callee that compilers substitute for a loop, such as `memset`.
    pub fn find_string_function(&self) -> Option<&'a str> {
        self.iter_callees().find(|callee| ["memset", "memcpy", "memmove", "strlen"].contains(callee))
    }
}
