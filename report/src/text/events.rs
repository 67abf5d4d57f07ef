//! Where events happened, and where the program waited.

use super::locations;
use super::loops::{collect_names, describe_loop_row};
use super::names::FunctionNames;
use super::numbers::{
    format_count, format_decimal, format_duration, format_optional_value, format_plural, format_thousands,
};
use super::table::Table;
use super::writer::{ReportWriter, format_source_line};
use crate::options::GroupBy;
use instrcc_profile::model::stacks::WAIT;
use instrcc_profile::query::{NodeSamples, RowEvents};
use instrcc_profile::source::SourceCache;
use std::cell::RefCell;
use std::cmp::Reverse;
use std::io;

impl ReportWriter<'_> {
    /// For each event, its rows of one kind, or else its loops and lines.
    pub fn write_events(&mut self, group_by: Option<GroupBy>, limit: usize) -> io::Result<()> {
        let analysis = self.analysis;
        let events = &analysis.get_call_tree().events;
        if events.is_empty() || matches!(group_by, Some(GroupBy::Label | GroupBy::Instruction)) {
            return Ok(());
        }
        let (loops, lines) = (analysis.get_loop_rows(), analysis.get_line_rows());
        let (functions, libraries) = (analysis.get_function_rows(), analysis.get_library_rows());
        for (index, weights) in events.iter().enumerate() {
            let event = EventView { index, weights, limit };
            self.write_event_summary(&event)?;
            if matches!(group_by, None | Some(GroupBy::Loop)) {
                let shown = event.select_top_rows(&loops, |row| &row.events);
                let names = collect_names(&shown.iter().map(|&(row, _)| row).collect::<Vec<_>>());
                let table = event
                    .build_table(&shown)
                    .with_number("iterations", |(row, _)| format_count(row.iterations))
                    .with_number("~total/it", |(row, estimate)| {
                        format_optional_value(row.iterations.filter(|&n| n > 0), |n| {
                            event.format_rate(estimate.inclusive.value, n)
                        })
                    })
                    .with_text("LOOPS", |(row, _)| format!("{} {}", row.id, describe_loop_row(row, &names)));
                table.write_after_blank_line(self.style, self.output)?;
            }
            if matches!(group_by, None | Some(GroupBy::Line)) {
                let (shown, sources) = (
                    event.select_top_rows(&lines, |row| &row.events),
                    RefCell::new(SourceCache::from_profile(self.analysis.profile)),
                );
                let table = event
                    .build_table(&shown)
                    .with_number("count", |(row, _)| format_count(row.count))
                    .with_text("LINES", |(row, _)| locations::format_location(row.location))
                    .with_text("source", |(row, _)| format_source_line(row, &mut sources.borrow_mut()));
                table.write_after_blank_line(self.style, self.output)?;
            }
            if group_by == Some(GroupBy::Function) {
                let shown = event.select_top_rows(&functions, |row| &row.events);
                let names = FunctionNames::new(shown.iter().map(|(row, _)| row.analyzed.get_symbol()));
                let table = event.build_table(&shown).with_number("calls", |(row, _)| format_count(row.calls));
                table
                    .with_text("FUNCTIONS", |(row, _)| names.qualify_function(row.analyzed))
                    .write_after_blank_line(self.style, self.output)?;
            }
            if group_by == Some(GroupBy::Library) || (group_by.is_none() && weights.name == WAIT) {
                let shown = event.select_top_rows(&libraries, |row| &row.events);
                let names = FunctionNames::new(shown.iter().map(|(row, _)| row.symbol));
                let table =
                    event.build_table(&shown).with_text("LIBRARY FUNCTIONS", |(row, _)| names.get_name(row.symbol));
                table.write_after_blank_line(self.style, self.output)?;
            }
        }
        Ok(())
    }

    fn write_event_summary(&mut self, event: &EventView) -> io::Result<()> {
        let NodeSamples { name, sum, .. } = event.weights;
        let (total, samples) = (event.format_amount(sum.weight), format_plural(sum.count, "sample"));
        writeln!(self.output)?;
        self.write_note(&match name.as_str() {
            WAIT => format!("WAITING: threads slept for ~{total} in all, from {samples}"),
            _ => format!("{name}: ~{total} in user code, from {samples}"),
        })
    }
}

struct EventView<'a> {
    index: usize,
    weights: &'a NodeSamples,
    limit: usize,
}

impl EventView<'_> {
    fn format_amount(&self, value: u64) -> String {
        if self.weights.name == WAIT && value > 0 { format_duration(value) } else { format_thousands(value) }
    }

    fn format_rate(&self, value: u64, iterations: u64) -> String {
        match self.weights.name.as_str() {
            WAIT => format_duration(value / iterations.max(1)),
            _ if value.saturating_mul(100) < iterations => {
                format!("1 in {}", format_thousands(iterations / value.max(1)))
            }
            _ => format_decimal(value as f64 / iterations.max(1) as f64),
        }
    }

    fn select_top_rows<'r, R>(&self, rows: &'r [R], get_events: fn(&R) -> &[RowEvents]) -> Vec<(&'r R, RowEvents)> {
        let estimates = rows.iter().map(|row| (row, get_events(row)[self.index]));
        let mut rows: Vec<_> = estimates.filter(|(_, estimate)| estimate.inclusive.value > 0).collect();
        rows.sort_by_key(|(_, estimate)| Reverse((estimate.exclusive.value, estimate.inclusive.value)));
        rows.truncate(self.limit);
        rows
    }

    fn build_table<'r, R>(&self, rows: &'r [(R, RowEvents)]) -> Table<'r, (R, RowEvents)> {
        Table::new(rows)
            .with_number("~+libs", |(_, estimate)| self.format_amount(estimate.exclusive.value))
            .with_number("±", |(_, estimate)| self.format_amount(estimate.exclusive.error))
            .with_number("~total", |(_, estimate)| self.format_amount(estimate.inclusive.value))
    }
}
