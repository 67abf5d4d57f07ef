//! Builds the loop rows of a diff, one for each source loop.

use super::cost_calculator::CostCalculator;
use super::matching::{self, Build, LoopRegion};
use super::{Change, Comparison, DiffMetric, Event, LoopSide, Presence, RegionCost, compute_delta, events};
use crate::estimate::MeanCost;
use crate::model::{Count, sum_counts};
use crate::query::{LoopRow, ResolvedFile, Role, SourceLocation};
use rustc_hash::{FxHashMap, FxHashSet};
use std::cmp::Reverse;

/// One source loop in both profiles, with all its machine loops.
#[derive(Clone, Debug)]
pub struct LoopChange {
    /// The function that contains the hottest copy, in the latest profile that has it as a loop. `label` and the
    /// locations describe the same copy.
    pub symbol: String,
    pub label: String,
    pub location: Option<OwnedLocation>,
    /// For a loop in a system header, the user's line that it was inlined into.
    pub user_location: Option<OwnedLocation>,
    pub presence: Presence,
    pub events: Vec<Event>,
    pub sides: [Option<LoopSide>; 2],
    pub change: Change,
}

/// A [`SourceLocation`] that owns its names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OwnedLocation {
    pub file: String,
    pub resolved_file: ResolvedFile,
    pub line: u32,
    pub function: String,
}

/// The contribution of each factor of `entries × trips × cost per iteration` to a change in cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FactorContributions {
    pub entries: i128,
    pub trips: i128,
    pub per_iteration: i128,
}

impl OwnedLocation {
    pub fn as_location(&self) -> SourceLocation<'_> {
        SourceLocation {
            file: &self.file,
            resolved_file: &self.resolved_file,
            line: self.line,
            function: &self.function,
        }
    }

    fn new(location: SourceLocation) -> Self {
        Self {
            file: location.file.into(),
            resolved_file: location.resolved_file.clone(),
            line: location.line,
            function: location.function.into(),
        }
    }
}

fn divide_cost(dividend: Option<i128>, divisor: Count) -> Option<f64> {
    Some(dividend? as f64 / divisor.filter(|&n| n > 0)? as f64)
}

impl LoopChange {
    /// The id in the later report, or else `was:` followed by the id in the earlier report.
    pub fn get_id(&self) -> String {
        let [before, after] = self.sides.each_ref().map(|side| side.as_ref()?.id.as_deref());
        after.map_or_else(|| format!("was:{}", before.unwrap_or_default()), str::to_owned)
    }

    /// Self cost, without inner loops and callees.
    pub fn get_cost_per_iteration(&self, metric: DiffMetric) -> [Option<f64>; 2] {
        [0, 1].map(|side| divide_cost(metric.get_values(&self.change)[side], self.sides[side].as_ref()?.iterations))
    }

    /// Splits the change in proportion to the logarithms of the factors' ratios. The contributions sum to the change
    /// and do not depend on the order of the factors, and swapping the profiles only negates them.
    pub fn split_by_factor(&self, metric: DiffMetric) -> Option<FactorContributions> {
        let costs = metric.get_values(&self.change);
        let [Some(before), Some(after)] = &self.sides else { return None };
        let get_log_ratio =
            |pair: [Option<f64>; 2]| Some((pair[1].filter(|&n| n > 0.0)? / pair[0].filter(|&n| n > 0.0)?).ln());
        let (change, log_ratio) =
            (compute_delta(costs)?, get_log_ratio(costs.map(|cost| cost.map(|cost| cost as f64)))?);
        let mean = if log_ratio == 0.0 { costs[0]? as f64 } else { change as f64 / log_ratio };
        let entries =
            (mean * get_log_ratio([before, after].map(|side| side.entries.map(|n| n as f64)))?).round() as i128;
        let trips = (mean * get_log_ratio([before, after].map(LoopSide::get_mean_trips))?).round() as i128;
        Some(FactorContributions { entries, trips, per_iteration: change - entries - trips })
    }
}

