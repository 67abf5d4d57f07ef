//! Builds the rows of a diff for the functions that are not instrumented.

use super::{Change, Comparison, Presence, compute_delta};
use crate::estimate::MeanCost;
use crate::model::{Count, Cycles, is_executed};
use crate::query::LibraryRow;
use std::collections::BTreeMap;

/// One library function in both profiles. Its time includes the library functions that it calls.
#[derive(Clone, Debug)]
pub struct LibraryChange {
    pub symbol: String,
    pub presence: Presence,
    /// The direct calls from instrumented code.
    pub calls: [Count; 2],
    /// Its instruction counts are 0.
    pub change: Change,
}

impl LibraryChange {
    /// Whether the change in cycles is not significant, and the number of calls is not known to differ.
    pub fn is_unchanged(&self) -> bool {
        self.change.get_significant_delta().is_none() && compute_delta(self.calls).is_none_or(|delta| delta == 0)
    }
}

impl Comparison<'_> {
    /// Returns the rows, and the sum of their costs on each side.
    pub(super) fn compare_libraries(&self) -> (Vec<LibraryChange>, [MeanCost; 2]) {
        let mut pairs = BTreeMap::<&str, [Option<LibraryRow>; 2]>::new();
        for (side, build) in self.builds.iter().enumerate() {
            for row in build.analysis.get_library_rows() {
                if is_executed(row.calls) || row.attributed_time.is_some_and(|time| time.cycles > Cycles::ZERO) {
                    let pair = pairs.entry(row.symbol).or_default();
                    pair[side] = Some(row);
                }
            }
        }
        let mut sums = self.calculators.each_ref().map(|calculator| calculator.get_zero_cost());
        let rows = pairs.into_iter().map(|(symbol, pair)| {
            let costs = MeanCost::drop_one_sided_time([0, 1].map(|side| {
                let calculator = &self.calculators[side];
                let get_cost = |row: &LibraryRow| calculator.get_library_cost(row.attributed_time);
                pair[side].as_ref().map_or_else(|| calculator.get_zero_cost(), get_cost)
            }));
            sums.iter_mut().zip(&costs).for_each(|(sum, cost)| sum.add_known_values(cost));
            let calls = [0, 1].map(|side| {
                let calls = pair[side].as_ref().map_or(Some(0), |row| row.calls);
                self.calculators[side]
                    .divide_by_runs(calls)
                    .filter(|_| self.builds[side].analysis.summary.pass.has_counts())
            });
            let presence = Presence::from_sides(pair.each_ref().map(Option::is_some));
            LibraryChange { symbol: symbol.into(), presence, calls, change: self.noise.test_row(&costs) }
        });
        let rows = rows.collect();
        // The rows' deviations are those of independent parts, so they do not add up to that of their sum.
        for (sum, calculator) in sums.iter_mut().zip(&self.calculators) {
            sum.deviations = calculator.compute_library_deviations(sum.cycles);
        }
        (rows, sums)
    }
}
