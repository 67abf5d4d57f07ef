//! Builds the program of `instrcc run` for one pass, and checks that the build had an effect.

use crate::build::{CompilerCommand, Language, Settings, is_under_instrcc_cargo, list_cargo_variables};
use crate::process::{print_error, run_command};
use anyhow::{Context, Result, bail, ensure};
use instrcc_profile::Profile;
use instrcc_profile::model::Pass;
use instrcc_profile::names::escape_unprintable;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};

const MAX_LISTED_SOURCES: usize = 3;

/// The first argument of `instrcc run`, and how to build it.
pub struct Program<'a> {
    pub path: &'a Path,
    pub builder: Builder<'a>,
}

/// What turns the settings of a pass into an executable.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Builder<'a> {
    /// The program is already built.
    None,
    /// The variable that names the compiler of a source file, and its default.
    Compiler((&'static str, &'static str)),
    /// The argument of `--build`.
    Shell(&'a str),
    /// The program is Cargo under `instrcc cargo`, which links again when the settings change.
    Cargo,
}

impl<'a> Program<'a> {
    pub fn new(path: &'a Path, build_command: Option<&'a str>, settings: &Settings) -> Result<Self> {
        let builder = match (build_command, select_compiler(path, settings)) {
            (Some(_), Some(_)) => {
                bail!("--build needs the program that it builds, not the source file {}", path.display())
            }
            (Some(command), None) => Builder::Shell(command),
            (None, Some(compiler)) => Builder::Compiler(compiler),
            (None, None) if is_under_instrcc_cargo() && path.ends_with("cargo") => Builder::Cargo,
            (None, None) => Builder::None,
        };
        Ok(Self { path, builder })
    }

    /// Returns the command that runs the program, or the status of a failed build, which has been reported. Files
    /// that are not the project's own go into `directory`.
    pub fn build_executable(
        &self,
        settings: &Settings,
        directory: &Path,
        is_rebuild: bool,
    ) -> Result<Result<Command, ExitStatus>> {
        let executable = directory.join(self.path.file_stem().unwrap_or_default());
        let status = match self.builder {
            Builder::Compiler(compiler) => build_source(settings, is_rebuild, compiler, self.path, &executable)?,
            Builder::Shell(build_command) => run_build_command(build_command, settings, directory)?,
            Builder::None | Builder::Cargo => ExitStatus::default(),
        };
        if !status.success() {
            return Ok(Err(status));
        }
        let is_in_working_directory = which::which(self.path).is_err() && self.path.is_file();
        let mut command = Command::new(match self.builder {
            Builder::Compiler(_) => executable,
            _ if is_in_working_directory => Path::new(".").join(self.path),
            _ => self.path.to_owned(),
        });
        if let Builder::Compiler(_) = self.builder {
            command.arg0(self.path.with_extension(""));
        }
        if is_under_instrcc_cargo() && self.path.ends_with("cargo") {
            command.envs(list_cargo_variables(settings)?);
        }
        Ok(Ok(command))
    }

    /// Fails if `profile` shows that the command of `--build` left code that was built with other `--counters`.
    pub fn ensure_rebuilt(&self, profile: &Profile, settings: &Settings) -> Result<()> {
        let expected = if settings.is_probe_free() { Pass::ProbeFree } else { Pass::Counted };
        let Builder::Shell(build_command) = self.builder else { return Ok(()) };
        let units = profile.functions.iter().map(|function| &profile.units[function.unit]);
        let stale_units = units.filter(|unit| unit.is_probe_free != settings.is_probe_free());
        let mut names = Vec::from_iter(BTreeSet::from_iter(stale_units.map(|unit| escape_unprintable(&unit.source))));
        if names.len() > MAX_LISTED_SOURCES {
            names.splice(MAX_LISTED_SOURCES.., ["others".into()]);
        } else if names.is_empty() {
            names.push(self.path.to_string_lossy());
        }
        ensure!(
            profile.processes.is_empty() || profile.get_pass() == expected,
            "`{build_command}` did not rebuild {} {} probes: it must compile everything again, as \
             `make clean all CC=\"instrcc gcc\"` does, and must not set --counters",
            names.join(", "),
            if settings.is_probe_free() { "without" } else { "with" }
        );
        Ok(())
    }
}

/// Standard input and output belong to the program, so the build gets neither.
fn run_build_command(build_command: &str, settings: &Settings, directory: &Path) -> Result<ExitStatus> {
    let mut command = Command::new("sh");
    command.args(["-c", build_command]).envs(settings.to_variables()).stdin(Stdio::null()).stdout(std::io::stderr());
    // A build can run instrumented tools, whose profiles must not replace the user's.
    command.env("INSTRCC_OUT", format!("{}/build.%p", directory.to_string_lossy().replace('%', "%%")));
    let status = run_command(&mut command)?;
    if !status.success() {
        print_error(format_args!("instrcc: the build command `{build_command}` failed with {status}"));
    }
    Ok(status)
}

/// The variable that names the compiler for a source file, and its default.
fn select_compiler(path: &Path, settings: &Settings) -> Option<(&'static str, &'static str)> {
    match Language::from_path(path) {
        Language::C if settings.uses_ir() => Some(("CC", "clang")),
        Language::Cpp if settings.uses_ir() => Some(("CXX", "clang++")),
        Language::Ir if !settings.uses_ir() => Some(("CC", "clang")),
        Language::C | Language::Assembly | Language::Ir => Some(("CC", "cc")),
        Language::Cpp => Some(("CXX", "c++")),
        Language::Fortran => Some(("FC", "gfortran")),
        Language::Header | Language::Other => None,
    }
}

fn build_source(
    settings: &Settings,
    is_rebuild: bool,
    (variable, default): (&str, &str),
    source: &Path,
    program: &Path,
) -> Result<ExitStatus> {
    let compiler_command = std::env::var(variable)
        .ok()
        .filter(|compiler_command| !compiler_command.trim().is_empty())
        .unwrap_or(default.to_owned());
    let mut command_line: Vec<OsString> = shlex::split(&compiler_command)
        .with_context(|| format!("${variable} has an unterminated quote"))?
        .into_iter()
        .map(Into::into)
        .collect();
    command_line.retain(|argument| !Path::new(argument).ends_with("instrcc"));
    // Options in the variable come later, and override it.
    let first_option = command_line
        .iter()
        .position(|argument| argument.as_encoded_bytes().starts_with(b"-"))
        .unwrap_or(command_line.len());
    if first_option == 0 {
        bail!("${variable} names no compiler");
    }
    command_line.insert(first_option, "-O2".into());
    command_line.extend([source.into(), "-o".into(), program.into(), "-pthread".into(), "-lm".into()]);
    // The first build has shown the warnings.
    command_line.extend(is_rebuild.then(|| "-w".into()));
    CompilerCommand::new(settings, &command_line)?.run_compiler()
}
