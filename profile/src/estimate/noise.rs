//! Tests whether a change in time is statistically significant.
//!
//! Welch's test (Biometrika 34, 1947) covers the variance between runs. It is applied to the logarithms of the times,
//! because a run's noise is proportional to its time. Two corrections limit its false positives.
//!
//! Drift: the runs of one profile are consecutive, so they share the state of the machine. That error does not shrink
//! with more runs, and is added to the interval.
//!
//! Multiple comparisons: a diff has hundreds of rows. They share one significance level, in proportion to their time.

use super::change::{Change, Verdict, compute_delta};
use super::mean_cost::MeanCost;
use crate::model::Cycles;
use distrs::{Normal, StudentsT};

/// The significance level of the total. Each of the two tables gets half as much, which makes 5% in all.
const ALPHA: f64 = 0.025;
/// Keeps the quantiles finite for rows with almost no time.
const MIN_ALPHA: f64 = 1e-6;
/// The relative drift that is assumed even if all runs of a profile agree.
const MIN_DRIFT: f64 = 0.02;
/// Additional drift, as a multiple of `NoiseModel::relative_deviation`.
const DRIFT_IN_DEVIATIONS: f64 = 2.0;
/// Keeps the ends of an interval finite.
const MAX_LOG_MARGIN: f64 = 20.0;

pub(crate) struct NoiseModel {
    /// The number of runs in each batch.
    batch_sizes: [Vec<f64>; 2],
    /// The cycles of both profiles together.
    combined_cycles: f64,
    /// The median absolute deviation of a run's time divided by the mean, on the side where that is larger.
    relative_deviation: f64,
}

impl NoiseModel {
    pub fn new(batch_sizes: [Vec<f64>; 2], totals: &[MeanCost; 2]) -> Self {
        let mut noise = Self {
            batch_sizes,
            combined_cycles: totals.iter().map(get_absolute_cycles).sum(),
            relative_deviation: 0.0,
        };
        let get_relative_deviation = |side: usize| {
            noise.compute_median_deviation(side, &totals[side]) / get_absolute_cycles(&totals[side]).max(1.0)
        };
        noise.relative_deviation = get_relative_deviation(0).max(get_relative_deviation(1));
        noise
    }

    pub fn is_repeated(&self) -> bool {
        self.batch_sizes.iter().all(|batch_sizes| batch_sizes.len() > 1)
    }

    /// Tests the totals, and also returns the confidence interval of their ratio.
    pub fn test_total(&self, totals: &[MeanCost; 2]) -> (Change, Option<[f64; 2]>) {
        let [before, after] = totals.each_ref().map(get_absolute_cycles);
        let ratio = (self.is_repeated() && before > 0.0 && after > 0.0)
            .then(|| self.compute_interval(totals, ALPHA).map(|end| end.max(1.0) / before));
        (self.test_significance(totals, ALPHA), ratio)
    }

    /// Tests one row of a table, at a significance level in proportion to its share of the time.
    pub fn test_row(&self, sides: &[MeanCost; 2]) -> Change {
        let share = sides.iter().map(get_absolute_cycles).sum::<f64>() / self.combined_cycles.max(1.0);
        self.test_significance(sides, (share.min(1.0) * ALPHA / 2.0).max(MIN_ALPHA))
    }

    /// Tests one comparison at the full significance level, with no correction for multiple comparisons.
    pub fn test_single_run(&self, sides: &[MeanCost; 2]) -> Change {
        self.test_significance(sides, ALPHA)
    }

    fn test_significance(&self, sides: &[MeanCost; 2], alpha: f64) -> Change {
        let times = sides.each_ref().map(|side| side.cycles);
        let ([before, after], [min, max]) = (sides.each_ref().map(get_cycles), self.compute_interval(sides, alpha));
        // The interval is asymmetric. Its end in the direction of `before` decides the verdict.
        let margin = if after < before { max - after } else { after - min };
        let error = margin.min(before.abs() + after.abs() + self.compute_measurement_error(sides, alpha)) as u64;
        let verdict = compute_delta(times).and_then(|change| match change {
            _ if change.abs() <= error.into() => Some(Verdict::WithinNoise),
            _ if !self.is_repeated() => None,
            ..0 => Some(Verdict::Faster),
            _ => Some(Verdict::Slower),
        });
        Change {
            cycles: times,
            error: Cycles(error),
            verdict,
            instructions: sides.each_ref().map(|side| side.instructions),
        }
    }

