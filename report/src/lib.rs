//! Views of a profile.
//!
//! - [`write_report`], [`write_annotation`] and [`write_diff`] select the output format.
//! - `text` writes tables, and `data` writes JSON and CSV.
//! - [`pipeline`] compares a loop with llvm-mca's model of the processor.
//! - [`write_page`] makes the HTML page, and [`export`] writes the formats of other viewers.
//! - [`save`] writes a profile file, which is a text report followed by the records.

mod annotation;
mod data;
pub mod export;
mod frames;
mod options;
mod page;
pub mod pipeline;
mod save;
mod text;

pub use options::{
    AnnotationFormat, AnnotationOptions, DiffFormat, Format, GroupBy, ReportOptions, RowLimit, SortKey, Terminal,
};
pub use page::{PageOptions, write_page};
pub use save::{replace_file, save_profile};

pub use text::diff::describe_threshold_failure;
pub use text::merge::{describe_build_difference, describe_contents};

use annotation::Annotation;
use instrcc_profile::Profile;
use instrcc_profile::diff::{Diff, LoopChange};
use instrcc_profile::query::{Analysis, TargetError};
use std::io::{self, Write};

/// Writes the output of `instrcc report`.
pub fn write_report(profile: &Profile, options: ReportOptions, output: &mut dyn Write) -> io::Result<()> {
    let analysis = Analysis::new(profile);
    match options.format {
        Format::Text => text::write_report(&analysis, options, output),
        Format::Json => data::json::write_report(&analysis, options, output),
        Format::Csv => data::csv::write_report(&analysis, options, output),
    }
}

/// Writes the annotated code of a target. An invalid target is reported before anything is written.
pub fn write_annotation(
    profile: &Profile,
    options: &AnnotationOptions,
    output: &mut dyn Write,
) -> Result<io::Result<()>, TargetError> {
    let analysis = Analysis::new(profile);
    let loops = analysis.get_loop_rows();
    let annotation = Annotation::new(&analysis, &loops, options)?;
    Ok(match options.format {
        AnnotationFormat::Text => text::annotation::write_annotation(&annotation, options, output),
        AnnotationFormat::Json => data::annotation::write_annotation(&annotation, output),
    })
}

/// `None` for JSON.
fn get_diff_style(format: DiffFormat, terminal: Option<Terminal>) -> Option<text::Style> {
    match format {
        DiffFormat::Text => Some(text::Style::from_terminal(terminal)),
        DiffFormat::Markdown => Some(text::Style::Markdown),
        DiffFormat::Json => None,
    }
}

/// Writes the output of `instrcc diff`.
pub fn write_diff(
    diff: &Diff,
    format: DiffFormat,
    limit: RowLimit,
    terminal: Option<Terminal>,
    output: &mut dyn Write,
) -> io::Result<()> {
    match get_diff_style(format, terminal) {
        Some(style) => text::diff::write_diff(diff, style, limit, output),
        None => data::diff::write_diff(diff, output),
    }
}

/// Writes the code of one of the loops of `diff`, which must be that of `profiles`.
pub fn write_bodies(
    diff: &Diff,
    row: &LoopChange,
    profiles: [&Profile; 2],
    format: DiffFormat,
    terminal: Option<Terminal>,
    output: &mut dyn Write,
) -> io::Result<()> {
    let bodies = diff.align_bodies(row, profiles);
    match get_diff_style(format, terminal) {
        Some(style) => text::diff::bodies::write_bodies(diff, row, &bodies, style, output),
        None => data::diff::write_bodies(diff, row, &bodies, output),
    }
}
