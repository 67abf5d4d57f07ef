//! Regression thresholds (`--fail-above`), for continuous integration.

use super::matching::iter_inline_frames;
use super::{Change, Comparison, Diff, DiffMetric, LoopChange, Verdict, compute_delta};
use crate::estimate::MeanCost;
use crate::model::{Count, add_counts};
use crate::names::{escape_unprintable, get_base_name, matches_name, shorten_symbol};
use crate::query::AnalyzedFunction;
use crate::source::is_system_file;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

const MAX_CONTRIBUTORS: usize = 3;
/// A row is listed as a contributor if its growth is at least the total growth divided by this.
const MIN_CONTRIBUTION_DIVISOR: i128 = 10;

/// The maximum allowed growth, written as `[FUNCTION:]METRIC=PERCENT%`.
#[derive(Clone, Debug, PartialEq)]
pub struct RegressionThreshold {
    /// Restricts the threshold to this function, including its inlined copies and the code that it inlines.
    pub function: Option<String>,
    pub metric: DiffMetric,
    pub percent: f64,
}

/// The result of checking one threshold.
#[derive(Clone, Debug)]
pub struct ThresholdResult {
    pub threshold: RegressionThreshold,
    pub change: Change,
    /// Whether the growth exceeds the threshold. For cycles, `failed` also requires a significant change.
    pub is_above: bool,
    pub failed: bool,
    /// The indices into [`Diff::loops`] of the largest contributors, each with its growth. Empty unless `failed`.
    pub loops: Vec<(usize, i128)>,
    /// The same for [`Diff::functions`]. Empty if the threshold names a function.
    pub functions: Vec<(usize, i128)>,
    /// For a threshold on instructions, each library function that its code now calls more or less often, with the calls.
    /// Largest change first.
    pub library_calls: Vec<(String, [Count; 2])>,
}

