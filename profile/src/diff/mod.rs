//! The comparison of two profiles, as plain data. All values are means per run, and every pair is `[before, after]`.
//!
//! `matching` pairs functions and loops, and `cost_calculator` computes their costs. `functions`, `libraries` and `loops`
//! build the rows, `events` detects transformations, and `inlining` finds time that only moved between rows.
//! `thresholds`, `comparability` and `bodies` work on the finished rows.

mod bodies;
mod comparability;
pub mod configuration;
mod cost_calculator;
mod events;
mod functions;
mod inlining;
mod libraries;
mod loop_side;
mod loops;
mod matching;
mod metric;
mod thresholds;

pub use crate::estimate::{Change, Verdict, compute_delta};
pub use bodies::{Bodies, BodyInstruction, BodyLine};
pub use events::Event;
pub use functions::FunctionChange;
pub use libraries::LibraryChange;
pub use loop_side::{LoopSide, RegionCost};
pub use loops::{FactorContributions, LoopChange, OwnedLocation};
pub use metric::DiffMetric;
pub use thresholds::{RegressionThreshold, ThresholdError, ThresholdResult};

use crate::Profile;
use crate::estimate::{MeanCost, NoiseModel};
use crate::query::Analysis;
use configuration::{ConfigurationDifference, find_differences};
use cost_calculator::CostCalculator;
use matching::{Build, map_sides};
use std::cmp::Reverse;

/// The matched functions and loops of two profiles, with the change in their costs.
#[derive(Clone, Debug)]
pub struct Diff {
    /// Whether all counts of both profiles are exact.
    pub exact: bool,
    /// Whether all code of both profiles has counts.
    pub has_counts: bool,
    pub runs: [u64; 2],
    pub differences: Vec<ConfigurationDifference>,
    /// The measured totals of the runs, which need not equal the sum of the rows' estimates.
    pub total: Change,
    /// The part of `total` that was spent in the kernel. The other rows include it.
    pub kernel: Change,
    /// The confidence interval of `after / before` for the total cycles. `None` without repeated runs.
    pub ratio: Option<[f64; 2]>,
    /// Largest change first. Clones and outlined parts count as part of their function.
    pub functions: Vec<FunctionChange>,
    /// The part of the total that is in no function's row.
    pub outside_functions: Change,
    /// The parts of `outside_functions`. Largest change first.
    pub library_functions: Vec<LibraryChange>,
    /// The part of `outside_functions` that is in no library function's row.
    pub outside_library_functions: Change,
    /// A row for each loop of the source. Largest change first.
    pub loops: Vec<LoopChange>,
    /// The part of the total that is in no loop's row.
    pub outside_loops: Change,
    pub thresholds: Vec<ThresholdResult>,
}

/// Which of the two profiles executed a row's code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Both,
    New,
    Removed,
}

impl Presence {
    fn from_sides(sides: [bool; 2]) -> Self {
        match sides {
            [false, _] => Self::New,
            [_, false] => Self::Removed,
            _ => Self::Both,
        }
    }
}

/// The shared inputs of all rows.
struct Comparison<'a> {
    builds: &'a [Build<'a>; 2],
    calculators: [CostCalculator<'a>; 2],
    noise: NoiseModel,
}

impl Diff {
    pub fn new(profiles: [&Profile; 2]) -> Self {
        Self::with_thresholds(profiles, &[]).expect("only a threshold can fail")
    }

    /// Also checks `thresholds`. Fails if the profiles are not comparable in a threshold's metric.
    pub fn with_thresholds(
        profiles: [&Profile; 2],
        thresholds: &[RegressionThreshold],
    ) -> Result<Self, ThresholdError> {
        let analyses = map_sides(profiles, Analysis::new);
        let loop_rows = map_sides(analyses.each_ref(), Analysis::get_loop_rows);
        let builds = Build::from_analyses(analyses.each_ref(), &loop_rows);
        let calculators = builds.each_ref().map(CostCalculator::new);
        let totals = calculators.each_ref().map(CostCalculator::get_total_cost);
        let comparison = Comparison {
            builds: &builds,
            noise: NoiseModel::new(calculators.each_ref().map(|calculator| calculator.batch_sizes.clone()), &totals),
            calculators,
        };

        let (total, ratio) = comparison.noise.test_total(&totals);
        let ((mut functions, counterparts, in_functions), (mut loops, in_loops)) =
            rayon::join(|| comparison.compare_functions(), || comparison.compare_loops());
        let (mut library_functions, in_libraries) = comparison.compare_libraries();
        let subtract_costs =
            |whole: &[MeanCost; 2], part: [MeanCost; 2]| [0, 1].map(|side| whole[side].subtract_part(&part[side]));
        let outside_functions = subtract_costs(&totals, in_functions);
        let mut outside_loops = comparison.noise.test_row(&subtract_costs(&totals, in_loops));
        inlining::discount_moves(&mut functions, counterparts, &mut loops, &mut outside_loops);
        functions.sort_by_cached_key(|row| row.change.get_sort_key(&total));
        loops.sort_by_cached_key(|row| row.change.get_sort_key(&total));
        library_functions.sort_by_key(|row| {
            let deltas = [row.change.get_significant_delta(), compute_delta(row.calls), row.change.cycles[1]];
            Reverse(deltas.map(|delta| delta.unwrap_or(0).abs()))
        });
        let mut diff = Self {
            exact: analyses.iter().all(|analysis| analysis.summary.exact),
            has_counts: analyses.iter().all(|analysis| analysis.summary.pass.has_counts()),
            runs: analyses.each_ref().map(|analysis| analysis.summary.run_count),
            differences: find_differences(profiles),
            total,
            kernel: comparison.noise.test_row(&comparison.calculators.each_ref().map(CostCalculator::get_kernel_cost)),
            ratio,
            functions,
            outside_functions: comparison.noise.test_row(&outside_functions),
            library_functions,
            outside_library_functions: comparison.noise.test_row(&subtract_costs(&outside_functions, in_libraries)),
            loops,
            outside_loops,
            thresholds: Vec::new(),
        };
        diff.thresholds = thresholds
            .iter()
            .map(|threshold| comparison.check_threshold(threshold, &diff))
            .collect::<Result<_, _>>()?;
        Ok(diff)
    }

    /// Whether both profiles have a total time.
    pub fn is_timed(&self) -> bool {
        compute_delta(self.total.cycles).is_some()
    }

    /// For each profile, the share of its loop cost that is in matched rows. The metric is cycles if both profiles have
    /// loop times, and instructions otherwise.
    pub fn get_matched_shares(&self) -> (DiffMetric, [f64; 2]) {
        let has_time = |side: usize| self.loops.iter().any(|row| row.change.cycles[side] > Some(0));
        let metric = if has_time(0) && has_time(1) { DiffMetric::Cycles } else { DiffMetric::Instructions };
        let shares = [0, 1].map(|side| {
            let get_cost = |row: &LoopChange| metric.get_values(&row.change)[side].unwrap_or(0) as f64;
            let unmatched: f64 = self.loops.iter().filter(|row| row.presence != Presence::Both).map(get_cost).sum();
            1.0 - unmatched / self.loops.iter().map(get_cost).sum::<f64>().max(1.0)
        });
        (metric, shares)
    }
}
