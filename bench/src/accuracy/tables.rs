//! Prints the results as Markdown tables.

use super::Mode;
use super::comparison::{Estimate, Interval, PhaseComparison};
use super::statistics::{compute_max_magnitude, compute_mean, compute_median, compute_percentage, compute_spread};
use std::slice;

/// The targets for a single run, in percent and in points.
const MIN_COVERAGE: f64 = 93.0;
const MAX_MEDIAN_HALF_WIDTH: f64 = 3.0;
/// The targets for `--precise`, in points and in percent.
const MAX_SHARE_ERROR: f64 = 1.0;
const MAX_CYCLES_ERROR: f64 = 3.0;

/// Selects the function's row or the loop's.
type GetInterval = fn(&Estimate) -> Option<Interval>;
const ROW_KINDS: [(&str, GetInterval); 2] =
    [("Functions", |estimate| estimate.function_interval), ("Loops", |estimate| estimate.loop_interval)];

/// The reported intervals of one kind of row, each with its true share.
struct IntervalSet(Vec<(Option<Interval>, f64)>);

impl IntervalSet {
    fn new(phases: &[PhaseComparison], get_interval: GetInterval) -> Self {
        let pairs = (phases.iter())
            .flat_map(|phase| phase.estimates.iter().map(|estimate| (get_interval(estimate), phase.true_share)));
        Self(pairs.collect())
    }

    fn iter_reported(&self) -> impl Iterator<Item = Interval> {
        self.0.iter().filter_map(|&(interval, _)| interval)
    }

    fn iter_errors(&self) -> impl Iterator<Item = f64> {
        self.0.iter().filter_map(|&(interval, true_share)| Some(interval?.share - true_share))
    }

    /// A row without a time counts as an interval that does not contain the true share.
    fn compute_coverage(&self) -> Option<f64> {
        compute_percentage(self.0.iter().map(|&(interval, true_share)| {
            interval.is_some_and(|interval| (interval.share - true_share).abs() <= interval.half_width)
        }))
    }
}

pub fn print_tables(mode: Mode, phases: &[PhaseComparison]) {
    let (profile_count, repeat_count) = (phases[0].estimates.len(), mode.get_repeat_count());
    println!("Mode {mode:?}; profiles: {profile_count}; runs per profile: {repeat_count}\n");
    print_phase_table(phases);
    println!();
    print_summary_table(mode, phases);
    println!();
}

fn print_phase_table(phases: &[PhaseComparison]) {
    let share_headers = ["±", "Coverage", "Max error"];
    let headers = [
        &["Phase", "True", "Plain ±", "Share"][..],
        &share_headers,
        &["Loop share"],
        &share_headers,
        &["True cycles", "Plain ± %", "Cycles", "Cycles error %", "Slowdown"],
    ];
    let rows = phases.iter().map(|phase| {
        let mut values = vec![(Some(phase.true_share), 2), (compute_spread(&phase.plain_share_errors), 2)];
        for (_, get_interval) in ROW_KINDS {
            let intervals = IntervalSet::new(slice::from_ref(phase), get_interval);
            values.extend([
                (compute_mean(intervals.iter_reported().map(|interval| interval.share)), 2),
                (compute_mean(intervals.iter_reported().map(|interval| interval.half_width)), 2),
                (intervals.compute_coverage(), 0),
                (compute_max_magnitude(intervals.iter_errors()), 2),
            ]);
        }
        values.extend([
            (compute_mean(phase.estimates.iter().map(|estimate| estimate.true_cycles_per_iteration)), 2),
            (compute_spread(&phase.plain_time_errors), 1),
            (compute_mean(phase.estimates.iter().filter_map(|estimate| estimate.cycles_per_iteration)), 2),
            (compute_mean(phase.estimates.iter().filter_map(Estimate::get_cycles_error)), 1),
            (phase.slowdown, 2),
        ]);
        let cells = values.into_iter().map(|(value, precision)| format_value(value, precision));
        [phase.name.clone()].into_iter().chain(cells).collect()
    });
    print_table(&headers.concat(), rows.collect());
}

