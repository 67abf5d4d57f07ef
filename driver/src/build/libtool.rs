//! `instrcc libtool`, for a libtool that was configured with the plain compiler. It infers `--tag` by comparing a
//! command with that compiler's name, and links libraries with that compiler whatever the command says. So the command
//! keeps the plain name, and a link of that name to instrcc comes first on the `PATH`.

use super::Settings;
use super::toolchain::find_cache_directory;
use crate::process::{exec_command, find_program, get_instrcc_path};
use anyhow::{Context, Result, ensure};
use std::ffi::OsString;
use std::hash::BuildHasher;
use std::io::ErrorKind;
use std::path::Path;
use std::process::{Command, ExitStatus};

/// Replaces this process with `command_line`, whose first argument is a libtool script.
pub fn run_libtool(settings: &Settings, command_line: &[OsString]) -> Result<ExitStatus> {
    let script_path = find_program(&command_line[0])?;
    let script = std::fs::read(&script_path).with_context(|| format!("cannot read {}", script_path.display()))?;
    let executable = get_instrcc_path()?;
    // libtool's wrapper scripts relink later with the same PATH, so the directory must outlive this command.
    let cache = find_cache_directory().context("instrcc libtool needs a writable $XDG_CACHE_HOME or ~/.cache")?;
    let directory = cache.join(format!("links-{:016x}", rustc_hash::FxBuildHasher.hash_one(&executable)));
    std::fs::create_dir_all(&directory).with_context(|| format!("cannot create {}", directory.display()))?;

    // Each tag has a line `CC="COMPILER OPTIONS"`.
    let script = String::from_utf8_lossy(&script);
    let compilers = script.lines().filter_map(|line| line.strip_prefix("CC=\"")?.split([' ', '"']).next());
    let is_wrapped = |compiler: &str| compiler.rsplit('/').next().is_some_and(|name| name.starts_with("instrcc"));
    for compiler in compilers.filter(|compiler| which::which(compiler).is_ok() && !is_wrapped(compiler)) {
        ensure!(
            !compiler.contains('/'),
            "{} runs {compiler} by its path; expected a name on the PATH, or configure with CC=\"instrcc {compiler}\"",
            script_path.display()
        );
        let link = directory.join(compiler);
        std::os::unix::fs::symlink(&executable, &link)
            .or_else(|error| if error.kind() == ErrorKind::AlreadyExists { Ok(()) } else { Err(error) })
            .with_context(|| format!("cannot create {}", link.display()))?;
    }

    // With CC="instrcc gcc" as well, libtool must still see only `gcc`.
    let arguments = command_line.windows(2).enumerate().filter(|&(index, pair)| {
        let precedes_link = || command_line.get(index + 2).is_some_and(|next| directory.join(next).is_symlink());
        !(Path::new(&pair[1]).ends_with(crate::compiler_aliases::OWN_NAME) && precedes_link())
    });
    let mut command = Command::new(&script_path);
    command.args(arguments.map(|(_, pair)| &pair[1])).envs(settings.to_variables());
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    command.env("PATH", std::env::join_paths([directory].into_iter().chain(std::env::split_paths(&search_path)))?);
    Err(exec_command(&mut command))
}
