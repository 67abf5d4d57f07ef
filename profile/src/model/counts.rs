//! Saturating arithmetic on execution counts that may be withheld.

/// An execution count. `None` if it is withheld because it may be far from the true value.
pub type Count = Option<u64>;

/// The sum is withheld if either operand is.
pub(crate) fn add_counts(a: Count, b: Count) -> Count {
    Some(a?.saturating_add(b?))
}

pub(crate) fn sum_counts(counts: impl IntoIterator<Item = Count>) -> Count {
    counts.into_iter().fold(Some(0), add_counts)
}

pub(crate) fn sum_saturating(values: impl IntoIterator<Item = u64>) -> u64 {
    values.into_iter().fold(0, u64::saturating_add)
}

/// Code whose count is withheld may have run, so it counts as executed.
pub(crate) fn is_executed(count: Count) -> bool {
    count != Some(0)
}

/// `None` if either count is withheld or `divisor` is 0.
pub(crate) fn divide_counts(dividend: Count, divisor: Count) -> Option<f64> {
    Some(dividend? as f64 / divisor.filter(|&n| n > 0)? as f64)
}
