//! Summary statistics. Each is `None` if there are too few values.

pub fn compute_mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}

pub fn compute_median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    Some(values[values.len().checked_sub(1)? / 2].midpoint(values[values.len() / 2]))
}

pub fn compute_max_magnitude(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    values.into_iter().map(f64::abs).reduce(f64::max)
}

/// The percentage of `outcomes` that are true.
pub fn compute_percentage(outcomes: impl IntoIterator<Item = bool>) -> Option<f64> {
    compute_mean(outcomes.into_iter().map(|outcome| 100.0 * f64::from(outcome)))
}

/// 1.96 sample standard deviations: the half-width of the interval that contains 95% of a normal distribution.
pub fn compute_spread(values: &[f64]) -> Option<f64> {
    let mean = compute_mean(values.iter().copied())?;
    let squared_deviations: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    (values.len() > 1).then(|| 1.96 * (squared_deviations / (values.len() - 1) as f64).sqrt())
}
