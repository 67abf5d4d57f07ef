//! The table of the loop versions of each source loop.

use super::locations;
use super::names;
use super::numbers::{format_compact_number, format_count, format_decimal, format_optional_value, mark_if_imprecise};
use super::table::Table;
use super::writer::ReportWriter;
use instrcc_profile::query::{LoopRow, LoopVersion, Role, VersionedLoop};
use std::io;

/// The overview omits a source loop with less than this share of the instructions and of the time.
const MIN_OVERVIEW_SHARE: f64 = 0.05;

impl ReportWriter<'_> {
    /// Writes all source loops, each with its versions.
    pub fn write_source_loops(&mut self, limit: usize) -> io::Result<()> {
        let loops = self.analysis.get_loop_rows();
        let all_rows = self.analysis.get_versioned_loops(&loops);
        let shown = &all_rows[..limit.min(all_rows.len())];
        let rows = flatten_versions(shown);
        let table = self.build_version_table(&rows);
        self.write_table(table, shown.len(), all_rows.len(), "source loop")
    }

    /// Writes the hot source loops that ran in several versions, which the table of loops shows only separately.
    pub fn write_hot_split_loops(&mut self, limit: usize) -> io::Result<()> {
        let loops = self.analysis.get_loop_rows();
        let mut all_rows = self.analysis.get_versioned_loops(&loops);
        let totals = [self.analysis.summary.program_cycles.map(u64::from), self.analysis.count_executed_instructions()];
        all_rows.retain(|versioned_loop| {
            let mut shares =
                [Some(versioned_loop.sum_cycles().0), versioned_loop.sum_instructions()].into_iter().zip(totals);
            versioned_loop.is_split()
                && shares.any(|(version, total)| {
                    version
                        .zip(total)
                        .is_some_and(|(version, total)| version as f64 > MIN_OVERVIEW_SHARE * total as f64)
                })
        });
        all_rows.truncate(limit);
        if all_rows.is_empty() { Ok(()) } else { self.write_versioned_loops(&all_rows) }
    }

    pub(super) fn write_versioned_loops(&mut self, versioned_loops: &[VersionedLoop]) -> io::Result<()> {
        let rows = flatten_versions(versioned_loops);
        let table = self.build_version_table(&rows);
        self.write_table(table, versioned_loops.len(), versioned_loops.len(), "source loop")
    }

    fn build_version_table<'r>(&self, rows: &'r [Row<'r>]) -> Table<'r, Row<'r>> {
        let format_loop_value = |(_, version): &Row, get_value: fn(&LoopRow) -> Option<f64>| {
            format_optional_value(version.row.and_then(get_value), format_decimal)
        };
        let format_timed_value = |row: &Row, get_value| {
            mark_if_imprecise(
                row.1.self_time.is_some_and(|time| time.is_imprecise()),
                format_loop_value(row, get_value),
            )
        };
        let table = Table::new(rows)
            .with_text("SOURCE LOOPS", |(first_in_group, _)| {
                first_in_group.map_or_else(String::new, |versioned_loop| {
                    format!(
                        "{} {}",
                        locations::format_location(versioned_loop.location),
                        names::format_short_name(versioned_loop.location.function)
                    )
                })
            })
            .with_text("part", |(_, version)| describe_version(version))
            .with_text("loop", |(_, version)| version.row.map_or_else(String::new, |row| row.id.clone()));
        self.add_time_columns(table, |(_, version)| version.self_time, format_compact_number)
            .with_number("entries", |(_, version)| format_count(version.entries))
            .with_number("trips", |row| format_loop_value(row, |row| row.get_mean_trips()))
            .with_number("instr/it", |row| format_loop_value(row, |row| row.get_instructions_per_iteration()))
            .with_number("loads", |row| format_loop_value(row, |row| row.get_loads_per_iteration()))
            .with_drop_priority(3)
            .with_number("stores", |row| format_loop_value(row, |row| row.get_stores_per_iteration()))
            .with_drop_priority(3)
            .with_number("calls", |row| {
                format_loop_value(row, |row| row.get_calls_per_iteration().filter(|&calls| calls > 0.0))
            })
            .with_number("~IPC", |row| format_timed_value(row, |row| row.get_instructions_per_cycle()))
    }
}

/// Only the first version of each source loop shows its name.
type Row<'r> = (Option<&'r VersionedLoop<'r>>, &'r LoopVersion<'r>);

fn flatten_versions<'r>(versioned_loops: &'r [VersionedLoop<'r>]) -> Vec<Row<'r>> {
    let iter_rows = |versioned_loop: &'r VersionedLoop<'r>| {
        versioned_loop
            .versions
            .iter()
            .enumerate()
            .map(move |(i, version)| ((i == 0).then_some(versioned_loop), version))
    };
    versioned_loops.iter().flat_map(iter_rows).collect()
}

/// Such as `body, 256-bit` or `remainder, unrolled`.
pub fn describe_version(version: &LoopVersion) -> String {
    let role = version.role.as_str();
    match (version.row, version.vector_bits) {
        _ if version.role == Role::Setup => role.into(),
        (_, Some(bits)) => format!("{role}, {bits}-bit"),
        (Some(_), None) => format!("{role}, scalar"),
        (None, None) => format!("{role}, unrolled"),
    }
}
