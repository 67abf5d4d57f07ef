//! A temporary directory in which a test builds and runs programs. Command lines are split by shell quoting rules, and
//! an argument that names a file in `programs/` is replaced by that file's path.

use crate::get_tests_directory;
use anyhow::{Context, Result, anyhow, ensure};
use instrcc_bench::process::{self, Outcome};
use instrcc_bench::report::Report;
use instrcc_bench::toolchain::{Compiler, Language, Probes};
use instrcc_bench::workspace;
use instrcc_profile::Profile;
use std::cell::Cell;
use std::fs;
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use tempfile::TempDir;

/// Detects hangs. It leaves room for a program that needs ten seconds of CPU time on a loaded machine.
pub const TIMEOUT: Duration = Duration::from_secs(180);

/// Flags for 32-bit code. Without Debian's `gcc-multilib`, which conflicts with cross compilers, the kernel headers are
/// not on the include path.
pub const M32: &str = "-m32 -idirafter/usr/include/x86_64-linux-gnu";

pub struct Sandbox {
    pub compiler: Compiler,
    /// The `--level` of all builds. `None` selects the default.
    pub level: Cell<Option<&'static str>>,
    root: TempDir,
}

impl Sandbox {
    /// Runs `test` in a new sandbox. If it fails and `KEEP_FAILED` is set, the directory is not deleted.
    pub fn run_test(compiler: Compiler, test: impl FnOnce(&Self) -> Result<()>) -> Result<()> {
        let root = TempDir::with_prefix("instrcc-test-")?;
        fs::create_dir(root.path().join("work"))?;
        fs::create_dir(root.path().join("tmp"))?;
        let sandbox = Self { compiler, level: Cell::new(None), root };
        let result = panic::catch_unwind(AssertUnwindSafe(|| test(&sandbox)))
            .unwrap_or_else(|payload| match payload.downcast::<String>() {
                Ok(message) => Err(anyhow!(*message)),
                Err(_) => Err(anyhow!("an assertion failed")),
            })
            .and_then(|()| sandbox.ensure_no_temporary_files());
        if result.is_err() && std::env::var_os("KEEP_FAILED").is_some() {
            return result.context(format!("in {}", sandbox.root.keep().display()));
        }
        result
    }

    fn ensure_no_temporary_files(&self) -> Result<()> {
        let leftover_names = list_directory(&self.root.path().join("tmp"))?;
        ensure!(leftover_names.is_empty(), "expected an empty TMPDIR, found {leftover_names:?}");
        Ok(())
    }

    /// Resolves `name` against the working directory.
    pub fn get_path(&self, name: &str) -> PathBuf {
        self.root.path().join("work").join(name)
    }

    pub fn read_file(&self, name: &str) -> Result<String> {
        fs::read_to_string(self.get_path(name)).with_context(|| format!("cannot read {name}"))
    }

    pub fn write_file(&self, name: &str, text: &str) -> Result<()> {
        Ok(fs::write(self.get_path(name), text)?)
    }

    /// Returns the sorted names of the working directory's entries that start with `prefix`.
    pub fn list_files(&self, prefix: &str) -> Result<Vec<String>> {
        let mut names = list_directory(&self.get_path(""))?;
        names.retain(|name| name.starts_with(prefix));
        Ok(names)
    }

    /// In `command_line`, `instrcc` expands to the binary under test and `cc` to the sandbox's compiler.
    pub fn create_command(&self, command_line: &str) -> Result<Command> {
        let arguments = self.split_command_line(command_line)?;
        let (program, program_arguments) =
            arguments.split_first().context("the command line is empty, expected a program")?;
        let mut command = Command::new(program);
        self.set_environment(command.args(program_arguments));
        Ok(command)
    }

    fn split_command_line(&self, command_line: &str) -> Result<Vec<PathBuf>> {
        let resolve_argument = |argument: String| {
            let program = get_tests_directory().join("programs").join(&argument);
            Ok(match argument.as_str() {
                "instrcc" => workspace::get_instrcc_path()?.into(),
                "cc" => self.compiler.get_name().into(),
                _ if program.is_file() => program,
                _ => argument.into(),
            })
        };
        let arguments = shlex::split(command_line).with_context(|| format!("unbalanced quotes in `{command_line}`"))?;
        arguments.into_iter().map(resolve_argument).collect()
    }

