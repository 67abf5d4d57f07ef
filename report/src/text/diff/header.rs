//! The totals of a diff, and the differences in configuration.

use super::{collect_names, get_loop_site};
use crate::text::locations::join_distinct_items;
use crate::text::numbers::{format_compact_number, format_count, format_decimal, format_plural, format_thousands};
use instrcc_profile::diff::configuration::LEVEL;
use instrcc_profile::diff::{Diff, DiffMetric, LoopChange, Presence, Verdict};
use std::cmp::Reverse;

pub fn collect_properties(diff: &Diff) -> Vec<(&'static str, String)> {
    let mut lines: Vec<_> = diff
        .differences
        .iter()
        .map(|difference| (difference.property, crate::text::merge::format_difference(difference)))
        .collect();
    if lines.is_empty() {
        lines.push(("set-up", "same compiler, flags, macros, arguments and machine".into()));
    }
    lines.extend([("cycles", format_cycles(diff)), ("instructions", format_instructions(diff))]);
    if !diff.loops.is_empty() {
        lines.push(("matched", format_matched_loops(diff)));
    }
    lines.extend(
        [("gone", Presence::Removed), ("new", Presence::New)]
            .into_iter()
            .filter_map(|(name, presence)| Some((name, format_unmatched_loops(diff, presence)?))),
    );
    lines
}

fn format_cycles(diff: &Diff) -> String {
    let [Some(before), Some(after)] = diff.total.cycles.map(|side| u64::try_from(side?).ok()) else {
        return "not measured in both profiles, so only counts are compared".into();
    };
    let values = format!("{} -> {}", format_compact_number(before), format_compact_number(after));
    let runs = match diff.runs {
        [1, 1] => "a single run each".into(),
        [before, after] if before == after => format!("{} each", format_plural(before, "run")),
        [before, after] => format!("{} and {}", format_plural(before, "run"), format_plural(after, "run")),
    };
    let ratio = after as f64 / before as f64;
    let (Some(interval), Some(verdict)) = (diff.ratio, diff.total.verdict) else {
        let growth = format_growth([before, after], ["fewer", "more"]);
        return format!("{values}{growth}; {runs}, so no verdict: instrcc run --repeat 10 gives one");
    };
    let format_percent = |ratio: f64| format!("{:+.1}%", 100.0 * (ratio - 1.0));
    let format_factor = |ratio: f64| format!("{}x", format_decimal(ratio));
    let verdict_text = if verdict == Verdict::WithinNoise { "within noise" } else { verdict.as_str() };
    let (summary, [min, max]) = match ratio {
        ..0.5 if verdict == Verdict::Faster => (
            format!("{} {verdict_text}", format_factor(1.0 / ratio)),
            [interval[1], interval[0]].map(|end| format_factor(1.0 / end)),
        ),
        2.0.. if verdict == Verdict::Slower => {
            (format!("{} {verdict_text}", format_factor(ratio)), interval.map(format_factor))
        }
        _ => (format!("{}, {verdict_text}", format_percent(ratio)), interval.map(format_percent)),
    };
    format!("{values}, {summary} ({min} to {max}; {runs})")
}

fn format_instructions(diff: &Diff) -> String {
    let [before, after] = diff.total.instructions;
    let mut text = format!("{} -> {}", format_count(before), format_count(after));
    if !diff.has_counts {
        return text + "; code built with --counters=none has no counts";
    }
    if diff.differences.iter().any(|difference| difference.property == LEVEL) {
        return text + "; these are of different kinds, and NOT comparable";
    }
    text.extend(before.zip(after).map(|(before, after)| format_growth([before, after], ["fewer", "more"])));
    text + if diff.exact { "" } else { "; NOT all counts are exact" }
}

/// `, 10.9x faster` or `, +3.02%`.
pub(super) fn format_growth([before, after]: [u64; 2], [less, more]: [&str; 2]) -> String {
    match after as f64 / before as f64 {
        _ if before == after => ", unchanged".into(),
        _ if before == 0 || after == 0 => String::new(),
        ratio @ ..0.5 => format!(", {}x {less}", format_decimal(1.0 / ratio)),
        ratio @ 2.0.. => format!(", {}x {more}", format_decimal(ratio)),
        0.99995..1.00005 => {
            format!(", {} {}", format_thousands(before.abs_diff(after)), if after < before { less } else { more })
        }
        ratio => format!(", {:+.2}%", 100.0 * (ratio - 1.0)),
    }
}

fn format_matched_loops(diff: &Diff) -> String {
    let matched_count = diff.loops.iter().filter(|row| row.presence == Presence::Both).count();
    if matched_count == diff.loops.len() {
        return format!("all loops ({})", format_thousands(matched_count as u64));
    }
    let (metric, shares) = diff.get_matched_shares();
    // Rounding up could show 100%.
    let [before, after] = shares.map(|share| (1000.0 * share).floor() / 10.0);
    let loops = format_plural(matched_count as u64, "loop");
    format!("{loops}, with {before:.1}% of the {} in loops before and {after:.1}% after", metric.as_str())
}

/// Sorted by descending cost.
fn format_unmatched_loops(diff: &Diff, presence: Presence) -> Option<String> {
    let mut rows: Vec<_> = diff.loops.iter().filter(|row| row.presence == presence).collect();
    let get_cost = |row: &LoopChange, metric: DiffMetric| metric.get_values(&row.change).into_iter().max();
    rows.sort_by_key(|row| Reverse([DiffMetric::Cycles, DiffMetric::Instructions].map(|metric| get_cost(row, metric))));
    let names = collect_names(rows.iter().copied());
    (!rows.is_empty()).then(|| join_distinct_items(rows.iter().map(|row| get_loop_site(row).format_site(&names))))
}
