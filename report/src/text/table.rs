//! Aligned tables. Control characters in every cell are escaped here.

use super::column::{Column, ColumnKind};
use super::terminal::draw_bar;
use crate::options::Terminal;
use instrcc_profile::names::escape_unprintable;
use std::io::{self, Write};

/// A longer cell shifts the rest of its own row instead of widening the column.
const MAX_COLUMN_WIDTH: usize = 48;

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Plain,
    /// Plain text that fits the width, with bars.
    Terminal(Terminal),
    Markdown,
}

impl Style {
    pub fn from_terminal(terminal: Option<Terminal>) -> Self {
        terminal.map_or(Self::Plain, Self::Terminal)
    }

    /// Writes `with_text` after `prefix`. On a terminal, wrapped lines are aligned with the start of `with_text`.
    pub fn write_line(self, prefix: &str, text: &str, output: &mut dyn Write) -> io::Result<()> {
        let text = self.escape_text(text);
        match self {
            Self::Terminal(terminal) => writeln!(output, "{}", terminal.wrap_text(prefix, &text)),
            Self::Plain | Self::Markdown => writeln!(output, "{prefix}{text}"),
        }
    }

    /// Escapes control characters in `with_text` and, in Markdown, markup.
    pub fn escape_text(self, text: &str) -> String {
        let mut escaped = String::new();
        for c in escape_unprintable(text).chars() {
            match c {
                // The zero-width space keeps a name from notifying someone on a pull request.
                '@' if self == Self::Markdown => escaped.push_str("@&#8203;"),
                '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '|' | '&' | '~' | '#' | '$' if self == Self::Markdown => {
                    escaped.extend(['\\', c]);
                }
                _ => escaped.push(c),
            }
        }
        escaped
    }
}

/// A table is built column by column. A column without content in any row is omitted.
pub struct Table<'r, R> {
    rows: &'r [R],
    columns: Vec<Column>,
}

impl<'r, R> Table<'r, R> {
    pub fn new(rows: &'r [R]) -> Self {
        Self { rows, columns: Vec::new() }
    }