    fn set_environment<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command
            .current_dir(self.get_path(""))
            .env("TMPDIR", self.root.path().join("tmp"))
            .env("CPATH", get_tests_directory().join("cases/support"))
            .env("CC", self.compiler.get_name())
            .envs(self.level.get().map(|level| ("INSTRCC_LEVEL", level)))
            .env_remove("INSTRCC_OUT")
    }

    /// Runs `command_line` and accepts any exit status.
    pub fn run_command(&self, command_line: &str) -> Result<Outcome> {
        process::run_with_timeout(&mut self.create_command(command_line)?, TIMEOUT)
    }

    /// Runs `command_line`, requires exit status 0, and returns its stdout.
    pub fn run_checked(&self, command_line: &str) -> Result<String> {
        let outcome = self.run_command(command_line)?;
        outcome.into_stdout().with_context(|| format!("`{command_line}`"))
    }

    /// Runs `instrcc {command} --format json` and parses its stdout.
    pub fn run_json(&self, command: &str) -> Result<serde_json::Value> {
        Ok(serde_json::from_str(&self.run_checked(&format!("instrcc {command} --format json"))?)?)
    }

    /// Runs `script` with `sh -e` and accepts any exit status. `instrcc` is on the `PATH`, `$CC` and `$CXX` are the
    /// compilers, and `$PROGRAMS` is the path of `programs/`. The caches of instrcc and ccache are private and
    /// initially empty.
    pub fn run_script(&self, script: &str) -> Result<Outcome> {
        let tool_directory = self.root.path().join("tools");
        if fs::create_dir(&tool_directory).is_ok() {
            std::os::unix::fs::symlink(workspace::get_instrcc_path()?, tool_directory.join("instrcc"))?;
        }
        let mut command = Command::new("sh");
        self.set_environment(command.args(["-ec", script]))
            .env("PATH", format!("{}:{}", tool_directory.display(), std::env::var("PATH")?))
            .env("CXX", self.compiler.get_driver(Language::Cxx))
            .env("PROGRAMS", get_tests_directory().join("programs"))
            .env("XDG_CACHE_HOME", self.root.path().join("cache"))
            .env("CCACHE_DIR", self.root.path().join("ccache"));
        process::run_with_timeout(&mut command, TIMEOUT)
    }

    /// Runs `script`, requires exit status 0, and returns its stdout.
    pub fn run_script_checked(&self, script: &str) -> Result<String> {
        let outcome = self.run_script(script)?;
        ensure!(outcome.status.success(), "`{script}`: {}\n{}{}", outcome.status, outcome.stdout, outcome.stderr);
        Ok(outcome.stdout)
    }

    /// Compiles or links, with the C++ driver if an argument is a C++ source. Unrolling is disabled, so that loops keep
    /// their source trip counts.
    pub fn build_with_probes(&self, probes: Probes, arguments: &str) -> Result<()> {
        let arguments = self.split_command_line(arguments)?;
        let language = (arguments.iter().map(Language::from_path))
            .find(|&language| language == Language::Cxx)
            .unwrap_or(Language::C);
        let mut command = self.compiler.create_command(language, probes)?;
        process::run_checked(self.set_environment(command.arg("-fno-unroll-loops").args(arguments))).map(drop)
    }

    /// Builds with instrcc's default settings.
    pub fn build_instrumented_program(&self, arguments: &str) -> Result<()> {
        self.build_with_probes(Probes::TimeAuto, arguments)
    }

    /// Builds `./plain` without instrcc, and `./app` with its default settings.
    pub fn build_both_programs(&self, arguments: &str) -> Result<()> {
        self.build_with_probes(Probes::None, &format!("{arguments} -o plain"))?;
        self.build_instrumented_program(&format!("{arguments} -o app"))
    }

    /// Runs `command_line`, and again with `./app` replaced by `./plain`. Status and output must be equal.
    pub fn run_both_programs(&self, command_line: &str) -> Result<Outcome> {
        let plain = self.run_command(&command_line.replace("./app", "./plain"))?;
        self.run_command(command_line)?.ensure_same_as(&plain)?;
        Ok(plain)
    }

    pub fn read_report(&self, name: &str) -> Result<Report> {
        Report::from_profile(&self.get_path(name))
    }

    /// Reads the profile `name`, and fails if it is inexact or lists uninstrumented code.
    pub fn read_exact_report(&self, name: &str) -> Result<Report> {
        let report = self.read_report(name)?;
        report.ensure_complete()?;
        Ok(report)
    }

    /// Concatenates the rows of all `prof.out*` files in the working directory.
    pub fn read_combined_report(&self) -> Result<Report> {
        let names = self.list_files("prof.out")?;
        let (first, other_names) = names.split_first().context("expected at least one prof.out* file")?;
        let mut report = self.read_report(first)?;
        for name in other_names {
            report.append(self.read_report(name)?);
        }
        Ok(report)
    }

    pub fn read_profile(&self, name: &str) -> Result<Profile> {
        Ok(Profile::read(self.get_path(name))?)
    }
}

fn list_directory(directory: &Path) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(directory)? {
        names.push(entry?.file_name().to_string_lossy().into_owned());
    }
    names.sort();
    Ok(names)
}
