//! `instrcc view`: writes a profile as one HTML page, and opens it.

use crate::annotate::McaArgs;
use crate::output::{LATEST_PROFILE, format_profile_argument, print_output, write_view};
use anyhow::Result;
use instrcc_profile::Profile;
use instrcc_profile::names::escape_unprintable;
use instrcc_report::PageOptions;
use std::io::{self, IsTerminal};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

const OPENER: &str = "xdg-open";

#[derive(clap::Args, Debug)]
#[command(after_help = "Examples:\n  instrcc view\n  instrcc view --against prof.out.old -o change.html")]
pub struct ViewArgs {
    /// The profile to read
    #[arg(default_value = LATEST_PROFILE)]
    profile: PathBuf,
    /// Also show what changed since this earlier profile
    #[arg(long, value_name = "BEFORE")]
    against: Option<PathBuf>,
    /// Where the page goes, or - for standard output
    #[arg(short, long, value_name = "FILE", default_value = "prof.html")]
    output: PathBuf,
    /// Do not open the page in a browser
    #[arg(long)]
    no_open: bool,
    #[command(flatten)]
    mca: McaArgs,
}

impl ViewArgs {
    pub fn run_view(self) -> Result<ExitCode> {
        let profile = Profile::read(&self.profile)?;
        let against = self.against.map(Profile::read).transpose()?;
        let argument = format_profile_argument(&self.profile);
        let view = PageOptions { baseline: against.as_ref(), mca: self.mca.into(), profile_path: argument.as_deref() };
        let page = self.output;
        if page == Path::new("-") {
            return print_output(|writer| instrcc_report::write_page(&profile, &view, writer));
        }
        write_view(&page, |writer| instrcc_report::write_page(&profile, &view, writer))?;
        crate::process::print_error(format_args!("instrcc: wrote {}", escape_unprintable(&page.to_string_lossy())));
        let has_desktop = ["DISPLAY", "WAYLAND_DISPLAY"].iter().flat_map(std::env::var_os).any(|name| !name.is_empty());
        // A script has no terminal, and opens no browser.
        if !self.no_open && has_desktop && io::stderr().is_terminal() && page.is_file() {
            open_in_browser(&page).unwrap_or_else(|error| {
                crate::process::print_error(format_args!("instrcc: cannot run {OPENER} to open it: {error}"))
            });
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// The browser outlives this command, and any Ctrl-C in its terminal.
fn open_in_browser(page: &Path) -> io::Result<()> {
    let mut opener = Command::new(OPENER);
    opener.arg(std::path::absolute(page)?).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    opener.process_group(0).spawn().map(drop)
}