    pub fn with_text(self, heading: &str, format_cell: impl Fn(&'r R) -> String) -> Self {
        self.with_column(heading, ColumnKind::Text, format_cell)
    }

    pub fn with_number(self, heading: &str, format_cell: impl Fn(&'r R) -> String) -> Self {
        self.with_column(heading, ColumnKind::Number, format_cell)
    }

    /// Adds a column of bars, scaled to the largest value.
    pub fn with_bar(self, get_value: impl Fn(&'r R) -> Option<u64>) -> Self {
        let max = self.rows.iter().filter_map(&get_value).max().unwrap_or(0);
        self.with_column("", ColumnKind::Bar, |row| draw_bar(get_value(row).unwrap_or(0), max))
    }

    /// Makes the last column optional. A narrow terminal drops a higher `priority` first.
    pub fn with_drop_priority(mut self, priority: u8) -> Self {
        self.columns.last_mut().into_iter().for_each(|column| column.drop_priority = priority);
        self
    }

    /// Sets the heading that the last column gets if the previous column is dropped.
    pub fn with_standalone_heading(mut self, heading: &'static str) -> Self {
        self.columns.last_mut().into_iter().for_each(|column| column.standalone_heading = Some(heading));
        self
    }

    fn with_column(mut self, heading: &str, kind: ColumnKind, format_cell: impl Fn(&'r R) -> String) -> Self {
        let cells = [heading.into()].into_iter().chain(self.rows.iter().map(format_cell)).collect();
        self.columns.push(Column { kind, cells, drop_priority: 0, standalone_heading: None });
        self
    }

    fn is_empty(&self) -> bool {
        self.iter_visible_columns().next().is_none()
    }

    fn iter_visible_columns(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().filter(|column| column.kind != ColumnKind::Bar && column.has_content())
    }

    pub fn write_table(&self, style: Style, output: &mut dyn Write) -> io::Result<()> {
        match style {
            _ if self.is_empty() => Ok(()),
            Style::Plain => self.write_plain_table(output),
            Style::Terminal(terminal) => {
                terminal.write_table(self.columns.iter().filter(|column| column.has_content()), output)
            }
            Style::Markdown => self.write_markdown(output),
        }
    }

    /// Writes an empty line and the table, unless the table is empty.
    pub fn write_after_blank_line(&self, style: Style, output: &mut dyn Write) -> io::Result<()> {
        if !self.is_empty() {
            writeln!(output)?;
        }
        self.write_table(style, output)
    }

    fn write_plain_table(&self, output: &mut dyn Write) -> io::Result<()> {
        let measure_column = |column: &Column| {
            let widths = column.cells.iter().map(|format_cell| escape_unprintable(format_cell).chars().count());
            widths.max().unwrap_or(0).min(MAX_COLUMN_WIDTH)
        };
        let columns: Vec<_> = self.iter_visible_columns().map(|column| (column, measure_column(column))).collect();
        for row in 0..=self.rows.len() {
            let cells = columns.iter().map(|&(column, width)| {
                let format_cell = escape_unprintable(&column.cells[row]);
                match column.kind == ColumnKind::Number {
                    true => format!("{format_cell:>width$}  "),
                    false => format!("{format_cell:width$}  "),
                }
            });
            writeln!(output, "{}", cells.collect::<String>().trim_end())?;
        }
        Ok(())
    }

    fn write_markdown(&self, output: &mut dyn Write) -> io::Result<()> {
        for row in 0..=self.rows.len() {
            for column in self.iter_visible_columns() {
                write!(output, "| {} ", Style::Markdown.escape_text(&column.cells[row]))?;
            }
            writeln!(output, "|")?;
            if row == 0 {
                for column in self.iter_visible_columns() {
                    write!(output, "|{}", if column.kind == ColumnKind::Number { "--:" } else { "---" })?;
                }
                writeln!(output, "|")?;
            }
        }
        Ok(())
    }
}

/// At most `limit` leading `rows`.
pub(super) fn take_first_rows<T>(rows: &[T], limit: usize) -> &[T] {
    &rows[..limit.min(rows.len())]
}

#[cfg(test)]
mod tests {
    use super::*;
    use console::measure_text_width;
    use proptest::prelude::*;

    fn render_table(rows: &[(String, u64)], width: usize) -> String {
        let table = Table::new(rows)
            .with_text("name", |row| row.0.clone())
            .with_number("count", |row| row.1.to_string())
            .with_bar(|row| Some(row.1))
            .with_number("again", |row| row.1.to_string())
            .with_drop_priority(1)
            .with_text("where", |row| row.0.repeat(2));
        let mut text = Vec::new();
        table.write_table(Style::Terminal(Terminal { width, has_color: false }), &mut text).unwrap();
        String::from_utf8(text).unwrap()
    }

    #[test]
    fn drops_optional_column_and_names_it() {
        let rows = [("ab".into(), 12), ("漢字".into(), 3)];
        assert_eq!(
            render_table(&rows, 80),
            "name  count          again  where\nab       12  ██████     12  abab\n漢字      3  █▌          3  漢字漢字\n"
        );
        assert!(render_table(&rows, 30).starts_with("name  count          where\n"));
        assert!(render_table(&rows, 30).contains("no room for again;"));
    }

    #[test]
    fn indents_wrapped_lines() {
        let wrapped = Terminal { width: 25, has_color: false }.wrap_text("build   ", "gcc -O2 -fno-unroll-loops 漢字");
        assert_eq!(wrapped, "build   gcc -O2\n        -fno-unroll-loops\n        漢字");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn fits_rows_without_truncating_numbers(rows in prop::collection::vec(("[a-z漢é\x1b ]{1,70}", any::<u64>()), 1..4), width in 1..200usize) {
            let text = render_table(&rows, width);
            for (line, row) in text.lines().skip(1).zip(&rows) {
                prop_assert!(measure_text_width(line) <= width && !line.contains('\x1b'), "{}", text);
                prop_assert!(width < 80 || line.contains(&row.1.to_string()), "{}", text);
            }
        }
    }
}
