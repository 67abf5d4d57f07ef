//! Each loop's imbalance across MPI ranks.

use super::loops::{collect_names, describe_loop_row, select_hottest_loops};
use super::numbers::{format_compact_number, format_optional_value, format_thousands};
use super::table::Table;
use super::writer::ReportWriter;
use instrcc_profile::query::{Imbalance, RankRow};
use std::io;

impl ReportWriter<'_> {
    /// Writes nothing for a profile without several ranks.
    pub fn write_ranks(&mut self, limit: usize) -> io::Result<()> {
        if self.analysis.profile.get_mpi_job().is_none_or(|job| job.rank_count < 2) {
            return Ok(());
        }
        let all_rows = self.analysis.get_loop_rows();
        let shown = select_hottest_loops(&all_rows, limit);
        let names = collect_names(&shown);
        let rows = self.analysis.get_rank_rows(shown.iter().copied());
        let table = Table::new(&rows).with_text("RANKS", |row| row.loop_row.id.clone());
        let table = add_imbalance_columns(table, "iterations: least", |row| row.iterations, format_thousands);
        let table = add_imbalance_columns(table, "~cycles: least", |row| row.cycles, format_compact_number);
        self.write_table(
            table.with_text("where", |row| describe_loop_row(row.loop_row, &names)),
            shown.len(),
            all_rows.len(),
            "loop",
        )
    }
}

fn add_imbalance_columns<'r, 'a>(
    table: Table<'r, RankRow<'a>>,
    heading: &str,
    get_imbalance: fn(&RankRow) -> Option<Imbalance>,
    format_value: fn(u64) -> String,
) -> Table<'r, RankRow<'a>> {
    let get_nonzero_imbalance = |row| get_imbalance(row).filter(|imbalance| imbalance.min < imbalance.max);
    table
        .with_number(heading, |row| format_optional_value(get_imbalance(row), |imbalance| format_value(imbalance.min)))
        .with_number("mean", |row| {
            format_optional_value(get_imbalance(row), |imbalance| format_value(imbalance.mean.round() as u64))
        })
        .with_number("most", |row| format_optional_value(get_imbalance(row), |imbalance| format_value(imbalance.max)))
        .with_number("on rank", |row| {
            format_optional_value(get_nonzero_imbalance(row), |imbalance| imbalance.max_rank.to_string())
        })
        .with_number("imbalance", |row| {
            format_optional_value(get_imbalance(row).and_then(|imbalance| imbalance.get_max_over_mean()), |ratio| {
                format!("{ratio:.2}x")
            })
        })
}
