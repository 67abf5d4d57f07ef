//! Differential testing with csmith. A random program must have the status and output of its plain build, and the
//! counts of a build with a counter in every block.

use crate::process::{self, run_checked};
use crate::report::Report;
use crate::toolchain::{Compiler, Language, Probes};
use anyhow::{Context, Result};
use std::fmt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

const OPTIMIZATION_LEVELS: [&str; 5] = ["-O0", "-O1", "-O2", "-O3", "-Os"];
/// A timestamp at every label can make a tight loop a hundred times slower.
const INSTRUMENTED_TIMEOUT: Duration = Duration::from_secs(300);

/// One program and its build options. The seed determines all of them, so it suffices to reproduce a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trial {
    seed: u32,
    compiler: Compiler,
    optimization_level: &'static str,
    probes: Probes,
}

/// The result of a trial that found no mismatch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Matches,
    /// The plain build printed no checksum within the timeout, so there is no reference output.
    Nonterminating,
}

impl Trial {
    pub fn new(seed: u32) -> Self {
        // The list lengths 2, 5 and 3 are coprime, so any 30 consecutive seeds cover every combination.
        let index = seed as usize;
        Self {
            seed,
            compiler: Compiler::ALL[index % Compiler::ALL.len()],
            optimization_level: OPTIMIZATION_LEVELS[index % OPTIMIZATION_LEVELS.len()],
            probes: Probes::TIME_MODES[index % Probes::TIME_MODES.len()],
        }
    }

    /// Writes the source, executables and profiles to `directory`. `plain_timeout` limits the run of the plain build.
    pub fn run_comparison(self, directory: &Path, plain_timeout: Duration) -> Result<Verdict> {
        let mut csmith = Command::new("csmith");
        csmith.args(["--seed", &self.seed.to_string(), "--output", "random.c"]);
        run_checked(csmith.args(["--concise", "--no-argc"]).current_dir(directory))?;

        let plain = process::spawn_piped_child(&mut self.build_program(directory, Probes::None)?)?;
        // clang deletes an infinite loop that has no side effects, and execution then falls off the end of the
        // function.
        let Some(plain) =
            process::wait_with_timeout(plain, plain_timeout)?.filter(|plain| plain.stdout.starts_with("checksum"))
        else {
            return Ok(Verdict::Nonterminating);
        };
        let record_profile = |probes: Probes| {
            let profile_path = directory.join(probes.get_name()).with_extension("out");
            let mut program = self.build_program(directory, probes)?;
            process::run_with_timeout(program.env("INSTRCC_OUT", &profile_path), INSTRUMENTED_TIMEOUT)?
                .ensure_same_as(&plain)?;
            let report = Report::from_profile(&profile_path)?;
            report.ensure_complete()?;
            anyhow::Ok(report)
        };
        let reference = record_profile(Probes::EveryBlock).context("with a counter in every block")?;
        record_profile(self.probes)?.ensure_same_counts_as(&reference)?;
        Ok(Verdict::Matches)
    }

    /// Builds the program, and returns the command that runs it.
    fn build_program(self, directory: &Path, probes: Probes) -> Result<Command> {
        let mut compile_command = self.compiler.create_command(Language::C, probes)?;
        compile_command.args([self.optimization_level, "-w", "-I/usr/include/csmith", "random.c"]);
        run_checked(compile_command.args(["-o", probes.get_name()]).current_dir(directory))?;
        let mut program = Command::new(directory.join(probes.get_name()));
        program.current_dir(directory);
        Ok(program)
    }
}

impl fmt::Display for Trial {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (compiler, probes) = (self.compiler.get_name(), self.probes.get_name());
        write!(formatter, "seed {} {compiler} {} {probes}", self.seed, self.optimization_level)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::HashSet;

    #[test]
    fn covers_every_combination_in_thirty_seeds() {
        let combinations: HashSet<_> = (7..37)
            .map(Trial::new)
            .map(|trial| (trial.compiler.get_name(), trial.optimization_level, trial.probes.get_name()))
            .collect();
        assert_eq!(combinations.len(), 30);
    }
}
