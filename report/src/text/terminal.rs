//! Fits text and tables to the width of a terminal, with bars and optional color.

use super::column::{Column, ColumnKind};
use crate::options::Terminal;
use anstyle::{AnsiColor, Style};
use console::{Alignment, measure_text_width, pad_str};
use instrcc_profile::names::escape_unprintable;
use std::io::{self, Write};

const GAP: usize = 2;
const BAR_WIDTH: usize = 6;
/// Text is truncated to the first width before an optional column is dropped, and to the second before any other is.
const TEXT_WIDTHS: [usize; 2] = [30, 20];
/// Only the last column may be wider.
const MAX_COLUMN_WIDTH: usize = 48;
const HEADING: Style = Style::new().bold();
const BAR: Style = AnsiColor::Yellow.on_default();
const NOTE: Style = Style::new().dimmed();

/// A bar for `value` on the scale of `max`, with a resolution of one eighth of a character.
pub(super) fn draw_bar(value: u64, max: u64) -> String {
    let eighths = (8.0 * BAR_WIDTH as f64 * value as f64 / max.max(1) as f64).round() as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}

struct FittedColumn<'a> {
    column: &'a Column,
    heading: &'a str,
    width: usize,
}

impl FittedColumn<'_> {
    /// A number is never truncated.
    fn get_min_width(&self, text: usize) -> usize {
        if self.column.kind == ColumnKind::Text { self.width.min(text) } else { self.width }
    }
}

fn compute_table_width(columns: &[FittedColumn], text: usize) -> usize {
    columns.iter().map(|fitted| fitted.get_min_width(text) + GAP).sum::<usize>().saturating_sub(GAP)
}

impl Terminal {
    pub(super) fn write_table<'a>(
        self,
        columns: impl Iterator<Item = &'a Column>,
        output: &mut dyn Write,
    ) -> io::Result<()> {
        let measure_column =
            |column: &Column| column.cells.iter().map(|cell| measure_text_width(&escape_unprintable(cell))).max();
        let mut columns: Vec<_> = columns
            .map(|column| FittedColumn {
                column,
                heading: &column.cells[0],
                width: measure_column(column).unwrap_or(0),
            })
            .collect();
        let dropped = self.fit_columns(&mut columns);
        for row in 0..columns[0].column.cells.len() {
            let cells = columns.iter().map(|fitted| self.format_cell(fitted, row));
            writeln!(output, "{}", Vec::from_iter(cells).join(&" ".repeat(GAP)).trim_end())?;
        }
        if dropped.is_empty() {
            return Ok(());
        }
        let note = format!("(no room for {}; `| less -S` shows all)", dropped.join(", "));
        writeln!(output, "{}", self.apply_style(NOTE, &self.wrap_text("", &note)))
    }

    pub(super) fn wrap_text(self, prefix: &str, text: &str) -> String {
        let indent = " ".repeat(measure_text_width(prefix));
        // A flag must not be split at its hyphens.
        let options = textwrap::Options::new(self.width).word_splitter(textwrap::WordSplitter::NoHyphenation);
        textwrap::fill(text, options.initial_indent(prefix).subsequent_indent(&indent))
    }

    /// Returns the headings of the dropped columns.
    fn fit_columns(self, columns: &mut Vec<FittedColumn>) -> Vec<String> {
        let [preferred_width, min_width] = TEXT_WIDTHS;
        let mut dropped = Vec::new();
        while columns.len() > 1 && compute_table_width(columns, preferred_width) > self.width {
            let is_needed = |fitted: &FittedColumn| {
                fitted.column.drop_priority == 0 && compute_table_width(columns, min_width) <= self.width
            };
            let candidates = columns.iter().enumerate().filter(|(_, fitted)| !is_needed(fitted));
            let get_drop_order = |fitted: &FittedColumn| {
                (
                    fitted.column.drop_priority,
                    fitted.column.kind == ColumnKind::Bar,
                    fitted.column.kind == ColumnKind::Number,
                )
            };
            let Some((index, _)) = candidates.max_by_key(|(_, fitted)| get_drop_order(fitted)) else { break };
            let heading = columns.remove(index).heading;
            if let Some((standalone_heading, next)) =
                columns.get_mut(index).and_then(|next| Some((next.column.standalone_heading?, next)))
            {
                (next.heading, next.width) =
                    (standalone_heading, next.width.max(measure_text_width(standalone_heading)));
            }
            dropped.extend((!heading.is_empty()).then(|| escape_unprintable(heading).into_owned()));
        }
        let text = (1..=self.width).rev().find(|&text| compute_table_width(columns, text) <= self.width).unwrap_or(1);
        if let Some((last, others)) = columns.split_last_mut() {
            others.iter_mut().for_each(|fitted| fitted.width = fitted.get_min_width(text.min(MAX_COLUMN_WIDTH)));
            last.width = last
                .get_min_width(self.width.saturating_sub(others.iter().map(|fitted| fitted.width + GAP).sum()).max(1));
        }
        dropped
    }

    fn format_cell(self, &FittedColumn { column, heading, width }: &FittedColumn, row: usize) -> String {
        let text = escape_unprintable(if row == 0 { heading } else { &column.cells[row] });
        let text = if measure_text_width(&text) > width {
            console::truncate_str(&text, width, "…")
        } else {
            text.as_ref().into()
        };
        let style = match column.kind {
            _ if row == 0 => HEADING,
            ColumnKind::Bar => BAR,
            ColumnKind::Text | ColumnKind::Number => Style::new(),
        };
        let alignment = if column.kind == ColumnKind::Number { Alignment::Right } else { Alignment::Left };
        let padded = pad_str(&text, width, alignment, None);
        padded.replacen(&*text, &self.apply_style(style, &text), 1)
    }

    fn apply_style(self, style: Style, text: &str) -> String {
        if self.has_color && !text.is_empty() { format!("{style}{text}{style:#}") } else { text.into() }
    }
}
