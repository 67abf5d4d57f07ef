//! Splits a loop's change by factor (entries, trips and cost per iteration) and by region.

use super::{describe_region, format_before_after, format_compact_cost, format_compact_count};
use crate::text::numbers::{format_compact_number, format_decimal, format_optional_value, format_signed_number};
use crate::text::table::Table;
use instrcc_profile::diff::{DiffMetric, LoopChange, LoopSide, RegionCost};

/// A loop's change in one metric, split into three factors.
pub struct Factors<'a> {
    row: &'a LoopChange,
    pub metric: DiffMetric,
    /// Entries, trips and cost per iteration.
    pub factors: [Factor; 3],
}

pub struct Factor {
    /// The formatted values before and after.
    pub values: [String; 2],
    /// The factor's contribution to the change in the metric.
    pub effect: i128,
}

impl<'a> Factors<'a> {
    /// Splits the change in cycles or, if that is not significant, the change in instructions.
    pub fn from_loop(row: &'a LoopChange) -> Option<Self> {
        let try_split = |metric| Some((metric, row.split_by_factor(metric)?));
        let by_cycles = row.change.get_significant_delta().and_then(|_| try_split(DiffMetric::Cycles));
        let (metric, split) = by_cycles.or_else(|| try_split(DiffMetric::Instructions))?;
        let format_sides = |format_value: fn(&LoopSide) -> String| {
            row.sides.each_ref().map(|side| format_optional_value(side.as_ref(), format_value))
        };
        let costs = row.get_cost_per_iteration(metric);
        let factors = [
            Factor { values: format_sides(|side| format_compact_count(side.entries)), effect: split.entries },
            Factor {
                values: format_sides(|side| format_optional_value(side.get_mean_trips(), format_decimal)),
                effect: split.trips,
            },
            Factor {
                values: costs.map(|cost| format_optional_value(cost, format_decimal)),
                effect: split.per_iteration,
            },
        ];
        Some(Self { row, metric, factors })
    }
}

pub fn build_factor_table<'r, 'a>(loops: &[&'a LoopChange], rows: &'r mut Vec<Factors<'a>>) -> Table<'r, Factors<'a>> {
    rows.extend(loops.iter().filter(|row| !row.change.is_unchanged()).filter_map(|row| Factors::from_loop(row)));
    let format_values = |index: usize| move |row: &Factors| format_before_after(row.factors[index].values.clone());
    let format_effect =
        |index: usize| move |row: &Factors| format_signed_number(row.factors[index].effect, format_compact_number);
    Table::new(rows)
        .with_text("WHY", |factors| factors.row.get_id())
        .with_text("in", |factors| if factors.metric == DiffMetric::Cycles { "~cycles" } else { "instructions" }.into())
        .with_number("entries", format_values(0))
        .with_drop_priority(3)
        .with_number("effect", format_effect(0))
        .with_standalone_heading("by entries")
        .with_number("trips", format_values(1))
        .with_drop_priority(2)
        .with_number("effect", format_effect(1))
        .with_standalone_heading("by trips")
        .with_number("per iteration", format_values(2))
        .with_number("effect", format_effect(2))
}

/// The regions that have the same description.
pub struct RegionGroup<'a> {
    id: String,
    name: String,
    regions: Vec<&'a RegionCost>,
}

impl RegionGroup<'_> {
    fn sum_values<T: Into<i128>>(&self, get_value: fn(&RegionCost) -> Option<T>) -> Option<i128> {
        self.regions.iter().map(|region| get_value(region).map(Into::into)).sum()
    }

    fn format_ratio<T: Into<i128>>(
        &self,
        dividend: fn(&RegionCost) -> Option<T>,
        divisor: fn(&RegionCost) -> Option<u64>,
    ) -> String {
        let operands = self.sum_values(dividend).filter(|&n| n > 0).zip(self.sum_values(divisor).filter(|&n| n > 0));
        format_optional_value(operands, |(dividend, divisor)| format_decimal(dividend as f64 / divisor as f64))
    }
}

/// Lists the loops that have several kinds of region in either build.
pub fn build_region_table<'r, 'a>(
    loops: &[&'a LoopChange],
    rows: &'r mut Vec<RegionGroup<'a>>,
) -> Table<'r, RegionGroup<'a>> {
    for row in loops {
        let [before, after] = [(0, '-'), (1, '+')].map(|(side, sign)| group_regions(row.sides[side].as_ref(), sign));
        if before.len() > 1 || after.len() > 1 {
            let first = rows.len();
            rows.extend(before.into_iter().chain(after));
            rows[first].id = row.get_id();
        }
    }
    Table::new(rows)
        .with_text("PARTS", |group| group.id.clone())
        .with_text("", |group| group.name.clone())
        .with_number("~cycles", |group| format_compact_cost(group.sum_values(|region| region.cycles)))
        .with_number("instructions", |group| format_compact_cost(group.sum_values(|region| region.instructions)))
        .with_number("entries", |group| format_compact_cost(group.sum_values(|region| region.entries)))
        .with_number("trips", |group| group.format_ratio(|region| region.iterations, |region| region.entries))
        .with_number("~cyc/it", |group| group.format_ratio(|region| region.cycles, |region| region.iterations))
}

fn group_regions(side: Option<&LoopSide>, sign: char) -> Vec<RegionGroup<'_>> {
    let mut groups: Vec<RegionGroup> = Vec::new();
    for region in side.iter().flat_map(|side| &side.parts) {
        let name = format!("{sign} {}", describe_region(region));
        match groups.iter_mut().find(|group| group.name == name) {
            Some(group) => group.regions.push(region),
            None => groups.push(RegionGroup { id: String::new(), name, regions: vec![region] }),
        }
    }
    groups
}