    /// The confidence interval of the later cycles, if the earlier cycles are taken as exact.
    fn compute_interval(&self, sides: &[MeanCost; 2], alpha: f64) -> [f64; 2] {
        let [before, after] = sides.each_ref().map(get_cycles);
        let measurement_error = self.compute_measurement_error(sides, alpha);
        // The offset gives zero and negative times a logarithm, and makes the scale linear for imprecise times.
        let min_time = sides.iter().flat_map(iter_batch_means).fold(before.min(after).min(0.0), f64::min);
        let offset = (measurement_error - 2.0 * min_time).max(1.0);
        let logarithms = [0, 1].map(|side| self.compute_log_moments(side, &sides[side], offset));
        let margin = self.compute_margin_of_error(logarithms.map(|(_, variance)| variance), alpha).min(MAX_LOG_MARGIN);
        let get_end = |margin: f64| (before + offset) * (logarithms[1].0 - logarithms[0].0 + margin).exp() - offset;
        let (min, max) =
            (get_end(-margin).min(after - measurement_error), get_end(margin).max(after + measurement_error));
        let drift = MIN_DRIFT + DRIFT_IN_DEVIATIONS * self.relative_deviation;
        [min + min.abs() * (-drift).exp_m1(), max + max.abs() * drift.exp_m1()]
    }

    fn compute_measurement_error(&self, sides: &[MeanCost; 2], alpha: f64) -> f64 {
        let scale = compute_critical_value(alpha, None) / compute_critical_value(0.05, None);
        (scale * sides[0].error.hypot(sides[1].error)).min(self.combined_cycles)
    }

    /// The mean of `ln(time + offset)` over the runs of `side`, and the variance of that mean.
    fn compute_log_moments(&self, side: usize, cost: &MeanCost, offset: f64) -> (f64, f64) {
        let sizes = &self.batch_sizes[side];
        if sizes.len() < 2 {
            return ((get_cycles(cost) + offset).ln(), 0.0);
        }
        let iter_batches = || sizes.iter().zip(iter_batch_means(cost).map(|time| (time + offset).ln()));
        let run_count: f64 = sizes.iter().sum();
        let mean = iter_batches().map(|(size, logarithm)| size * logarithm).sum::<f64>() / run_count;
        let squares: f64 = iter_batches().map(|(size, logarithm)| size * (logarithm - mean).powi(2)).sum();
        (mean, squares / self.get_degrees_of_freedom(side) / run_count)
    }

    /// The half-width of Welch's interval for the difference of two means with these `variances`.
    fn compute_margin_of_error(&self, variances: [f64; 2], alpha: f64) -> f64 {
        let variance = variances[0] + variances[1];
        if variance == 0.0 {
            return 0.0;
        }
        let get_weight = |side: usize| (variances[side] / variance).powi(2) / self.get_degrees_of_freedom(side);
        compute_critical_value(alpha, Some(1.0 / (get_weight(0) + get_weight(1)))) * variance.sqrt()
    }

    fn get_degrees_of_freedom(&self, side: usize) -> f64 {
        (self.batch_sizes[side].len().max(2) - 1) as f64
    }

    /// The median absolute deviation of one run. It ignores a rare slow run, which is not drift and must lose its
    /// effect with more runs.
    fn compute_median_deviation(&self, side: usize, cost: &MeanCost) -> f64 {
        let median = compute_median(cost.deviations.clone());
        compute_median(
            self.batch_sizes[side]
                .iter()
                .zip(&cost.deviations)
                .map(|(size, deviation)| size.sqrt() * (deviation - median).abs())
                .collect(),
        )
    }
}

fn compute_median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(0.0)
}

fn get_cycles(cost: &MeanCost) -> f64 {
    cost.cycles.unwrap_or(0) as f64
}

fn get_absolute_cycles(cost: &MeanCost) -> f64 {
    get_cycles(cost).abs()
}

/// The mean time of a run in each batch.
fn iter_batch_means(cost: &MeanCost) -> impl Iterator<Item = f64> {
    cost.deviations.iter().map(|deviation| get_cycles(cost) + deviation)
}

/// The two-sided critical value for `alpha`: of Student's t, or without `degrees_of_freedom` of the normal
/// distribution.
fn compute_critical_value(alpha: f64, degrees_of_freedom: Option<f64>) -> f64 {
    let level = 1.0 - alpha / 2.0;
    // `distrs` needs whole degrees of freedom. Rounding down is conservative.
    degrees_of_freedom.map_or_else(
        || Normal::ppf(level, 0.0, 1.0),
        |degrees_of_freedom| StudentsT::ppf(level, (degrees_of_freedom + 1e-9).floor().max(1.0)),
    )
}
