//! `instrcc diff`: compares two profiles, and fails if a limit is exceeded.

use crate::output::{LATEST_PROFILE, get_old_path, print_output};
use crate::report::RowArgs;
use anyhow::{Context, Result, bail};
use instrcc_profile::Profile;
use instrcc_profile::diff::{Diff, RegressionThreshold};
use instrcc_profile::names::escape_unprintable;
use instrcc_report::DiffFormat;
use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::process::ExitCode;

const THRESHOLD_EXCEEDED: u8 = 1;

#[derive(clap::Args, Debug)]
pub struct DiffArgs {
    /// The earlier profile [default: prof.out.old]
    before: Option<PathBuf>,
    /// The later profile
    #[arg(default_value = LATEST_PROFILE)]
    after: PathBuf,
    /// Markdown suits a pull request, and JSON a script
    #[arg(long, value_enum, default_value_t)]
    format: DiffFormat,
    /// Exit with 1 on more growth than this: instructions=2%, cycles=10% or FUNCTION:instructions=2%. It can be repeated
    #[arg(long, value_name = "LIMIT")]
    fail_above: Vec<RegressionThreshold>,
    /// Show the code of one loop side by side: an id from the diff, FILE:LINE, or a function
    #[arg(long, value_name = "LOOP", conflicts_with_all = ["top", "all"])]
    asm: Option<String>,
    #[command(flatten)]
    rows: RowArgs,
}

impl DiffArgs {
    pub fn run_diff(self) -> Result<ExitCode> {
        // Freeing them would take a tenth of the time.
        let owned_profiles = ManuallyDrop::new(self.read_profiles()?);
        let profiles = owned_profiles.each_ref();
        let diff = Diff::with_thresholds(profiles, &self.fail_above).context("cannot apply --fail-above")?;
        let screen = crate::terminal::detect_screen(std::io::stdout());
        let mut status = match &self.asm {
            Some(name) => {
                let advice = "give an id from `instrcc diff --all`, FILE:LINE, or a function";
                let row = diff
                    .find_loop(name)
                    .with_context(|| format!("no loop {} ran; {advice}", escape_unprintable(name)))?;
                print_output(|writer| instrcc_report::write_bodies(&diff, row, profiles, self.format, screen, writer))?
            }
            None => print_output(|writer| {
                instrcc_report::write_diff(&diff, self.format, self.rows.get_limit(), screen, writer)
            })?,
        };
        for outcome in diff.thresholds.iter().filter(|outcome| outcome.failed) {
            crate::process::print_error(format_args!(
                "instrcc: above the limit {}",
                instrcc_report::describe_threshold_failure(&diff, outcome)
            ));
            status = THRESHOLD_EXCEEDED.into();
        }
        Ok(status)
    }

    fn read_profiles(&self) -> Result<[Profile; 2]> {
        let before_path = self.before.clone().unwrap_or_else(|| get_old_path(LATEST_PROFILE.as_ref()));
        let (before, after) = rayon::join(|| Profile::read(&before_path), || Profile::read(&self.after));
        let after = after?;
        if self.before.is_none() && !std::fs::exists(&before_path)? {
            bail!(
                "there is no {} to compare with; run the program again, which \
                 keeps the last profile under that name, or use `instrcc diff BEFORE AFTER`",
                before_path.display()
            );
        }
        Ok([before?, after])
    }
}