/// Why two profiles cannot be compared. A threshold must not pass in that case.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ThresholdError {
    #[error("the profiles count different kinds of instruction; build both with the same --level")]
    DifferentLevels,
    #[error("the runs terminated differently, so one may have done less of the work")]
    DifferentTerminations,
    #[error("the {0} profile is of a program that was still running, or lacks some processes or MPI ranks")]
    Incomplete(&'static str),
    #[error("the command of the {0} profile failed with {termination}, so it may have done only part of the work", termination = escape_unprintable(.1))]
    FailedCommand(&'static str, String),
    #[error("the number of successful processes in a run fell from {0} to {1}, so work may be missing")]
    FewerProcesses(u64, u64),
    #[error("the {1} profile has inlined code that may be {name}, but lacks its class or namespace; use the unqualified name, or rebuild with -g", name = escape_unprintable(.0))]
    UnknownScope(String, &'static str),
    #[error("no instrumented code ran in the {0} profile")]
    NothingRan(&'static str),
    #[error("{name} is not instrumented in the {1} build, so its work would not count; `instrcc report` says why", name = escape_unprintable(.0))]
    Uninstrumented(String, &'static str),
    #[error("some counts are withheld or missing; `instrcc report` says why")]
    WithheldCounts,
    #[error("the {1} profile has no function {name} that ran", name = escape_unprintable(.0))]
    NoFunction(String, &'static str),
    #[error("the time was not measured in both profiles; it needs a longer run, and no --time=off")]
    Untimed,
    #[error("a verdict on cycles needs several runs in both profiles; use `instrcc run --repeat 10`")]
    SingleRun,
    #[error(
        "cycles from different processors or --time modes, or with and without probes, cannot be compared; use a threshold on instructions"
    )]
    DifferentClocks,
}

pub(super) const SIDE_NAMES: [&str; 2] = ["earlier", "later"];

impl FromStr for RegressionThreshold {
    type Err = &'static str;

    /// Parses from the right, because a C++ name may contain `:` and `=`.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const USAGE: &str = "expected a threshold such as instructions=2%, cycles=10% or FUNCTION:instructions=2%";
        let (prefix, limit) = text.rsplit_once('=').ok_or(USAGE)?;
        let (function, metric) = prefix.rsplit_once(':').map_or((None, prefix), |(name, rest)| (Some(name), rest));
        let metric =
            [DiffMetric::Instructions, DiffMetric::Cycles].into_iter().find(|candidate| candidate.as_str() == metric);
        let percent = limit.strip_suffix('%').and_then(|number| number.parse::<f64>().ok());
        match (metric, percent) {
            (Some(metric), Some(percent)) if (0.0..f64::INFINITY).contains(&percent) && function != Some("") => {
                Ok(Self { function: function.map(str::to_owned), metric, percent })
            }
            _ => Err(USAGE),
        }
    }
}

impl fmt::Display for RegressionThreshold {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let function = self.function.as_ref().map(|name| format!("{name}:")).unwrap_or_default();
        write!(f, "{function}{}={}%", self.metric.as_str(), self.percent)
    }
}

/// The instructions of a source function, keyed by the index of the machine function that contains them.
type Selection<'a> = FxHashMap<usize, (&'a AnalyzedFunction<'a>, Vec<usize>)>;

/// How a symbol relates to the function name of a threshold.
#[derive(Clone, Copy, PartialEq)]
enum NameMatch {
    Equal,
    /// The symbol is an unqualified name, and equals the last component of the threshold's name.
    UnknownScope,
    Different,
}

impl NameMatch {
    fn new(symbol: &str, name: &str) -> Self {
        if matches_name(symbol, name) {
            Self::Equal
        } else if !symbol.starts_with("_Z") && shorten_symbol(symbol) == get_base_name(name) && name.contains("::") {
            Self::UnknownScope
        } else {
            Self::Different
        }
    }
}

impl<'a> Comparison<'a> {
    pub(super) fn check_threshold(
        &self,
        threshold: &RegressionThreshold,
        diff: &Diff,
    ) -> Result<ThresholdResult, ThresholdError> {
        self.ensure_comparable(threshold.metric, diff)?;
        let selections = match &threshold.function {
            Some(name) => Some([self.select_function(0, name)?, self.select_function(1, name)?]),
            None => None,
        };
        let change = selections.as_ref().map_or(diff.total, |selections| {
            self.noise.test_single_run(&[0, 1].map(|side| self.sum_costs(side, selections[side].values().cloned())))
        });
        let [Some(before), Some(after)] = threshold.metric.get_values(&change) else {
            return Err(if threshold.metric == DiffMetric::Cycles {
                ThresholdError::Untimed
            } else {
                ThresholdError::WithheldCounts
            });
        };
        let is_above = 100.0 * (after - before) as f64 > threshold.percent * before as f64;
        let failed =
            is_above && (threshold.metric == DiffMetric::Instructions || change.verdict == Some(Verdict::Slower));

        let get_growth = |change: &Change| compute_delta(threshold.metric.get_values(change));
        let get_loop_growth = |row: &LoopChange| match &selections {
            Some(selections) => get_growth(
                &self
                    .noise
                    .test_single_run(&[0, 1].map(|side| self.sum_selected_in_loop(side, row, &selections[side]))),
            ),
            None => get_growth(&row.change),
        };
        let loops = diff.loops.iter().filter(|_| failed).map(get_loop_growth);
        let functions =
            diff.functions.iter().filter(|_| failed && selections.is_none()).map(|row| get_growth(&row.change));
        let (loops, functions) =
            (find_top_contributors(loops, after - before), find_top_contributors(functions, after - before));
        let library_calls = match threshold.metric {
            DiffMetric::Instructions => self.find_changed_library_calls(selections.as_ref()),
            DiffMetric::Cycles => Vec::new(),
        };
        Ok(ThresholdResult { threshold: threshold.clone(), change, is_above, failed, loops, functions, library_calls })
    }

    /// Counts only the calls in `selections`, if given.
    fn find_changed_library_calls(&self, selections: Option<&[Selection<'a>; 2]>) -> Vec<(String, [Count; 2])> {
        let mut sums = BTreeMap::<&str, [Count; 2]>::new();
        for (side, build) in self.builds.iter().enumerate() {
            for call in build.analysis.iter_library_calls() {
                let is_selected = |selections: &[Selection; 2]| {
                    let selected = selections[side].get(&call.function);
                    selected.is_some_and(|(_, indices)| indices.binary_search(&call.instruction).is_ok())
                };
                if selections.is_none_or(is_selected) {
                    let sum = &mut sums.entry(call.symbol).or_insert([Some(0); 2])[side];
                    *sum = add_counts(*sum, call.count);
                }
            }
        }
        let means = sums.into_iter().map(|(symbol, sums)| {
            (symbol.to_owned(), [0, 1].map(|side| self.calculators[side].divide_by_runs(sums[side])))
        });
        let mut changed: Vec<_> = means.filter(|(_, calls)| calls[0] != calls[1]).collect();
        changed.sort_by_key(|&(_, calls)| Reverse(compute_delta(calls).map(i128::abs)));
        changed
    }

    fn select_function(&self, side: usize, name: &str) -> Result<Selection<'a>, ThresholdError> {
        let build = &self.builds[side];
        let mut known = FxHashMap::<&str, NameMatch>::default();
        let mut match_symbol = |symbol: &'a str| *known.entry(symbol).or_insert_with(|| NameMatch::new(symbol, name));
        let mut selection = Selection::default();
        for analyzed in build.analysis.get_analyzed_functions() {
            let code = &analyzed.function.code;
            let is_whole = match_symbol(&code.symbol) == NameMatch::Equal;
            let selected_debug_locations = code.debug_locations.iter().map(|debug_location| {
                let [file, function] =
                    [debug_location.file, debug_location.function].map(|index| &code.strings[index as usize]);
                match match_symbol(function) {
                    NameMatch::UnknownScope
                        if debug_location.caller.is_some() && is_system_file(file) == name.starts_with("std::") =>
                    {
                        Err(ThresholdError::UnknownScope(name.into(), SIDE_NAMES[side]))
                    }
                    name_match => Ok(name_match == NameMatch::Equal),
                }
            });
            let selected_debug_locations = selected_debug_locations.collect::<Result<Vec<_>, _>>()?;
            let is_selected = |&instruction_index: &usize| {
                is_whole
                    || iter_inline_frames(analyzed, instruction_index)
                        .any(|debug_location| selected_debug_locations[debug_location as usize])
            };
            let instruction_indices: Vec<_> = build.iter_executed_instructions(analyzed).filter(is_selected).collect();
            if !instruction_indices.is_empty() {
                selection.insert(analyzed.index, (analyzed, instruction_indices));
            }
        }
        if selection.is_empty() {
            Err(ThresholdError::NoFunction(name.into(), SIDE_NAMES[side]))
        } else {
            Ok(selection)
        }
    }

    fn sum_costs(&self, side: usize, code: impl Iterator<Item = (&'a AnalyzedFunction<'a>, Vec<usize>)>) -> MeanCost {
        let mut sum = self.calculators[side].get_zero_cost();
        code.for_each(|(analyzed, instruction_indices)| {
            sum.add_values(&self.calculators[side].get_code_cost(analyzed, &instruction_indices))
        });
        sum
    }

    /// The cost of the instructions that are both in `row` and in `selection`.
    fn sum_selected_in_loop(&self, side: usize, row: &LoopChange, selection: &Selection<'a>) -> MeanCost {
        let parts = row.sides[side].iter().flat_map(|side| &side.parts).filter_map(|part| {
            let (analyzed, selected) = selection.get(&part.function)?;
            let shared: Vec<_> = part
                .instruction_indices
                .iter()
                .copied()
                .filter(|index| selected.binary_search(index).is_ok())
                .collect();
            (!shared.is_empty()).then_some((*analyzed, shared))
        });
        self.sum_costs(side, parts)
    }
}

fn find_top_contributors(growths: impl Iterator<Item = Option<i128>>, total_growth: i128) -> Vec<(usize, i128)> {
    let mut contributors: Vec<_> = growths.enumerate().filter_map(|(row, growth)| Some((row, growth?))).collect();
    contributors.retain(|&(_, growth)| growth * MIN_CONTRIBUTION_DIVISOR >= total_growth);
    contributors.sort_by_key(|&(_, growth)| Reverse(growth));
    contributors.truncate(MAX_CONTRIBUTORS);
    contributors
}
