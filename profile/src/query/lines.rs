//! Rows by source line.

use super::stack_totals::{RowEvents, StackTotals};
use super::tail_call_error::TailCallErrors;
use super::{Analysis, AnalyzedFunction, Clock, SourceLocation, Time, get_hotness};
use crate::estimate::Cost;
use crate::model::code::{Code, DebugLocationId};
use crate::model::{Count, Cycles, add_counts, is_executed};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::path::Path;

/// The maximum number of inlined calls between a closure and the line that defines it.
const MAX_CLOSURE_DEPTH: usize = 64;

/// One line of one resolved file, summed over all its copies in all units.
pub struct LineRow<'a> {
    pub location: SourceLocation<'a>,
    /// The base directory of `location.file`, if that is relative.
    pub directory: &'a str,
    pub count: Count,
    pub exact: bool,
    /// Whether some of its code has counts that may be wrong.
    pub has_inexact_counts: bool,
    pub instructions: Count,
    /// Includes the code that the line inlines.
    pub inlined_instructions: Count,
    pub self_time: Option<Time>,
    /// Includes the library and system-header code that the line inlines and calls. A line of such code keeps only the
    /// time whose stack has no user line.
    pub attributed_time: Option<Time>,
    /// Includes all code that the line inlines and calls.
    pub inclusive_time: Option<Time>,
    /// One for each of [`CallTree::events`](super::CallTree::events).
    pub events: Vec<RowEvents>,
}

impl Analysis<'_> {
    /// The executed source lines, sorted by attributed time.
    pub fn get_line_rows(&self) -> Vec<LineRow<'_>> {
        let (tree, summary) = (self.get_call_tree(), &self.summary);
        let mut table = LineTable::default();
        let tail_call_errors = TailCallErrors::new(self);
        let line_ids: Vec<_> = self
            .analyzed_functions
            .iter()
            .map(|analyzed| table.add_function(self, analyzed, &tail_call_errors))
            .collect();
        let get_line =
            |(function, debug_location): (usize, DebugLocationId)| line_ids[function][debug_location as usize];
        let find_attributed_line = |node| {
            let user_location = self.find_user_line(node).map(|(_, debug_location)| debug_location);
            user_location
                .or_else(|| tree.iter_stack(node).find_map(|node| self.iter_node_debug_locations(node).next()))
                .map(get_line)
        };
        let totals =
            StackTotals::new(tree, |node| self.iter_node_debug_locations(node).map(get_line), find_attributed_line);
        let is_already_attributed = |node| self.find_user_line(node).is_some_and(|(user_node, _)| user_node == node);
        let from_callees =
            tree.time.attribute_samples(|node| find_attributed_line(node).filter(|_| !is_already_attributed(node)));

        let has_executed =
            |(_, line): &(usize, &Line)| line.location.line != 0 && is_executed(line.with_inlined.instructions);
        let rows = table.lines.iter().enumerate().filter(has_executed).map(|(id, line)| {
            let mut attributed_time = Cost::from_samples(from_callees.get(&id).copied().unwrap_or_default(), summary);
            attributed_time.add_values(&line.with_system);
            let time = line.exclusive.estimate_time(summary);
            LineRow {
                location: line.location,
                directory: line.directory,
                count: line.count,
                exact: line.exact,
                has_inexact_counts: line.has_inexact_counts,
                instructions: line.exclusive.instructions,
                inlined_instructions: line.with_inlined.instructions,
                self_time: time,
                attributed_time: attributed_time
                    .estimate_time(summary)
                    .filter(|_| time.is_some_and(|time| time.clock == Clock::Samples)),
                inclusive_time: self.estimate_inclusive_time(
                    line.with_inlined,
                    totals.get_time_samples(id).get_callee_samples(),
                    line.uncertainty,
                ),
                events: totals.estimate_events(id),
            }
        });
        let mut rows: Vec<_> = rows.collect();
        rows.sort_by_cached_key(|row| {
            let cycles = row.attributed_time.map(|time| time.cycles).unwrap_or_default();
            let instructions = if row.location.is_system() { row.instructions } else { row.inlined_instructions };
            // Under `--time=labels` most lines have no time, so time must not decide the order.
            (Reverse(cycles), get_hotness(row.self_time.filter(|_| summary.is_sampled()), instructions))
        });
        rows
    }
}

