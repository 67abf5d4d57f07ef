//! A diff as text or Markdown.

pub mod bodies;
pub mod factors;
pub mod header;
mod rows;
mod thresholds;

use super::locations::LoopSite;
use super::names::FunctionNames;
use super::numbers::{format_compact_number, format_optional_value, format_signed_number};
use super::table::Style;
use crate::options::RowLimit;
use instrcc_profile::diff::{Diff, Event, LibraryChange, LoopChange, OwnedLocation, Presence, RegionCost};
use instrcc_profile::query::Role;
use std::io::{self, Write};

pub use thresholds::describe_threshold_failure;

const DEFAULT_ROW_COUNT: usize = 10;
/// A loop may inline dozens of functions.
const MAX_EVENTS: usize = 3;

pub fn write_diff(diff: &Diff, style: Style, limit: RowLimit, output: &mut dyn Write) -> io::Result<()> {
    write_lines(thresholds::collect_results(diff).into_iter().chain(header::collect_properties(diff)), style, output)?;
    let loops = select_rows(&diff.loops, limit, |row| row.change.is_unchanged() && row.events.is_empty());
    let names = collect_names(&diff.loops);
    rows::build_loop_table(diff, &loops, &names, &mut Vec::new()).write_after_blank_line(style, output)?;
    let explained = &loops[..loops.len().min(limit.resolve_count(DEFAULT_ROW_COUNT / 2))];
    factors::build_factor_table(explained, &mut Vec::new()).write_after_blank_line(style, output)?;
    factors::build_region_table(explained, &mut Vec::new()).write_after_blank_line(style, output)?;
    let functions = select_rows(&diff.functions, limit, |row| row.change.is_unchanged() && row.events.is_empty());
    rows::build_function_table(diff, &functions, &mut Vec::new()).write_after_blank_line(style, output)?;
    let libraries = select_rows(&diff.library_functions, limit, LibraryChange::is_unchanged);
    rows::build_library_table(diff, &libraries, &mut Vec::new()).write_after_blank_line(style, output)?;
    rows::build_kernel_table(diff, &mut Vec::new()).write_after_blank_line(style, output)
}

/// Unchanged rows are shown only with an explicit `limit`.
fn select_rows<T>(all_rows: &[T], limit: RowLimit, is_unchanged: fn(&T) -> bool) -> Vec<&T> {
    all_rows
        .iter()
        .filter(|row| limit != RowLimit::Default || !is_unchanged(row))
        .take(limit.resolve_count(DEFAULT_ROW_COUNT))
        .collect()
}

fn write_lines(
    lines: impl IntoIterator<Item = (&'static str, String)>,
    style: Style,
    output: &mut dyn Write,
) -> io::Result<()> {
    lines.into_iter().try_for_each(|(name, line)| {
        let prefix = match style {
            Style::Plain | Style::Terminal(_) => format!("{name:13} "),
            Style::Markdown if name.is_empty() => "  - ".into(),
            Style::Markdown => format!("- **{name}**: "),
        };
        style.write_line(&prefix, &line, output)
    })
}

pub fn get_loop_site(row: &LoopChange) -> LoopSite<'_> {
    let [location, user_location] =
        [&row.location, &row.user_location].map(|site| site.as_ref().map(OwnedLocation::as_location));
    LoopSite { symbol: &row.symbol, label: &row.label, location, user_location }
}

pub fn collect_names<'a>(rows: impl IntoIterator<Item = &'a LoopChange>) -> FunctionNames<'a> {
    FunctionNames::new(rows.into_iter().flat_map(|row| get_loop_site(row).iter_symbols()))
}

fn describe_loop(row: &LoopChange, names: &FunctionNames) -> String {
    get_loop_site(row).format_site(names) + &format_events(row.presence, &row.events)
}

/// ` (vectorized, 256-bit; inlined into main)`.
fn format_events(presence: Presence, events: &[Event]) -> String {
    let mut labels: Vec<_> = events.iter().take(MAX_EVENTS).map(Event::to_string).collect();
    match presence {
        Presence::New if labels.is_empty() => labels.push("new".into()),
        Presence::Removed if labels.is_empty() => labels.push("gone".into()),
        _ if events.len() > MAX_EVENTS => labels.push("…".into()),
        _ => {}
    }
    if labels.is_empty() { String::new() } else { format!(" ({})", labels.join("; ")) }
}

/// `vector, 256-bit` or `remainder, unrolled`.
pub fn describe_region(region: &RegionCost) -> String {
    let kind = match region.role {
        Role::Body | Role::Alternative if region.id.is_none() => return "straight code".into(),
        Role::Body | Role::Alternative if region.vector_bits.is_some() => "vector",
        Role::Body | Role::Alternative => "scalar",
        role => role.as_str(),
    };
    let width = region.vector_bits.map(|bits| format!(", {bits}-bit")).unwrap_or_default();
    format!("{kind}{width}{}", if region.id.is_none() { ", unrolled" } else { "" })
}

fn format_compact_count(count: Option<u64>) -> String {
    count.map_or_else(|| "?".into(), format_compact_number)
}

fn format_compact_cost(cycles: Option<i128>) -> String {
    format_optional_value(cycles, |n| format_signed_number(n, format_compact_number).trim_start_matches('+').to_owned())
}

fn format_before_after([before, after]: [String; 2]) -> String {
    if before == after { after } else { format!("{before} -> {after}") }
}
