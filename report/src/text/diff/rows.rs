//! The tables of loops and of functions, each of which adds up to the total, and those of library functions and the kernel.

use super::{describe_loop, format_before_after, format_compact_cost, format_compact_count, format_events};
use crate::text::names::FunctionNames;
use crate::text::numbers::{format_compact_number, format_optional_value, format_plural, format_signed_number};

use crate::text::table::Table;
use instrcc_profile::diff::{Change, Diff, FunctionChange, LibraryChange, LoopChange, Verdict, compute_delta};
use std::collections::{HashMap, HashSet};

/// A row of any table. Aggregate rows and the remainder have no `detail`.
pub struct Row<'a, T> {
    name: String,
    change: Change,
    detail: Option<&'a T>,
}

pub fn build_loop_table<'r, 'a>(
    diff: &'a Diff,
    shown: &[&'a LoopChange],
    names: &FunctionNames,
    rows: &'r mut Vec<Row<'a, LoopChange>>,
) -> Table<'r, Row<'a, LoopChange>> {
    if !diff.loops.is_empty() {
        rows.extend(shown.iter().map(|&row| Row {
            name: describe_loop(row, names),
            change: row.change,
            detail: Some(row),
        }));
        add_remainder_rows(rows, &diff.loops, "loop", |row| &row.change, ("outside loops", diff.outside_loops));
    }
    let table = Table::new(rows).with_text("LOOPS", |row| row.detail.map(LoopChange::get_id).unwrap_or_default());
    add_cost_columns(table).with_text("where", |row| row.name.clone())
}

pub fn build_function_table<'r, 'a>(
    diff: &'a Diff,
    shown: &[&'a FunctionChange],
    rows: &'r mut Vec<Row<'a, FunctionChange>>,
) -> Table<'r, Row<'a, FunctionChange>> {
    let names = FunctionNames::new(diff.functions.iter().map(|row| row.symbol.as_str()));
    let mut symbol_counts = HashMap::<&str, usize>::new();
    diff.functions.iter().for_each(|row| *symbol_counts.entry(&row.symbol).or_default() += 1);
    rows.extend(shown.iter().map(|&row| {
        // Static functions of different files may share a symbol.
        let file = (symbol_counts[row.symbol.as_str()] > 1).then(|| format!(" in {}", row.file_display_name));
        let name = names.get_name(&row.symbol) + &file.unwrap_or_default() + &format_events(row.presence, &row.events);
        Row { name, change: row.change, detail: Some(row) }
    }));
    add_remainder_rows(
        rows,
        &diff.functions,
        "function",
        |row| &row.change,
        ("outside instrumented code", diff.outside_functions),
    );
    add_cost_columns(Table::new(rows))
        .with_number("calls", |row| {
            row.detail.map_or_else(String::new, |detail| format_before_after(detail.calls.map(format_compact_count)))
        })
        .with_drop_priority(4)
        .with_text("FUNCTIONS", |row| row.name.clone())
}

/// The table adds up to the last row of the functions' table. It is empty if `shown` is.
pub fn build_library_table<'r, 'a>(
    diff: &'a Diff,
    shown: &[&'a LibraryChange],
    rows: &'r mut Vec<Row<'a, LibraryChange>>,
) -> Table<'r, Row<'a, LibraryChange>> {
    let names = FunctionNames::new(diff.library_functions.iter().map(|row| row.symbol.as_str()));
    rows.extend(shown.iter().map(|&row| Row {
        name: names.get_name(&row.symbol) + &format_events(row.presence, &[]),
        change: row.change,
        detail: Some(row),
    }));
    if !shown.is_empty() {
        let others = Vec::from_iter(iter_omitted_rows(rows, &diff.library_functions).map(|row| &row.change));
        if !others.is_empty() {
            let name = format!("({})", format_plural(others.len() as u64, "more library function"));
            rows.push(Row { name, change: Change::sum_changes(others.into_iter()), detail: None });
        }
        if diff.is_timed() {
            rows.push(Row { name: "(not attributed)".into(), change: diff.outside_library_functions, detail: None });
        }
    }
    let get_calls = |row: &Row<LibraryChange>| row.detail.map(|detail| detail.calls);
    add_cycle_columns(Table::new(rows))
        .with_number("calls", move |row| {
            format_optional_value(get_calls(row), |calls| format_before_after(calls.map(format_compact_count)))
        })
        .with_drop_priority(3)
        .with_number("change", move |row| {
            format_optional_value(get_calls(row).and_then(compute_delta), |n| {
                format_signed_number(n, format_compact_number)
            })
        })
        .with_standalone_heading("Δcalls")
        .with_text("LIBRARY FUNCTIONS", |row| row.name.clone())
}

/// The table is empty if no time in the kernel was measured.
pub fn build_kernel_table<'r>(diff: &Diff, rows: &'r mut Vec<Row<'static, ()>>) -> Table<'r, Row<'static, ()>> {
    if matches!(diff.kernel.cycles, [Some(before), Some(after)] if before.max(after) > 0) {
        rows.push(Row { name: "included in the rows above".into(), change: diff.kernel, detail: None });
    }
    add_cycle_columns(Table::new(rows)).with_text("KERNEL", |row| row.name.clone())
}

/// The items of `all_rows` that are not in `rows`.
fn iter_omitted_rows<'a, T>(rows: &[Row<T>], all_rows: &'a [T]) -> impl Iterator<Item = &'a T> + use<'a, T> {
    let shown: HashSet<_> = rows.iter().filter_map(|row| row.detail.map(std::ptr::from_ref)).collect();
    all_rows.iter().filter(move |&row| !shown.contains(&std::ptr::from_ref(row)))
}

/// Adds the sums of the rows that are not shown, and a row for the cost outside all rows.
fn add_remainder_rows<T>(
    rows: &mut Vec<Row<T>>,
    all_rows: &[T],
    noun: &str,
    get_change: fn(&T) -> &Change,
    (name, outside): (&str, Change),
) {
    let others = iter_omitted_rows(rows, all_rows).map(get_change);
    let (unchanged, changed): (Vec<_>, Vec<_>) = others.partition(|change| change.is_unchanged());
    let unchanged_text = if compute_delta(outside.cycles).is_some() {
        "within noise, with as many instructions"
    } else {
        "with as many instructions"
    };
    for (changes, name) in [
        (&changed, format!("({})", format_plural(changed.len() as u64, &format!("more {noun}")))),
        (&unchanged, format!("({} {unchanged_text})", format_plural(unchanged.len() as u64, noun))),
    ] {
        if !changes.is_empty() {
            rows.push(Row { name, change: Change::sum_changes(changes.iter().copied()), detail: None });
        }
    }
    let mut values = [outside.cycles, outside.instructions.map(|side| side.map(i128::from))].into_iter().flatten();
    if values.any(|value| value.is_some_and(|n| n != 0)) {
        let untimed = all_rows.iter().any(|detail| get_change(detail).cycles.contains(&None));
        let suffix = if untimed && compute_delta(outside.cycles).is_some() { ", or not timed" } else { "" };
        rows.push(Row { name: format!("({name}{suffix})"), change: outside, detail: None });
    }
}

fn add_cycle_columns<'r, 'a, T>(table: Table<'r, Row<'a, T>>) -> Table<'r, Row<'a, T>> {
    let get_cycle_delta = |row: &Row<T>| compute_delta(row.change.cycles);
    table
        .with_number("~cycles", |row| {
            format_optional_value(get_cycle_delta(row), |_| {
                format_before_after(row.change.cycles.map(format_compact_cost))
            })
        })
        .with_drop_priority(2)
        .with_number("change", |row| {
            format_optional_value(get_cycle_delta(row), |n| format_signed_number(n, format_compact_number))
        })
        .with_standalone_heading("~Δcycles")
        .with_number("±", |row| {
            get_cycle_delta(row)
                .filter(|_| row.change.error.0 > 0)
                .map(|_| format_compact_number(row.change.error.0))
                .unwrap_or_default()
        })
        .with_text("", |row| row.change.verdict.map_or("", Verdict::as_str).into())
}

fn add_cost_columns<'r, 'a, T>(table: Table<'r, Row<'a, T>>) -> Table<'r, Row<'a, T>> {
    add_cycle_columns(table)
        .with_number("instructions", |row| format_before_after(row.change.instructions.map(format_compact_count)))
        .with_drop_priority(3)
        .with_number("change", |row| {
            compute_delta(row.change.instructions)
                .map_or_else(|| "?".into(), |n| format_signed_number(n, format_compact_number))
        })
        .with_standalone_heading("Δinstr")
}
