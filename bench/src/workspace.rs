//! Paths from Cargo: the target directory, the sources of dependencies, and the `instrcc` binary.

use crate::process::run_checked;
use anyhow::{Context, Result, anyhow};
use serde::Deserialize;
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

#[derive(Deserialize)]
struct Metadata {
    target_directory: PathBuf,
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    manifest_path: PathBuf,
}

fn create_cargo_command() -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.current_dir(get_root());
    command
}

fn borrow_cached_result<T>(result: &'static Result<T>) -> Result<&'static T> {
    result.as_ref().map_err(|error| anyhow!("{error:#}"))
}

fn get_metadata() -> Result<&'static Metadata> {
    static METADATA: LazyLock<Result<Metadata>> = LazyLock::new(|| {
        let json = run_checked(create_cargo_command().args(["metadata", "--format-version=1"]))?;
        Ok(serde_json::from_str(&json)?)
    });
    borrow_cached_result(&METADATA)
}

/// The root directory of the repository.
pub fn get_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("this package should be in a subdirectory of the workspace")
}

/// Cargo's target directory, which honours `CARGO_TARGET_DIR`.
pub fn get_target_directory() -> Result<&'static Path> {
    Ok(&get_metadata()?.target_directory)
}

/// The directory into which Cargo unpacked the dependency `name`.
pub fn get_package_directory(name: &str) -> Result<&'static Path> {
    let packages = &get_metadata()?.packages;
    let package = packages.iter().find(|package| package.name == name);
    package
        .and_then(|package| package.manifest_path.parent())
        .with_context(|| format!("the workspace does not depend on {name}"))
}

/// Returns the path in `TESTED_INSTRCC`, or else that of the release build, which the first call updates.
/// `instrcc-llvm` is in the same directory.
pub fn get_instrcc_path() -> Result<&'static Path> {
    static BINARY: LazyLock<Result<PathBuf>> = LazyLock::new(|| {
        if let Some(path) = env::var_os("TESTED_INSTRCC") {
            return std::fs::canonicalize(&path).with_context(|| format!("cannot find TESTED_INSTRCC={path:?}"));
        }
        // Separate builds give each package the dependency features that `cargo install` would select.
        for package in ["--package=instrcc", "--package=instrcc-llvm"] {
            run_checked(create_cargo_command().args(["build", "--release", package]))?;
        }
        Ok(get_target_directory()?.join("release/instrcc"))
    });
    Ok(borrow_cached_result(&BINARY)?)
}

/// Builds, once, the `instrcc-llvm` that links to the Rust toolchain's LLVM, and returns its path.
pub fn build_rustc_backend() -> Result<&'static Path> {
    static BINARY: LazyLock<Result<PathBuf>> = LazyLock::new(|| {
        // The flags and the build directory of the workspace's debug build let Cargo reuse its dependencies.
        // The separate target directory keeps the default `instrcc-llvm` from being overwritten.
        let output_directory = get_target_directory()?.join("rustc-backend");
        let mut command = create_cargo_command();
        command.args(["build", "--locked", "--workspace", "--all-targets"]);
        command.args(["--no-default-features", "--features=instrcc-llvm/rustc"]);
        run_checked(
            command.arg("--target-dir").arg(&output_directory).env("CARGO_BUILD_BUILD_DIR", get_target_directory()?),
        )?;
        Ok(output_directory.join("debug/instrcc-llvm"))
    });
    Ok(borrow_cached_result(&BINARY)?)
}
