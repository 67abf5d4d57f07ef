//! Selects and describes the loops of a table.

use super::locations::LoopSite;
use super::names::FunctionNames;
use super::numbers::get_inexact_suffix;
use super::table::take_first_rows;
use instrcc_profile::query::LoopRow;

pub fn get_loop_site<'a>(row: &LoopRow<'a>) -> LoopSite<'a> {
    LoopSite {
        symbol: row.analyzed.get_symbol(),
        label: row.label,
        location: row.location,
        user_location: row.user_location.or(row.called_from),
    }
}

pub fn collect_names<'a>(rows: &[&LoopRow<'a>]) -> FunctionNames<'a> {
    FunctionNames::new(rows.iter().flat_map(|row| get_loop_site(row).iter_symbols()))
}

pub fn describe_loop_row(row: &LoopRow, names: &FunctionNames) -> String {
    let mut text = get_loop_site(row).format_site(names);
    if let Some(bits) = row.vector_bits {
        text += &format!(" ({bits}-bit)");
    }
    text + get_inexact_suffix(row.analyzed.has_inexact_counts())
}

/// The `limit` hottest loops and the loops around them, in tree order.
pub(super) fn select_hottest_loops<'r, 'a>(rows: &'r [LoopRow<'a>], limit: usize) -> Vec<&'r LoopRow<'a>> {
    add_outer_loops(rows, take_first_rows(&sort_by_hotness(rows), limit))
}

pub(super) fn sort_by_hotness(rows: &[LoopRow]) -> Vec<usize> {
    let mut hottest: Vec<_> = (0..rows.len()).collect();
    hottest.sort_by_key(|&id| rows[id].get_hotness());
    hottest
}

pub(super) fn add_outer_loops<'r, 'a>(rows: &'r [LoopRow<'a>], selected: &[usize]) -> Vec<&'r LoopRow<'a>> {
    let mut shown = vec![false; rows.len()];
    for &id in selected {
        let mut next = Some(id);
        while let Some(id) = next.filter(|&id| !shown[id]) {
            shown[id] = true;
            next = rows[id].parent;
        }
    }
    rows.iter().zip(shown).filter_map(|(row, shown)| shown.then_some(row)).collect()
}
