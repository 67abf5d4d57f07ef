//! Human-readable reports.

pub mod annotation;
mod callers;
mod column;
pub mod diff;
mod events;
pub mod header;
mod histograms;
pub mod locations;
pub mod loop_versions;
pub mod loops;
pub mod merge;
pub mod names;
pub(crate) mod numbers;
mod ranks;
mod table;
mod terminal;
pub mod writer;

pub use table::Style;

use crate::options::{GroupBy, ReportOptions, SortKey};
use instrcc_profile::query::Analysis;
use std::io::{self, Write};
use writer::ReportWriter;

/// The row count of a table that is the only one in its report.
const DEFAULT_ROW_COUNT: usize = 40;

pub fn write_report(analysis: &Analysis, options: ReportOptions, output: &mut dyn Write) -> io::Result<()> {
    let style = Style::from_terminal(options.terminal);
    header::write_header(analysis, style, output)?;
    let mut writer = ReportWriter { analysis, output, sort: options.sort, style };
    let rows = options.limit.resolve_count(DEFAULT_ROW_COUNT);
    let has_special_view = options.show_threads || options.show_ranks || options.show_callers || options.show_trips;
    match options.group_by {
        Some(GroupBy::Loop) => writer.write_loops(rows)?,
        Some(GroupBy::Family) => writer.write_source_loops(rows)?,
        Some(GroupBy::Label) => writer.write_labels(rows)?,
        Some(GroupBy::Line) => writer.write_lines(rows)?,
        Some(GroupBy::Function) => {
            writer.write_functions(rows)?;
            writer.write_library_functions(options.limit.resolve_count(10), true)?;
        }
        Some(GroupBy::Library) => writer.write_library_functions(rows, false)?,
        Some(GroupBy::Instruction) => writer.write_instructions(rows)?,
        None if has_special_view => {}
        None => {
            writer.write_loops(options.limit.resolve_count(10))?;
            writer.write_ranks(options.limit.resolve_count(10))?;
            writer.write_hot_split_loops(options.limit.resolve_count(3))?;
            writer.write_functions(options.limit.resolve_count(5))?;
            writer.write_library_functions(options.limit.resolve_count(5), true)?;
            writer.write_lines(options.limit.resolve_count(8))?;
        }
    }
    if options.group_by.is_some() || !has_special_view {
        writer.write_events(
            options.group_by,
            options.limit.resolve_count(if options.group_by.is_some() { DEFAULT_ROW_COUNT } else { 5 }),
        )?;
    }
    if options.show_callers {
        writer.write_call_graph(options.limit.resolve_count(12))?;
        writer.write_stacks(options.limit.resolve_count(10))?;
    }
    if options.show_trips {
        writer.write_histograms(options.limit.resolve_count(5))?;
    }
    if options.show_ranks {
        writer.write_ranks(rows)?;
    }
    if options.show_threads {
        writer.write_threads(options.limit.resolve_count(10))?;
    }
    writer.write_uninstrumented_table(options.limit.resolve_count(5))?;
    match options.group_by {
        None | Some(GroupBy::Loop | GroupBy::Family) => {
            writer.write_next_step(&analysis.get_loop_rows(), options.profile_path)
        }
        Some(_) => Ok(()),
    }
}

/// The report at the top of a profile file.
pub fn write_file_report(analysis: &Analysis, output: &mut dyn Write) -> io::Result<()> {
    header::write_header(analysis, Style::Plain, output)?;
    let mut writer = ReportWriter { analysis, output, sort: SortKey::SelfTime, style: Style::Plain };
    writer.write_loops(20)?;
    writer.write_ranks(20)?;
    writer.write_uninstrumented_table(usize::MAX)?;
    writer.write_labels(usize::MAX)
}
