//! instrcc under a compiler's name: `instrcc-gcc`, or a link called `gcc`. Both mean `instrcc gcc`.

use crate::process::{SpawnError, find_program, get_instrcc_path};
use anyhow::{Context, Result, ensure};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

pub const OWN_NAME: &str = "instrcc";
const PREFIX: &str = "instrcc-";
const DEFAULT_COMPILERS: [&str; 7] = ["cc", "c++", "gcc", "g++", "gfortran", "clang", "clang++"];

#[derive(clap::Args)]
pub struct LinksArgs {
    /// The directory for the links, which is created if missing
    #[arg(value_name = "DIR")]
    directory: PathBuf,
    /// Names on the PATH [default: whichever of cc, c++, gcc, g++, gfortran, clang and clang++ are there]
    #[arg(value_name = "COMPILER")]
    compilers: Vec<String>,
}

impl LinksArgs {
    pub fn run_links(mut self) -> Result<ExitCode> {
        for compiler in &self.compilers {
            ensure!(!compiler.contains('/'), "{compiler} is a path; give the compiler's name on the PATH");
            find_program(compiler)?;
        }
        if self.compilers.is_empty() {
            self.compilers
                .extend(DEFAULT_COMPILERS.into_iter().filter(|name| which::which(name).is_ok()).map(Into::into));
            ensure!(!self.compilers.is_empty(), "none of {} is on the PATH", DEFAULT_COMPILERS.join(", "));
        }
        let instrcc_path = get_instrcc_path()?;
        fs::create_dir_all(&self.directory).with_context(|| format!("cannot create {}", self.directory.display()))?;
        for compiler in &self.compilers {
            self.create_link(compiler, &instrcc_path)?;
            // CMake takes the prefix for a cross compiler's, and for -flto looks for these tools under it.
            let tools = ["gcc-ar", "gcc-ranlib"].map(|tool| compiler.replace("gcc", tool));
            for tool in tools.iter().filter(|tool| *tool != compiler) {
                which::which(tool).map_or(Ok(()), |real| self.create_link(tool, &real))?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }

    fn create_link(&self, name: &str, target: &Path) -> Result<()> {
        let link = self.directory.join(format!("{PREFIX}{name}"));
        let cleared = if link.is_symlink() { fs::remove_file(&link) } else { Ok(()) };
        cleared.and_then(|()| symlink(target, &link)).with_context(|| format!("cannot create {}", link.display()))
    }
}

fn is_instrcc(program: &Path) -> bool {
    let is_own = |real: &Path| std::env::current_exe().is_ok_and(|instrcc_path| instrcc_path == real);
    fs::canonicalize(program).is_ok_and(|real| real.ends_with(OWN_NAME) || is_own(&real))
}

/// The compiler that `program`, the name that instrcc was started by, is an alias for. An executable that was only renamed has none.
pub fn find_aliased_compiler(program: &Path) -> Option<OsString> {
    // CMake drops the second word of FC="instrcc gfortran" when it has this C file tell it the platform.
    if let [_, option, file] = &Vec::from_iter(std::env::args_os())[..]
        && program.ends_with(OWN_NAME)
        && option == "-E"
        && Path::new(file).ends_with("CMakeTestGNU.c")
    {
        return Some("cc".into());
    }
    let name = program.file_name().filter(|name| *name != OWN_NAME)?;
    let prefixed = name.as_bytes().strip_prefix(PREFIX.as_bytes()).map(OsStr::from_bytes);
    let compiler = prefixed.unwrap_or(name);
    let is_link = || std::env::current_exe().is_ok_and(|instrcc_path| !instrcc_path.ends_with(name));
    let has_real_compiler = || which::which_all(compiler).is_ok_and(|mut found| found.any(|path| !is_instrcc(&path)));
    (prefixed.is_some() && is_link() || has_real_compiler()).then(|| compiler.to_owned())
}

/// Moves the directories in which `compiler` is a link to instrcc to the end of the `PATH`. Then instrcc finds the real one,
/// and so do ccache and gcc's `-flto`, which look for it again.
pub fn prefer_real_compiler(compiler: &OsStr) -> Result<()> {
    let is_own_name = compiler.as_bytes().starts_with(PREFIX.as_bytes());
    let Some(path) = std::env::var_os("PATH").filter(|_| !is_own_name && !compiler.as_bytes().contains(&b'/')) else {
        return Ok(());
    };
    let (alias_directories, other_directories): (Vec<_>, Vec<_>) =
        std::env::split_paths(&path).partition(|directory| is_instrcc(&directory.join(compiler)));
    if alias_directories.is_empty() {
        return Ok(());
    }
    if !other_directories.iter().any(|directory| which::which(Path::new(".").join(directory).join(compiler)).is_ok()) {
        return Err(SpawnError::new(compiler, ErrorKind::NotFound.into()).into());
    }
    let path = std::env::join_paths(other_directories.into_iter().chain(alias_directories))?;
    // SAFETY: instrcc starts no thread before it builds.
    unsafe { std::env::set_var("PATH", path) };
    Ok(())
}
