//! Shell completions and manual pages, made from the definition of the command line.

use crate::output::print_output;
use anyhow::{Context, Result};
use clap::{Args, Command};
use clap_complete::Shell;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(Args)]
pub struct CompletionsArgs {
    /// The shell that will read the script
    #[arg(value_enum)]
    shell: Shell,
}

#[derive(Args)]
pub struct ManArgs {
    /// Write it into this directory, with a page for each command
    #[arg(value_name = "DIR")]
    directory: Option<PathBuf>,
}

impl CompletionsArgs {
    pub fn run_completions(self, mut command: Command) -> Result<ExitCode> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, crate::compiler_aliases::OWN_NAME, &mut script);
        print_output(|writer| writer.write_all(&script))
    }
}

impl ManArgs {
    pub fn run_man(self, command: Command) -> Result<ExitCode> {
        let command = command.disable_help_subcommand(true);
        let Some(directory) = self.directory else {
            return print_output(|writer| clap_mangen::Man::new(command).render(writer));
        };
        std::fs::create_dir_all(&directory)
            .and_then(|()| clap_mangen::generate_to(command, &directory))
            .with_context(|| format!("cannot write in {}", directory.display()))?;
        Ok(ExitCode::SUCCESS)
    }
}