impl Comparison<'_> {
    /// Returns the rows, and the sum of their costs on each side.
    pub(super) fn compare_loops(&self) -> (Vec<LoopChange>, [MeanCost; 2]) {
        let mut matches = matching::match_loops(self.builds);
        for regions in matches.iter_mut().flat_map(|loop_match| &mut loop_match.sides) {
            let get_work = |region: &LoopRegion| region.row.map_or(region.entries, |row| row.instructions);
            regions.sort_by_key(|region| {
                (region.role > Role::Alternative, region.row.is_none(), Reverse(get_work(region)))
            });
        }
        let costs = [0, 1].map(|side| {
            let regions: Vec<_> = matches.iter().flat_map(|loop_match| &loop_match.sides[side]).collect();
            compute_region_costs(&regions, &self.builds[side], &self.calculators[side])
        });
        let mut costs = costs.map(Vec::into_iter);
        let mut sums = self.calculators.each_ref().map(|calculator| calculator.get_zero_cost());
        let rows = matches.iter().filter_map(|loop_match| {
            let mut self_costs = self.calculators.each_ref().map(|calculator| calculator.get_zero_cost());
            let sides = [0, 1].map(|side| {
                let (regions, calculator) = (&loop_match.sides[side], &self.calculators[side]);
                let parts = regions.iter().zip(&mut costs[side]).map(|(region, cost)| {
                    // A straight-line remainder without samples has no time; that stays with the enclosing code.
                    if region.follows.is_some() {
                        self_costs[side].add_known_values(&cost)
                    } else {
                        self_costs[side].add_values(&cost)
                    }
                    build_region_cost(region, &cost, calculator)
                });
                let parts: Vec<_> = parts.collect();
                build_loop_side(regions, parts, &self.builds[side], calculator)
            });
            let self_costs = MeanCost::drop_one_sided_time(self_costs);
            sums.iter_mut().zip(&self_costs).for_each(|(sum, self_costs)| sum.add_known_values(self_costs));
            let row = loop_match.sides.iter().rev().flatten().find_map(|region| region.row)?;
            Some(LoopChange {
                symbol: row.analyzed.get_symbol().into(),
                label: row.label.into(),
                location: row.location.map(OwnedLocation::new),
                user_location: row.user_location.map(OwnedLocation::new),
                presence: Presence::from_sides(sides.each_ref().map(Option::is_some)),
                events: events::detect_loop_events(loop_match, &sides, self.builds),
                sides,
                change: self.noise.test_row(&self_costs),
            })
        });
        (rows.collect(), sums)
    }
}

/// The cost of each of `regions`. The cost of straight-line code is subtracted from its enclosing loop.
fn compute_region_costs(regions: &[&LoopRegion], build: &Build, calculator: &CostCalculator) -> Vec<MeanCost> {
    let mut inner_loops = FxHashMap::<_, Vec<_>>::default();
    for row in build.loops {
        row.parent
            .into_iter()
            .for_each(|parent| inner_loops.entry(build.loops[parent].get_key()).or_default().push(row));
    }
    let get_inner_loops =
        |region: &LoopRegion| region.row.and_then(|row| inner_loops.get(&row.get_key())).map_or(&[][..], Vec::as_slice);
    let mut costs: Vec<_> =
        regions.iter().map(|region| calculator.get_region_cost(region, get_inner_loops(region))).collect();

    let region_by_loop: FxHashMap<_, _> =
        regions.iter().enumerate().filter_map(|(id, region)| Some((region.row?.get_key(), id))).collect();
    for (id, region) in regions.iter().enumerate().filter(|(_, region)| region.row.is_none()) {
        let code = &region.analyzed.function.code;
        let enclosing_loop = region
            .instruction_indices
            .first()
            .and_then(|&instruction_index| code.find_innermost_loop(instruction_index));
        if let Some(&host) = enclosing_loop.and_then(|index| region_by_loop.get(&(region.analyzed.index, index))) {
            // The two times may come from different clocks, so the inner one is clamped.
            costs[id].cycles = costs[id].cycles.map(|cycles| costs[host].cycles.map_or(cycles, |max| cycles.min(max)));
            costs[host] = costs[host].subtract_part(&costs[id]);
        }
    }
    costs
}

fn build_region_cost(region: &LoopRegion, cost: &MeanCost, calculator: &CostCalculator) -> RegionCost {
    RegionCost {
        id: region.row.map(|row| row.id.clone()),
        symbol: region.analyzed.get_symbol().into(),
        role: region.role,
        vector_bits: region.vector_bits,
        entries: calculator.divide_by_runs(region.entries),
        iterations: region.row.and_then(|row| calculator.divide_by_runs(row.iterations)),
        instructions: cost.instructions,
        cycles: cost.cycles,
        function: region.analyzed.index,
        instruction_indices: region.instruction_indices.clone(),
    }
}

fn build_loop_side(
    regions: &[LoopRegion],
    parts: Vec<RegionCost>,
    build: &Build,
    calculator: &CostCalculator,
) -> Option<LoopSide> {
    let main = parts.first()?;
    let iter_loop_rows = || regions.iter().filter_map(|region| region.row);
    let members: FxHashSet<_> = iter_loop_rows().map(|row| &row.id).collect();
    let is_outermost = |row: &LoopRow| row.parent.is_none_or(|parent| !members.contains(&build.loops[parent].id));
    let is_body = |region: &&LoopRegion| region.role <= Role::Alternative && region.row.is_some_and(is_outermost);
    let body_entries = sum_counts(regions.iter().filter(is_body).map(|region| region.entries));
    // An entry with too few trips for the body executes only a remainder.
    let is_counted = |region: &&LoopRegion| region.row.is_none_or(is_outermost);
    let entries =
        regions.iter().filter(is_counted).map(|region| region.entries).fold(body_entries, |a, b| Some(a?.max(b?)));
    Some(LoopSide {
        id: parts.iter().find_map(|part| part.id.clone()),
        entries: calculator.divide_by_runs(entries),
        iterations: iter_loop_rows()
            .next()
            .and_then(|_| calculator.divide_by_runs(sum_counts(iter_loop_rows().map(|row| row.iterations)))),
        vector_bits: main.vector_bits,
        parts,
    })
}
