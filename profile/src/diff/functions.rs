//! Builds the function rows of a diff.

use super::inlining::{Counterparts, InlineHosts, RowCode, find_inline_hosts, link_inlined_functions};
use super::matching::{self, Clones, Pair};
use super::{Change, Comparison, Event, Presence};
use crate::estimate::MeanCost;
use crate::model::{Count, sum_counts};

/// One function in both profiles, with its clones and outlined parts.
#[derive(Clone, Debug)]
pub struct FunctionChange {
    /// The symbol without clone suffixes, from the later profile if that has the function.
    pub symbol: String,
    pub source: Option<String>,
    /// The shortest unambiguous suffix of `source`, or the file name of `module`.
    pub file_display_name: String,
    /// The path of its program or library.
    pub module: String,
    pub presence: Presence,
    pub events: Vec<Event>,
    pub calls: [Count; 2],
    pub change: Change,
}

impl Comparison<'_> {
    /// Returns the rows, their counterparts, and the sum of their costs on each side.
    pub(super) fn compare_functions(&self) -> (Vec<FunctionChange>, Counterparts, [MeanCost; 2]) {
        let hosts = self.builds.each_ref().map(find_inline_hosts);
        let mut sums = self.calculators.each_ref().map(|calculator| calculator.get_zero_cost());
        let pairs = matching::match_functions(self.builds.each_ref().map(|build| build.analysis.get_function_rows()));
        let rows = pairs.iter().filter_map(|pair| {
            let iter_members = |side: usize| pair[side].iter().flat_map(|clones| &clones.members);
            let costs = [0, 1].map(|side| {
                let calculator = &self.calculators[side];
                let mut cost = calculator.get_zero_cost();
                iter_members(side).for_each(|row| {
                    cost.add_values(&calculator.get_function_cost(row.analyzed, row.instructions, row.self_time))
                });
                cost
            });
            let costs = MeanCost::drop_one_sided_time(costs);
            sums.iter_mut().zip(&costs).for_each(|(sum, cost)| sum.add_known_values(cost));
            let latest = pair.iter().flatten().last()?;
            let code = RowCode {
                source_function: self.find_source_function(pair)?,
                members: [0, 1].map(|side| iter_members(side).map(|row| row.analyzed.index).collect()),
            };
            let row = FunctionChange {
                symbol: latest.symbol.clone(),
                source: latest.get_hottest_clone().get_source_name().map(str::to_owned),
                file_display_name: latest.get_hottest_clone().get_file_display_name().to_owned(),
                module: latest.get_hottest_clone().module.path.clone(),
                presence: Presence::from_sides(pair.each_ref().map(Option::is_some)),
                events: self.detect_function_events(pair, code.source_function, &hosts),
                calls: [0, 1].map(|side| {
                    self.calculators[side].divide_by_runs(sum_counts(iter_members(side).map(|row| row.calls)))
                }),
                change: self.noise.test_row(&costs),
            };
            Some((row, code))
        });
        let (mut rows, code): (Vec<_>, Vec<_>) = rows.unzip();
        let counterparts = link_inlined_functions(&mut rows, &code, &hosts);
        (rows, counterparts, sums)
    }

    fn find_source_function(&self, pair: &Pair<Clones>) -> Option<u32> {
        (0..2).find_map(|side| Some(self.builds[side].get_source_function(pair[side].as_ref()?.get_hottest_clone())))
    }

    fn detect_function_events(
        &self,
        pair: &Pair<Clones>,
        source_function: u32,
        hosts: &[InlineHosts; 2],
    ) -> Vec<Event> {
        let get_host = |side: usize| {
            let functions = self.builds[side].analysis.get_analyzed_functions();
            let counts =
                hosts[side].get(&source_function)?.iter().map(|&(index, count)| (count, functions[index].get_symbol()));
            Some(counts.max()?.1.to_owned())
        };
        let mut events = Vec::new();
        match (pair, [get_host(0), get_host(1)]) {
            ([Some(_), None], [_, Some(into)]) | ([Some(_), Some(_)], [None, Some(into)]) => {
                events.push(Event::Inlined { into });
            }
            ([None, Some(_)], [Some(_), _]) | ([Some(_), Some(_)], [Some(_), None]) => {
                events.push(Event::NoLongerInlined)
            }
            _ => {}
        }
        if let [Some(before), Some(after)] = pair {
            if before.symbol != after.symbol {
                events.push(Event::Renamed { from: before.symbol.clone() });
            } else if after.has_clone() && !before.has_clone() {
                events.push(Event::Cloned);
            }
        }
        events
    }
}