fn print_summary_table(mode: Mode, phases: &[PhaseComparison]) {
    let plain_share_errors: Vec<_> = phases.iter().flat_map(|phase| phase.plain_share_errors.clone()).collect();
    let plain_time_errors: Vec<_> = phases.iter().flat_map(|phase| phase.plain_time_errors.clone()).collect();
    let plain_spread = compute_median(phases.iter().filter_map(|phase| compute_spread(&phase.plain_share_errors)));
    let (is_single_run, is_precise) = (mode.get_repeat_count() == 1, mode.is_precise());
    let mut figures = Vec::new();
    for (kind, get_interval) in ROW_KINDS {
        let intervals = IntervalSet::new(phases, get_interval);
        let half_width = compute_median(intervals.iter_reported().map(|interval| interval.half_width));
        figures.extend([
            Figure {
                name: format!("{kind}: rows with a time, %"),
                value: compute_percentage(intervals.0.iter().map(|(interval, _)| interval.is_some())),
                plain_value: None,
                target: None,
            },
            Figure {
                name: format!("{kind}: coverage, %"),
                value: intervals.compute_coverage(),
                plain_value: None,
                target: is_single_run.then_some(Target::AtLeast(MIN_COVERAGE)),
            },
            Figure {
                name: format!("{kind}: median half-width, points"),
                value: half_width,
                plain_value: plain_spread,
                target: is_single_run.then_some(Target::AtMost(MAX_MEDIAN_HALF_WIDTH)),
            },
        ]);
        let errors: Vec<_> = intervals.iter_errors().collect();
        let name = format!("{kind}: share error, points");
        figures.extend(summarize_errors(&name, &errors, &plain_share_errors, MAX_SHARE_ERROR, is_precise));
    }
    let errors: Vec<_> =
        phases.iter().flat_map(|phase| &phase.estimates).filter_map(Estimate::get_cycles_error).collect();
    let name = "Loops: error of cycles per iteration, %";
    figures.extend(summarize_errors(name, &errors, &plain_time_errors, MAX_CYCLES_ERROR, is_precise));
    print_table(
        &["Figure", "instrcc", "Plain build", "Target", "Result"],
        figures.iter().map(Figure::to_cells).collect(),
    );
}

/// The median and the maximum magnitude of `errors`, and the percentage of them that is within `limit`.
fn summarize_errors(name: &str, errors: &[f64], plain_errors: &[f64], limit: f64, is_target: bool) -> [Figure; 3] {
    let create_figure = |statistic: &str, compute_value: &dyn Fn(&[f64]) -> Option<f64>, target| Figure {
        name: format!("{name}: {statistic}"),
        value: compute_value(errors),
        plain_value: compute_value(plain_errors),
        target,
    };
    [
        create_figure("median", &|errors| compute_median(errors.iter().map(|error| error.abs())), None),
        create_figure(
            "maximum",
            &|errors| compute_max_magnitude(errors.iter().copied()),
            is_target.then_some(Target::AtMost(limit)),
        ),
        create_figure(
            &format!("% within {limit}"),
            &|errors| compute_percentage(errors.iter().map(|error| error.abs() <= limit)),
            None,
        ),
    ]
}

#[derive(Clone, Copy)]
enum Target {
    AtLeast(f64),
    AtMost(f64),
}

/// A row of the summary table.
struct Figure {
    name: String,
    value: Option<f64>,
    /// The same statistic for the plain runs.
    plain_value: Option<f64>,
    target: Option<Target>,
}

impl Figure {
    fn to_cells(&self) -> Vec<String> {
        let (target, is_met) = match self.target {
            Some(Target::AtLeast(limit)) => {
                (format!("≥ {limit}"), Some(self.value.is_some_and(|value| value >= limit)))
            }
            Some(Target::AtMost(limit)) => (format!("≤ {limit}"), Some(self.value.is_some_and(|value| value <= limit))),
            None => (String::new(), None),
        };
        let result = is_met.map_or("", |is_met| if is_met { "met" } else { "missed" });
        vec![self.name.clone(), format_value(self.value, 2), format_value(self.plain_value, 2), target, result.into()]
    }
}

fn format_value(value: Option<f64>, precision: usize) -> String {
    value.map_or_else(|| "-".into(), |value| format!("{value:.precision$}"))
}

/// Aligns the first column to the left and the others to the right.
fn print_table(headers: &[&str], mut rows: Vec<Vec<String>>) {
    rows.insert(0, headers.iter().map(|&header| header.to_owned()).collect());
    let get_width = |column: usize| rows.iter().map(|row| row[column].chars().count()).fold(2, usize::max);
    let widths: Vec<_> = (0..headers.len()).map(get_width).collect();
    let mut separators: Vec<_> = widths.iter().map(|&width| format!("{:->width$}", ":")).collect();
    separators[0] = "-".repeat(widths[0]);
    rows.insert(1, separators);
    for row in rows {
        print!("| {:<1$} |", row[0], widths[0]);
        for (cell, width) in row.iter().zip(&widths).skip(1) {
            print!(" {cell:>width$} |");
        }
        println!();
    }
}
