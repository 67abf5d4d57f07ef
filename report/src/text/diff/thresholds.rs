//! The results of the `--fail-above` thresholds, with the loops and functions that contribute most to a failure.

use super::header::format_growth;
use super::{collect_names, describe_loop, format_before_after};
use crate::text::names::format_short_name;
use crate::text::numbers::{format_compact_number, format_count, format_signed_number};
use instrcc_profile::diff::{Diff, DiffMetric, ThresholdResult, compute_delta};
use instrcc_profile::names::escape_unprintable;

const MAX_LIBRARY_CALLS: usize = 3;

pub fn collect_results(diff: &Diff) -> Vec<(&'static str, String)> {
    let format_result = |result: &ThresholdResult| {
        let verdict = (if result.failed { "FAILED" } else { "passed" }, format_values(result));
        let details = list_contributors(diff, result).into_iter().chain(format_library_calls(result));
        [verdict].into_iter().chain(details.map(|detail| ("", detail)))
    };
    diff.thresholds.iter().flat_map(format_result).collect()
}

/// One line for a log, for when the diff itself goes to a file.
pub fn describe_threshold_failure(diff: &Diff, result: &ThresholdResult) -> String {
    let details = list_contributors(diff, result).into_iter().take(1).chain(format_library_calls(result));
    let parts: Vec<_> = [format_values(result)].into_iter().chain(details).collect();
    escape_unprintable(&parts.join("; ")).into()
}

fn format_values(result: &ThresholdResult) -> String {
    let metric = result.threshold.metric;
    let sides = metric.get_values(&result.change).map(|side| side.unwrap_or(0) as u64);
    let comparatives = if metric == DiffMetric::Cycles { ["faster", "slower"] } else { ["fewer", "more"] };
    let noise_note = match result.is_above && !result.failed {
        true => format!(", which is within the noise of ±{}", format_compact_number(result.change.error.0)),
        false => String::new(),
    };
    format!(
        "{}: {} -> {}{}{noise_note}",
        result.threshold,
        format_compact_number(sides[0]),
        format_compact_number(sides[1]),
        format_growth(sides, comparatives)
    )
}

fn format_library_calls(result: &ThresholdResult) -> Option<String> {
    let items = result.library_calls.iter().take(MAX_LIBRARY_CALLS).map(|(symbol, calls)| {
        format!("{} {}", format_short_name(symbol), format_before_after(calls.map(format_count)))
    });
    let omitted = result.library_calls.len().saturating_sub(MAX_LIBRARY_CALLS);
    let items: Vec<_> = items.chain((omitted > 0).then(|| format!("{omitted} more"))).collect();
    (!items.is_empty())
        .then(|| format!("library calls changed too, and their instructions are not counted: {}", items.join(", ")))
}

/// Functions are named only if loops explain less than half of the growth.
fn list_contributors(diff: &Diff, result: &ThresholdResult) -> Vec<String> {
    let names = collect_names(&diff.loops);
    let mut contributors: Vec<_> = (result.loops.iter())
        .map(|&(row, growth)| (growth, format!("loop {}", describe_loop(&diff.loops[row], &names))))
        .collect();
    let explained: i128 = contributors.iter().map(|(growth, _)| growth).sum();
    if Some(2 * explained) < compute_delta(result.threshold.metric.get_values(&result.change)) {
        let format_function = |row: usize| format!("function {}", format_short_name(&diff.functions[row].symbol));
        contributors.splice(..0, result.functions.iter().map(|&(row, growth)| (growth, format_function(row))));
    }
    contributors
        .into_iter()
        .map(|(growth, name)| format!("{} in {name}", format_signed_number(growth, format_compact_number)))
        .collect()
}
