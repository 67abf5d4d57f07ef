//! The directory that the compiler is pointed at: the hook, the runtime, and what is known of the
//! compiler. Its name is a hash of all that it depends on, so it never changes once made, and a
//! compiler cache, which hashes the `-B` option, keeps differently instrumented objects apart.

use super::Settings;
use super::arguments::Arguments;
use crate::process::{capture_output, find_program, get_instrcc_path};
use anyhow::{Context, Result, bail, ensure};
use instrcc_planner::processor::Processor;
use instrcc_profile::model::code::Level;
use rustix::fs::{FlockOperation, flock};
use serde::{Deserialize, Serialize};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::hash::BuildHasher;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use tempfile::TempDir;

pub const HOOK_NAME: &str = "as";
const CONFIG: &str = "config.json";
/// Without `.o`, or libtool would take them for start files of the compiler, and link them a second time.
const RUNTIMES: [&str; 2] = ["instrcc-runtime", "instrcc-runtime-shared"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Family {
    Gcc,
    Clang { major: u32 },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Config {
    pub settings: Settings,
    pub family: Family,
    pub compiler: PathBuf,
    pub triple: String,
    pub processor: Processor,
    pub has_musl: bool,
    /// A name to look for on the `PATH`, or a path.
    pub assembler: PathBuf,
}

pub struct Toolchain {
    pub config: Config,
    directory: PathBuf,
    /// Holds the directory for this one build, where there is no cache to keep it in.
    temporary: Option<TempDir>,
}

impl Family {
    /// Makes the compiler comment on its blocks: which calls never return, and which branches are likely.
    pub fn get_hints_option(self) -> &'static str {
        if self == Family::Gcc { "-dA" } else { "-fverbose-asm" }
    }
}

impl Config {
    pub fn get_level(&self) -> Level {
        self.settings.level.unwrap_or(if self.processor.is_x86() { Level::Asm } else { Level::Ir })
    }

    pub fn is_32_bit(&self) -> bool {
        self.processor == Processor::X86
    }

    fn get_prebuilt_runtimes(&self) -> Option<[&'static [u8]; 2]> {
        instrcc_runtime::PREBUILT.filter(|_| self.processor == Processor::X86_64)
    }

    pub fn read(directory: &Path) -> Result<Self> {
        let path = directory.join(CONFIG);
        serde_json::from_slice(&fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?)
            .map_err(Into::into)
    }

    fn probe_compiler(compiler: &Path, arguments: &Arguments, settings: &Settings) -> Result<Self> {
        let query_compiler = |option: &str| {
            let mut command = Command::new(compiler);
            command.args(&arguments.toolchain_options).arg(option).env("LC_ALL", "C").stdin(Stdio::null());
            capture_output(&mut command)
        };
        let version_text = String::from_utf8_lossy(&query_compiler("-v")?.stderr).into_owned();
        let Some(target) = version_text.lines().find_map(|line| line.strip_prefix("Target: ")) else {
            bail!("{} is neither gcc nor clang, nor one of instrcc's commands; see instrcc --help", compiler.display());
        };
        let processor = match Processor::from_triple(target) {
            Some(Processor::X86_64) if arguments.word_size_option.is_some() => Processor::X86,
            Some(processor) => processor,
            None => {
                bail!("{} builds for {target}, and instrcc supports only {}", compiler.display(), Processor::ALL_NAMES)
            }
        };
        ensure!(processor != Processor::X86 || !settings.uses_ir(), "32-bit x86 has only --level=asm");
        ensure!(
            processor.is_x86() || settings.level != Some(Level::Asm),
            "only x86 has --level=asm; use --level=ir for {target}"
        );
        let family = match version_text.split_once("clang version ") {
            Some((_, version)) => {
                Family::Clang { major: version.split('.').next().and_then(|major| major.parse().ok()).unwrap_or(0) }
            }
            None if version_text.contains("gcc version ") => Family::Gcc,
            None => Family::Clang { major: 0 },
        };
        let assembler = String::from_utf8_lossy(&query_compiler("-print-prog-name=as")?.stdout).trim().into();
        let has_musl = version_text.contains("musl");
        Ok(Config {
            settings: settings.clone(),
            family,
            compiler: compiler.to_owned(),
            triple: target.to_owned(),
            processor,
            has_musl,
            assembler,
        })
    }
}

/// instrcc's cache directory, created if missing.
pub fn find_cache_directory() -> Option<PathBuf> {
    let get_directory_variable = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let cache = get_directory_variable("XDG_CACHE_HOME")
        .or_else(|| Some(get_directory_variable("HOME")?.join(".cache")))?
        .join("instrcc");
    fs::create_dir_all(&cache).ok().map(|()| cache)
}

impl Toolchain {
    pub fn find_or_create(compiler: &OsStr, arguments: &Arguments, settings: &Settings) -> Result<Self> {
        let path = find_program(compiler)?;
        if let Some(option) = arguments.word_size_option.as_ref().filter(|option| *option != "-m32") {
            bail!("{option} asks for another kind of code, and instrcc supports only {}", Processor::ALL_NAMES);
        }
        let instrcc_path = get_instrcc_path()?;
        let get_version = |path: &Path| fs::metadata(path).ok().map(|status| (status.len(), status.modified().ok()));
        let key = (
            &instrcc_path,
            [instrcc_path.clone(), instrcc_path.with_file_name(instrcc_planner::job::PROGRAM)]
                .map(|program| get_version(&program)),
            &path,
            get_version(&path),
            &arguments.toolchain_options,
            &arguments.word_size_option,
        );
        let name = format!("{:016x}", rustc_hash::FxBuildHasher.hash_one((&key, settings)));
        let cache = find_cache_directory();
        if let Some(directory) = cache.as_ref().map(|cache| cache.join(&name))
            && let Ok(config) = Config::read(&directory)
        {
            return Ok(Toolchain { config, directory, temporary: None });
        }

        let config = Config::probe_compiler(&path, arguments, settings)?;
        let in_cache = cache.as_ref().and_then(|cache| tempfile::tempdir_in(cache).ok());
        let new_directory =
            in_cache.map_or_else(tempfile::tempdir, Ok).context("cannot create a temporary directory")?;
        populate_directory(new_directory.path(), &instrcc_path, &config)
            .with_context(|| format!("cannot write in {}", new_directory.path().display()))?;
        if config.get_prebuilt_runtimes().is_none() {
            let store = cache
                .as_ref()
                .map(|cache| cache.join(format!("runtime-{:016x}", rustc_hash::FxBuildHasher.hash_one(key))));
            share_runtimes(new_directory.path(), store, || compile_runtimes(new_directory.path(), &config, arguments))?;
        }
        // Of several builds that get here at once, one renames its directory, and the others use that.
        let cached_directory = cache.map(|cache| cache.join(name)).filter(|cached_directory| {
            fs::rename(new_directory.path(), cached_directory).is_ok() || Config::read(cached_directory).is_ok()
        });
        Ok(match cached_directory {
            Some(directory) => Toolchain { config, directory, temporary: None },
            None => Toolchain { config, directory: new_directory.path().to_owned(), temporary: Some(new_directory) },
        })
    }

    pub fn get_directory(&self) -> &Path {
        &self.directory
    }

    pub fn is_temporary(&self) -> bool {
        self.temporary.is_some()
    }

    /// `-u` resolves the runtime's weak references to the C library.
    pub fn list_static_link_options(&self) -> impl Iterator<Item = OsString> {
        let is_in_libc = |symbol: &&str| !(self.config.has_musl && *symbol == "on_exit");
        let symbols = instrcc_runtime::REQUIRED_LIBC_SYMBOLS.into_iter().filter(is_in_libc);
        symbols.map(|symbol| format!("-Wl,-u,{symbol}").into())
    }

    pub fn get_runtime_path(&self, for_library: bool) -> PathBuf {
        self.directory.join(RUNTIMES[usize::from(for_library)])
    }
}

fn populate_directory(directory: &Path, instrcc_path: &Path, config: &Config) -> Result<()> {
    fs::set_permissions(directory, fs::Permissions::from_mode(0o755))?;
    symlink(instrcc_path, directory.join(HOOK_NAME))?;
    for (name, object) in RUNTIMES.into_iter().zip(config.get_prebuilt_runtimes().into_iter().flatten()) {
        fs::write(directory.join(name), object)?;
    }
    Ok(fs::write(directory.join(CONFIG), serde_json::to_vec(config)?)?)
}

/// Compiling takes seconds. So parallel jobs wait for the first, and builds with other settings use its result.
fn share_runtimes(directory: &Path, store: Option<PathBuf>, compile: impl FnOnce() -> Result<()>) -> Result<()> {
    let lock_store = |store: PathBuf| {
        let lock_file = fs::create_dir_all(&store).and_then(|()| fs::File::open(&store)).ok()?;
        flock(&lock_file, FlockOperation::LockExclusive).ok().map(|()| (store, lock_file))
    };
    let Some((store, _lock_file)) = store.and_then(lock_store) else { return compile() };
    if RUNTIMES.iter().all(|name| fs::copy(store.join(name), directory.join(name)).is_ok()) {
        return Ok(());
    }
    compile()?;
    for name in RUNTIMES {
        // A hard link appears atomically. Without one, the next build only compiles again.
        let _ = fs::hard_link(directory.join(name), store.join(name));
    }
    Ok(())
}

fn compile_runtimes(directory: &Path, config: &Config, arguments: &Arguments) -> Result<()> {
    /// Debian has the kernel's headers for both modes here, and links them only in `gcc-multilib`.
    const KERNEL_HEADERS: &str = "-idirafter/usr/include/x86_64-linux-gnu";
    let compiler = &config.compiler;
    let (flags, package): (&[&str], _) = match config.processor {
        Processor::X86_64 => (&[], "libc6-dev-amd64-cross"),
        Processor::X86 => (&["-m32", "-march=i686", KERNEL_HEADERS], "libc6-dev-i386"),
        // The helpers for atomic operations are in a library that a program may be linked without.
        Processor::Aarch64 => (&["-mno-outline-atomics"], "libc6-dev-arm64-cross"),
        Processor::Riscv64 => (&["-mno-relax"], "libc6-dev-riscv64-cross"),
    };
    let source = tempfile::tempdir_in(directory)?;
    instrcc_runtime::SOURCE.extract(&source)?;
    for (name, variant) in RUNTIMES.into_iter().zip(instrcc_runtime::VARIANTS) {
        let mut command = Command::new(compiler);
        command
            .args(&arguments.toolchain_options)
            .args(flags)
            .arg(variant)
            .args(instrcc_runtime::X86_FLAGS.iter().filter(|_| config.processor.is_x86()))
            .args(instrcc_runtime::FLAGS);
        command
            .args(["-c", "-x", "c"])
            .arg(source.path().join(instrcc_runtime::MAIN_SOURCE))
            .arg("-o")
            .arg(directory.join(name));
        let output = capture_output(command.stdin(Stdio::null()))?;
        if !output.status.success() {
            let messages = String::from_utf8_lossy(&output.stderr);
            let cause = messages.lines().find(|line| line.contains("error")).unwrap_or_default();
            bail!(
                "{} cannot build the runtime, which needs the target's C headers ({package} on Debian): {cause}",
                compiler.display()
            );
        }
    }
    Ok(())
}
