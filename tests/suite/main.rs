//! End-to-end tests of the `instrcc` binary. README.md explains how to add one.
//!
//! - [`case`]: source files whose comments specify the expected profile.
//! - [`scenarios`]: tests with several steps or processes.
//! - [`differential_tests`]: short runs of the callgrind oracle, the IR oracle and the csmith soak test.

mod case;
mod differential_tests;
mod sandbox;
mod scenarios;

use anyhow::Result;
use libtest_mimic::{Arguments, Trial};
use std::path::Path;
use std::process::ExitCode;

fn main() -> Result<ExitCode> {
    let arguments = Arguments::from_args();
    if !arguments.list {
        // Report a failed build of instrcc once, instead of in every test.
        instrcc_bench::workspace::get_instrcc_path()?;
    }
    let mut trials = differential_tests::create_trials();
    trials.extend(scenarios::create_trials());
    trials.extend(case::create_trials()?);
    Ok(libtest_mimic::run(&arguments, trials).exit_code())
}

fn get_tests_directory() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn create_trial(name: String, test: impl FnOnce() -> Result<()> + Send + 'static) -> Trial {
    Trial::test(name, || test().map_err(|error| format!("{error:#}").into()))
}
