//! The options of reports, diffs and annotations.

use crate::pipeline::Mca;
use clap::ValueEnum;

/// What each row of a report represents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum GroupBy {
    Loop,
    /// A source loop, with the vector body, epilogue and remainder that it became
    Family,
    Label,
    Line,
    Function,
    /// Functions that are not instrumented
    Library,
    Instruction,
}

/// The output format of a report.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Csv,
}

/// The output format of a diff.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum DiffFormat {
    #[default]
    Text,
    Json,
    Markdown,
}

/// The time that a text table is sorted by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum SortKey {
    /// Its own, and for a line that of the libraries that it uses
    #[default]
    #[value(name = "self")]
    SelfTime,
    /// With all that it contains and calls
    Total,
}

/// How many rows a text table shows. JSON and CSV always have all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RowLimit {
    /// The default of each table.
    #[default]
    Default,
    Top(usize),
    All,
}

impl RowLimit {
    pub(crate) fn resolve_count(self, default_count: usize) -> usize {
        match self {
            Self::Default => default_count,
            Self::Top(rows) => rows,
            Self::All => usize::MAX,
        }
    }
}

/// The default is the overview: the hottest loops, functions and lines as text.
#[derive(Clone, Copy, Debug, Default)]
pub struct ReportOptions<'a> {
    /// The profile's path for suggested commands. `None` if they need no path.
    pub profile_path: Option<&'a str>,
    pub group_by: Option<GroupBy>,
    pub format: Format,
    /// Show the distribution of each loop's iterations across threads.
    pub show_threads: bool,
    /// Show only each loop's imbalance across MPI ranks, which the overview has too.
    pub show_ranks: bool,
    /// Show the call graph and the hottest stacks.
    pub show_callers: bool,
    /// Show how trips and time vary among each loop's entries.
    pub show_trips: bool,
    pub sort: SortKey,
    pub limit: RowLimit,
    /// `None` if the output is not a terminal.
    pub terminal: Option<Terminal>,
}

/// The output format of an annotation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum AnnotationFormat {
    #[default]
    Text,
    Json,
}

/// The options of `instrcc annotate`.
#[derive(Clone, Debug, Default)]
pub struct AnnotationOptions<'a> {
    /// `None` selects the hottest loop.
    pub target: Option<&'a str>,
    pub format: AnnotationFormat,
    /// Show cold code too. JSON always has it.
    pub show_all: bool,
    pub mca: Mca,
    /// `None` if the output is not a terminal.
    pub terminal: Option<Terminal>,
    /// The profile's path for suggested commands. `None` if they need no path.
    pub profile_path: Option<&'a str>,
}

/// The properties of the terminal that shows a text report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Terminal {
    /// In characters.
    pub width: usize,
    pub has_color: bool,
}
