//! instrcc as a linker wrapper. The name of the directory that contains the symbolic link selects LTO or rustc.

use crate::process::create_temporary_directory;
use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use tempfile::TempDir;

pub const LTO_WRAPPER_DIRECTORY: &str = "instrcc-lto-linker";
pub const RUSTC_WRAPPER_DIRECTORY: &str = "instrcc-rustc-linker";
const CONFIG_FILE_NAME: &str = "config.json";

/// A link to instrcc under a linker's name, with a configuration file beside it. Both are removed on drop.
pub struct LinkerWrapper {
    _directory: TempDir,
    pub path: PathBuf,
}

impl LinkerWrapper {
    pub fn new(kind: &str, name: &OsStr, linker_config: &impl Serialize) -> Result<Self> {
        let directory = create_temporary_directory()?;
        let path = std::path::absolute(directory.path())?.join(kind).join(name);
        std::fs::create_dir(directory.path().join(kind))?;
        std::fs::write(path.with_file_name(CONFIG_FILE_NAME), serde_json::to_vec(linker_config)?)?;
        std::os::unix::fs::symlink(std::env::current_exe()?, &path)?;
        Ok(LinkerWrapper { _directory: directory, path })
    }
}

/// The path by which this process was started. The first argument lacks its directory if it was found on the `PATH`.
pub fn get_wrapper_path() -> &'static Path {
    Path::new(OsStr::from_bytes(rustix::param::linux_execfn().to_bytes()))
}

/// Reads the configuration that [`LinkerWrapper::new`] stored.
pub fn read_config<T: DeserializeOwned>() -> Result<T> {
    Ok(serde_json::from_slice(&std::fs::read(get_wrapper_path().with_file_name(CONFIG_FILE_NAME))?)?)
}

/// Writes `arguments` to a response file at `path`, and returns the `@FILE` argument.
pub fn write_response_file(arguments: &[OsString], path: &Path) -> Result<OsString> {
    let mut text = Vec::new();
    for argument in arguments {
        let escape_byte = |&byte: &u8| [b'\\', byte].into_iter().skip(usize::from(!b"\\\"".contains(&byte)));
        text.extend(
            (*b"\"").into_iter().chain(argument.as_encoded_bytes().iter().flat_map(escape_byte)).chain(*b"\"\n"),
        );
    }
    std::fs::write(path, text).context("cannot write a temporary file")?;
    Ok([OsStr::new("@"), path.as_os_str()].join(OsStr::new("")))
}