struct Line<'a> {
    location: SourceLocation<'a>,
    is_user_code: bool,
    directory: &'a str,
    count: Count,
    exact: bool,
    has_inexact_counts: bool,
    exclusive: Cost,
    /// Includes the system-header code that the line inlines.
    with_system: Cost,
    with_inlined: Cost,
    /// Time that may be missing because of the line's tail calls.
    uncertainty: Cycles,
}

#[derive(Default)]
struct LineTable<'a> {
    lines: Vec<Line<'a>>,
    files: FxHashMap<&'a Path, usize>,
    by_location: FxHashMap<(usize, u32), usize>,
}

impl<'a> LineTable<'a> {
    /// Returns the index in `lines` for each debug location.
    fn add_function(
        &mut self,
        analysis: &Analysis,
        analyzed: &'a AnalyzedFunction,
        tail_call_errors: &TailCallErrors,
    ) -> Vec<usize> {
        let code = &analyzed.function.code;
        let lines = self.map_debug_locations_to_lines(analyzed);
        let mut exclusive = compute_debug_location_costs(analyzed);
        for call in analysis.get_calls().iter_tail_calls(analyzed.index) {
            if let Some(debug_location) = code.instructions[call.instruction].debug_location {
                let uncertainty = tail_call_errors.get_call_error(analyzed.index, call.target);
                exclusive[debug_location as usize].add_values(&PositionCost {
                    cost: Cost::ZERO.with_calls(),
                    uncertainty,
                    ..PositionCost::ZERO
                });
            }
        }
        let mut with_inlined = exclusive.clone();
        for (id, debug_location) in code.debug_locations.iter().enumerate().rev() {
            if let Some(caller) = debug_location.caller {
                let inner = with_inlined[id];
                with_inlined[caller as usize].add_values(&inner);
            }
        }

        let repeated = mark_recursive_debug_locations(code, &lines);
        let mut instances = FxHashMap::<(usize, Option<DebugLocationId>), [Count; 2]>::default();
        let mut user_lines: Vec<Option<usize>> = Vec::with_capacity(lines.len());
        for (id, debug_location) in code.debug_locations.iter().enumerate() {
            let caller_line = debug_location.caller.and_then(|caller| user_lines[caller as usize]);
            user_lines.push(Some(lines[id]).filter(|&line| self.lines[line].is_user_code).or(caller_line));
            user_lines[id].inspect(|&line| self.lines[line].with_system.add_values(&exclusive[id].cost));
            let line = &mut self.lines[lines[id]];
            line.exclusive.add_values(&exclusive[id].cost);
            line.exclusive.inherit_clock(&with_inlined[id].cost);
            if !repeated[id] {
                line.with_inlined.add_values(&with_inlined[id].cost);
                line.uncertainty += with_inlined[id].uncertainty;
            }
            if is_executed(with_inlined[id].max_count) {
                line.exact &= analyzed.function.exact;
                line.has_inexact_counts |= analyzed.has_inexact_counts();
                // A closure that is defined on the line that calls it is not a second copy of that line.
                let callers = code.iter_debug_location_ids(debug_location.caller);
                let mut callers =
                    callers.take(if repeated[id] { MAX_CLOSURE_DEPTH } else { 0 }).map(|caller_id| caller_id as usize);
                let outer = callers
                    .find(|&caller_id| lines[caller_id] == lines[id])
                    .map(|caller_id| &code.debug_locations[caller_id]);
                let key = (
                    lines[id],
                    outer.filter(|outer| outer.function != debug_location.function).unwrap_or(debug_location).caller,
                );
                let [exclusive_count, inclusive_count] = instances.entry(key).or_insert([Some(0); 2]);
                *exclusive_count = select_max_count(*exclusive_count, exclusive[id].max_count);
                *inclusive_count = select_max_count(*inclusive_count, with_inlined[id].max_count);
            }
        }
        for ((line, _), [exclusive_count, inclusive_count]) in instances {
            // A line that only calls inlined code has no instruction of its own, so the inlined code gives its count.
            let count = if is_executed(exclusive_count) { exclusive_count } else { inclusive_count };
            self.lines[line].count = add_counts(self.lines[line].count, count);
        }
        lines
    }

