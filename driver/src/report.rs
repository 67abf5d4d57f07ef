//! `instrcc report`.

use crate::output::{LATEST_PROFILE, format_profile_argument, print_output, write_buffered_output};
use crate::terminal::detect_screen;
use anyhow::bail;
use clap::Args;
use instrcc_profile::Profile;
use instrcc_report::{Format, GroupBy, ReportOptions, RowLimit, SortKey};
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(Args, Debug)]
pub struct ReportArgs {
    /// The profile to read
    #[arg(default_value = LATEST_PROFILE)]
    profile: PathBuf,
    /// Show one table with this kind of row, instead of the overview
    #[arg(long, value_enum)]
    by: Option<GroupBy>,
    /// JSON has all kinds of row at once; CSV has one, loops unless --by names another
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Show how each loop's iterations are spread over threads
    #[arg(long)]
    threads: bool,
    /// Show each loop's imbalance across the MPI ranks of a merged profile
    #[arg(long)]
    ranks: bool,
    /// Show the call graph, with exact counts for direct calls, and the hottest whole stacks
    #[arg(long)]
    callers: bool,
    /// Show histograms of each hot loop's trips and cycles per entry
    #[arg(long)]
    trips: bool,
    /// Which time puts a row first in a text table
    #[arg(long, value_enum, default_value_t)]
    sort: SortKey,
    #[command(flatten)]
    rows: RowArgs,
}

#[derive(Args, Debug)]
pub struct RowArgs {
    /// Show the first N rows of each text table
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// Show every row
    #[arg(long, conflicts_with = "top")]
    all: bool,
}

impl RowArgs {
    pub fn get_limit(&self) -> RowLimit {
        match self.top {
            Some(rows) => RowLimit::Top(rows),
            None if self.all => RowLimit::All,
            None => RowLimit::Default,
        }
    }
}

impl ReportArgs {
    pub fn run_report(self) -> anyhow::Result<ExitCode> {
        let profile = Profile::read(&self.profile)?;
        if self.ranks && profile.get_mpi_job().is_none_or(|job| job.rank_count < 2) {
            bail!("--ranks needs a profile of several MPI ranks; `instrcc merge prof.out.rank*` makes one");
        }
        let path = format_profile_argument(&self.profile);
        let view = ReportOptions {
            profile_path: path.as_deref(),
            group_by: self.by,
            format: self.format,
            show_threads: self.threads,
            show_callers: self.callers,
            show_trips: self.trips,
            sort: self.sort,
            show_ranks: self.ranks,
            limit: self.rows.get_limit(),
            terminal: detect_screen(io::stdout()),
        };
        print_output(|writer| instrcc_report::write_report(&profile, view, writer))
    }
}

/// Writes what a bare `instrcc report` shows, to standard error.
pub fn print_summary(profile: &Profile, path: &Path) -> io::Result<()> {
    let path = format_profile_argument(path);
    let view = ReportOptions {
        profile_path: path.as_deref(),
        terminal: detect_screen(io::stderr()),
        ..ReportOptions::default()
    };
    write_buffered_output(&mut io::stderr().lock(), |writer| instrcc_report::write_report(profile, view, writer))
}
