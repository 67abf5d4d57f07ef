//! One column of a table.

use super::numbers::UNMEASURED;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ColumnKind {
    Text,
    Number,
    /// Only a terminal shows it.
    Bar,
}

pub(super) struct Column {
    pub kind: ColumnKind,
    /// The heading, and then a cell for each row.
    pub cells: Vec<String>,
    /// A narrow terminal drops the columns with the highest priority first. Priority 0 marks a required column.
    pub drop_priority: u8,
    /// The heading to use if the previous column was dropped.
    pub standalone_heading: Option<&'static str>,
}

impl Column {
    pub fn has_content(&self) -> bool {
        self.cells[1..].iter().any(|cell| !cell.is_empty() && cell != UNMEASURED)
    }
}