    /// For each debug location of a function, its index in `lines`.
    fn map_debug_locations_to_lines(&mut self, analyzed: &'a AnalyzedFunction) -> Vec<usize> {
        let (code, directory) = (&analyzed.function.code, analyzed.unit.directory.as_str());
        let mut file_of_string = vec![None; code.strings.len()];
        let lines = code.debug_locations.iter().map(|debug_location| {
            let location = SourceLocation::new(analyzed, debug_location);
            let file = *file_of_string[debug_location.file as usize].get_or_insert_with(|| {
                let next = self.files.len();
                *self.files.entry(&location.resolved_file.path).or_insert(next)
            });
            *self.by_location.entry((file, location.line)).or_insert_with(|| {
                self.lines.push(Line {
                    location,
                    is_user_code: location.is_user_code(),
                    directory,
                    count: Some(0),
                    exact: true,
                    has_inexact_counts: false,
                    exclusive: Cost::ZERO,
                    with_system: Cost::ZERO,
                    with_inlined: Cost::ZERO,
                    uncertainty: Cycles::ZERO,
                });
                self.lines.len() - 1
            })
        });
        lines.collect()
    }
}

#[derive(Clone, Copy)]
struct PositionCost {
    cost: Cost,
    /// The count of the instruction that ran most often.
    max_count: Count,
    uncertainty: Cycles,
}

impl PositionCost {
    const ZERO: Self = Self { cost: Cost::ZERO, max_count: Some(0), uncertainty: Cycles::ZERO };

    fn add_values(&mut self, other: &Self) {
        self.cost.add_values(&other.cost);
        self.max_count = select_max_count(self.max_count, other.max_count);
        self.uncertainty += other.uncertainty;
    }
}

fn select_max_count(a: Count, b: Count) -> Count {
    Some(a?.max(b?))
}

/// For each debug location, the cost of the instructions whose innermost debug location it is.
fn compute_debug_location_costs(analyzed: &AnalyzedFunction) -> Vec<PositionCost> {
    let code = &analyzed.function.code;
    let mut costs = vec![PositionCost::ZERO; code.debug_locations.len()];
    let get_debug_location = |instruction: usize| code.instructions[instruction].debug_location;
    for (id, block) in analyzed.blocks.iter().enumerate() {
        let range = code.get_block_range(id);
        let single_line = range.clone().all(|index| get_debug_location(index) == get_debug_location(range.start));
        for instruction in range.clone() {
            let Some(debug_location) = get_debug_location(instruction) else {
                continue;
            };
            let mut cost = analyzed.instructions[instruction];
            if single_line {
                // Under `--time=labels` the block has a time even if its instructions have none.
                let first = instruction == range.start;
                cost.copy_time_from(if first { block } else { &Cost::ZERO });
            }
            let max_count = cost.instructions;
            costs[debug_location as usize].add_values(&PositionCost { cost, max_count, uncertainty: Cycles::ZERO });
        }
    }
    costs
}

/// For each debug location, whether its line also occurs further out in its inline chain, as in recursion. Its time
/// is then already in that line's inclusive time.
fn mark_recursive_debug_locations(code: &Code, lines: &[usize]) -> Vec<bool> {
    enum Visit {
        Enter(usize),
        Leave(usize),
    }
    let mut inlined = vec![Vec::new(); lines.len()];
    let mut visits = Vec::new();
    for (id, debug_location) in code.debug_locations.iter().enumerate() {
        match debug_location.caller {
            Some(caller) => inlined[caller as usize].push(id),
            None => visits.push(Visit::Enter(id)),
        }
    }
    let mut repeated = vec![false; lines.len()];
    let mut active_lines = rustc_hash::FxHashSet::default();
    while let Some(visit) = visits.pop() {
        match visit {
            Visit::Enter(id) => {
                repeated[id] = !active_lines.insert(lines[id]);
                if !repeated[id] {
                    visits.push(Visit::Leave(lines[id]));
                }
                visits.extend(inlined[id].iter().copied().map(Visit::Enter));
            }
            Visit::Leave(line) => _ = active_lines.remove(&line),
        }
    }
    repeated
}
