//! Starts programs and reports errors, with the exit statuses that a shell gives.

use anyhow::Context;
use std::ffi::OsStr;
use std::io::{self, ErrorKind, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, ExitCode, ExitStatus, Output};

const BAD_INPUT: u8 = 2;
const NOT_RUNNABLE: u8 = 126;
const NOT_FOUND: u8 = 127;
const KILLED_BY_SIGNAL: i32 = 128;

#[derive(Debug)]
pub struct SpawnError {
    program: String,
    cause: io::Error,
}

impl SpawnError {
    pub fn new(program: impl AsRef<OsStr>, cause: io::Error) -> Self {
        SpawnError { program: program.as_ref().to_string_lossy().into_owned(), cause }
    }
}

pub fn run_command(command: &mut Command) -> Result<ExitStatus, SpawnError> {
    command.status().map_err(|error| SpawnError::new(command.get_program(), error))
}

pub fn capture_output(command: &mut Command) -> Result<Output, SpawnError> {
    command.output().map_err(|error| SpawnError::new(command.get_program(), error))
}

/// Replaces this process with `command`, and returns only if that fails.
pub fn exec_command(command: &mut Command) -> anyhow::Error {
    let error = command.exec();
    SpawnError::new(command.get_program(), error).into()
}

pub fn get_instrcc_path() -> anyhow::Result<PathBuf> {
    std::env::current_exe().context("cannot find instrcc's own executable")
}

pub fn create_temporary_directory() -> anyhow::Result<tempfile::TempDir> {
    tempfile::tempdir()
        .with_context(|| format!("cannot create a temporary directory in {}", std::env::temp_dir().display()))
}

pub fn find_program(name: impl AsRef<OsStr>) -> Result<PathBuf, SpawnError> {
    which::which(&name).map_err(|_| SpawnError::new(name, ErrorKind::NotFound.into()))
}

impl std::fmt::Display for SpawnError {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.cause.kind() {
            ErrorKind::NotFound => write!(formatter, "cannot run {:?}: not found", self.program),
            _ => write!(formatter, "cannot run {:?}: {}", self.program, self.cause),
        }
    }
}

impl std::error::Error for SpawnError {}

pub fn report_error(error: &anyhow::Error) -> ExitCode {
    print_error(format_args!("instrcc: {error:#}"));
    ExitCode::from(match error.downcast_ref::<SpawnError>() {
        Some(failure) if failure.cause.kind() == ErrorKind::NotFound => NOT_FOUND,
        Some(_) => NOT_RUNNABLE,
        None => BAD_INPUT,
    })
}

pub fn to_exit_code(status: ExitStatus) -> ExitCode {
    ExitCode::from(status.code().unwrap_or_else(|| KILLED_BY_SIGNAL + status.signal().unwrap_or(0)) as u8)
}

/// Writes a line to standard error. A closed one must not change the exit status.
pub fn print_error(line: std::fmt::Arguments) {
    let _ = writeln!(io::stderr(), "{line}");
}
