//! Asks a rustc for its version and its LLVM library.

use crate::build::toolchain::find_cache_directory;
use crate::process::capture_output;
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::hash::BuildHasher;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

#[derive(Serialize, Deserialize)]
pub struct RustcVersion {
    pub release: String,
    pub host_triple: String,
    pub llvm_version: u32,
    pub llvm_library: PathBuf,
}

/// `None` for rustup's proxy and for scripts, which can run another toolchain each time.
fn find_cache_path(compiler: &OsString) -> Option<PathBuf> {
    let executable = which::which(compiler).ok()?.canonicalize().ok()?;
    let is_in_sysroot =
        executable.ends_with("bin/rustc") && executable.parent()?.with_file_name("lib/rustlib").is_dir();
    let metadata = executable.metadata().ok().filter(|_| is_in_sysroot)?;
    let key = rustc_hash::FxBuildHasher.hash_one((&executable, metadata.len(), metadata.modified().ok()));
    Some(find_cache_directory()?.join(format!("rustc-{key:016x}.json")))
}

impl RustcVersion {
    /// `command_line` starts with the compiler. Starting it takes as long as compiling a small crate, so this is cached.
    pub fn find_or_query(command_line: &[OsString]) -> Result<Self> {
        let cache_path = find_cache_path(&command_line[0]);
        let cached =
            cache_path.as_ref().and_then(|path| serde_json::from_slice::<Self>(&std::fs::read(path).ok()?).ok());
        if let Some(version) = cached.filter(|version| version.llvm_library.is_file()) {
            return Ok(version);
        }
        let version = Self::query_compiler(command_line)?;
        if let Some(path) = cache_path {
            // A missing or partly written file only causes another query.
            let _ = std::fs::write(path, serde_json::to_vec(&version)?);
        }
        Ok(version)
    }

    fn query_compiler(command_line: &[OsString]) -> Result<Self> {
        let (compiler, mut query) = (command_line[0].display(), Command::new(&command_line[0]));
        query.args(command_line.get(1).filter(|argument| argument.as_encoded_bytes().starts_with(b"+")));
        // The dynamic loader names the LLVM library wherever the toolchain keeps it, also behind rustup's proxy.
        query.arg("-vV").env("LD_DEBUG", "libs").env_remove("LD_DEBUG_OUTPUT").stdin(Stdio::null());
        let answer = capture_output(&mut query)?;
        let [version, loader_log] = [&answer.stdout, &answer.stderr].map(|text| String::from_utf8_lossy(text));
        let get_field = |name: &str| {
            let value = version.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
            value.with_context(|| {
                format!("`{compiler} -vV` prints no \"{name}\"; expected a rustc with the LLVM back end")
            })
        };
        let llvm_version = get_field("LLVM version")?.split('.').next().unwrap_or_default().parse()?;
        let mut libraries = loader_log.lines().filter_map(|line| Some(Path::new(line.split_once("calling init: ")?.1)));
        let llvm_library = libraries
            .rfind(|path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"libLLVM")))
            .with_context(|| {
                format!(
                    "{compiler} loads no libLLVM; expected a toolchain with LLVM as a shared library, as from rustup"
                )
            })?;
        Ok(RustcVersion {
            release: get_field("release")?.to_owned(),
            host_triple: get_field("host")?.to_owned(),
            llvm_version,
            llvm_library: llvm_library.to_owned(),
        })
    }
}
