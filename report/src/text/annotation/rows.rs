//! The table that interleaves source lines and instructions.

use super::super::locations::truncate_text;
use super::super::numbers::{format_count, format_decimal, format_optional_value, format_probability};
use super::super::table::Table;
use super::AnnotationWriter;
use instrcc_profile::model::Count;
use instrcc_profile::query::{ListedInstruction, LoopRow, Time};
use std::io;

const MAX_SOURCE_LENGTH: usize = 100;
const MAX_INSTRUCTION_LENGTH: usize = 72;

#[derive(Default)]
pub struct Row {
    pub count: Option<Count>,
    pub time: Option<Time>,
    pub inclusive_time: Option<Time>,
    pub taken: Option<f64>,
    pub memory: &'static str,
    pub line: String,
    pub code: String,
}

impl Row {
    pub fn from_text(code: String) -> Self {
        Self { code, ..Self::default() }
    }

    pub fn from_source_line(line: String, text: &str) -> Self {
        Self { line, ..Self::from_text(truncate_text(text.replace('\t', "    "), MAX_SOURCE_LENGTH)) }
    }

    pub fn from_instruction(instruction: &ListedInstruction, indentation: usize, notes: &[String]) -> Self {
        let text = truncate_text(instruction.text.into(), MAX_INSTRUCTION_LENGTH);
        let notes = if notes.is_empty() { String::new() } else { format!("  # {}", notes.join("; ")) };
        Self {
            count: Some(instruction.count),
            time: instruction.self_time,
            inclusive_time: instruction.inclusive_time,
            taken: instruction.taken,
            memory: ["", "load", "store", "both"][usize::from(instruction.loads) + 2 * usize::from(instruction.stores)],
            ..Self::from_text(format!("{:indentation$}{text:34}{notes}", ""))
        }
    }
}

impl AnnotationWriter<'_> {
    /// Times are also given per iteration of `loop_row`.
    pub(super) fn write_rows(&mut self, rows: &[Row], loop_row: Option<&LoopRow>) -> io::Result<()> {
        let filter_nonzero = |time: Option<Time>| time.filter(|time| time.cycles.0 > 0);
        let format_share =
            |time| filter_nonzero(time).map_or_else(String::new, |time| self.writer.format_share(Some(time)));
        let table = Table::new(rows)
            .with_number("count", |row| row.count.map_or_else(String::new, format_count))
            .with_number("~self%", |row| format_share(row.time))
            .with_bar(|row| row.time.map(|time| time.cycles.0))
            .with_number("~total%", |row| format_share(row.inclusive_time))
            .with_drop_priority(1)
            .with_number("~cyc/it", |row| match filter_nonzero(row.time).zip(loop_row) {
                Some((time, loop_row)) => {
                    format_optional_value(loop_row.divide_by_iterations(Some(time.cycles.0)), format_decimal)
                }
                None => String::new(),
            })
            .with_drop_priority(2)
            .with_number("taken", |row| row.taken.map_or_else(String::new, format_probability))
            .with_text("memory", |row| row.memory.into())
            .with_drop_priority(3)
            .with_number("line", |row| row.line.clone())
            .with_text("code", |row| row.code.clone());
        writeln!(self.writer.output)?;
        table.write_table(self.writer.style, self.writer.output)
    }
}
