//! Instruments the C, C++ and assembly that a build script compiles.
//!
//! Cargo runs a launcher in place of the script. It points the compiler variables and the `PATH` at wrappers, which
//! make fat objects: plain objects with the instrumented form inside. So the programs that a build script links and runs
//! stay plain, and so do other build scripts that use its library.

use super::cargo::SETTINGS_ID_VARIABLE;
use super::fat_object::{Embedding, Section};
use crate::build::arguments::{Arguments, Goal};
use crate::build::assembler::{Assembler, Input};
use crate::build::{CompilerCommand, Settings, find_compiler_index};
use crate::compiler_aliases::OWN_NAME;
use crate::process::{exec_command, get_instrcc_path, run_command};
use anyhow::{Context, Result};
use instrcc_profile::model::code::Level;
use object::{Object, ObjectSymbol};
use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

pub const CRATE_NAME_PREFIX: &str = "build_script_";
/// Tells the assembler hook to make a fat object.
const FAT_OBJECT_VARIABLE: &str = "INSTRCC_FAT_OBJECT";
/// Set while the launcher runs a script: a file that exists once the script has compiled an object.
const STAMP_VARIABLE: &str = "INSTRCC_BUILD_SCRIPT_STAMP";
const EXECUTABLE_EXTENSION: &str = "instrcc-build-script";
const COMPILER_NAMES: [&str; 6] = ["cc", "c++", "gcc", "g++", "clang", "clang++"];

/// Whether this process descends from a build script, whose trial compilations of Rust stay plain.
pub fn is_running() -> bool {
    std::env::var_os(STAMP_VARIABLE).is_some()
}

pub fn is_build_script(program: &Path) -> bool {
    program.extension() == Some(EXECUTABLE_EXTENSION.as_ref())
}

/// Writes a shell script that runs `instrcc program ARGUMENTS`, after the variable assignments in `prefix`.
fn write_wrapper(path: &Path, prefix: &[u8], program: &Path) -> Result<()> {
    let command = shlex::bytes::try_join([get_instrcc_path()?.as_os_str().as_bytes(), program.as_os_str().as_bytes()])?;
    fs::write(path, [b"#!/bin/sh\n", prefix, b"exec ", &command, b" \"$@\"\n"].concat())
        .and_then(|()| fs::set_permissions(path, fs::Permissions::from_mode(0o755)))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Renames the compiled script at `path`, and puts the launcher there.
pub fn install_launcher(path: &Path) -> Result<()> {
    let executable = std::path::absolute(path.with_added_extension(EXECUTABLE_EXTENSION))?;
    fs::rename(path, &executable).with_context(|| format!("cannot rename {}", path.display()))?;
    write_wrapper(path, b"", &executable)
}

/// Whether the `cc` crate reads a compiler from this variable: `CC`, `TARGET_CC`, `HOST_CC`, `CC_<target>`, or those of `CXX`.
fn is_compiler_variable(name: &str) -> bool {
    let is_for_target = |suffix: &str| suffix.contains("linux");
    let name = name.strip_prefix("TARGET_").or(name.strip_prefix("HOST_")).unwrap_or(name);
    ["CC", "CXX"]
        .iter()
        .any(|tool| name.strip_prefix(tool).is_some_and(|suffix| suffix.is_empty() || is_for_target(suffix)))
}

pub fn run_build_script(command_line: &[OsString]) -> Result<ExitStatus> {
    let output_directory = PathBuf::from(std::env::var_os("OUT_DIR").context("OUT_DIR is not set for a build script")?);
    // CMake caches the compiler's path, so the directory is the same in each run.
    let directory = output_directory.with_file_name("instrcc-compilers");
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    // A compiler cache that poses as `cc` searches the PATH for the real one.
    let restore_path = [b"PATH=", &*shlex::bytes::try_quote(search_path.as_bytes())?, b" "].concat();
    let wrap_compiler = |subdirectory: &str, compiler: &str| {
        let Ok(program) = which::which(compiler) else { return Ok(None) };
        let wrapper = directory.join(subdirectory).join(program.file_name().unwrap_or_default());
        fs::create_dir_all(directory.join(subdirectory))?;
        write_wrapper(&wrapper, &restore_path, &program).map(|()| Some(wrapper))
    };
    let mut command = Command::new(&command_line[0]);
    for name in COMPILER_NAMES {
        wrap_compiler("path", name)?;
    }
    for (name, value) in std::env::vars_os() {
        let (Some(name), Some(value)) = (name.to_str().filter(|name| is_compiler_variable(name)), value.to_str())
        else {
            continue;
        };
        // As in the `cc` crate, the value is a path, or else words with a compiler cache first and options last.
        let words = if Path::new(value).is_file() { vec![value] } else { Vec::from_iter(value.split_whitespace()) };
        let words = &words[find_compiler_index(&Vec::from_iter(words.iter().map(OsString::from)))..];
        if let [compiler, options @ ..] = words
            && !Path::new(compiler).ends_with(OWN_NAME)
            && let Some(wrapper) = wrap_compiler(name, compiler)?
        {
            let words = [wrapper.as_os_str()].into_iter().chain(options.iter().map(OsStr::new));
            command.env(name, Vec::from_iter(words).join(OsStr::new(" ")));
        }
    }
    let directories = [directory.join("path")].into_iter().chain(std::env::split_paths(&search_path));
    let stamp = directory.join("compiled");
    command.args(&command_line[1..]).env("PATH", std::env::join_paths(directories)?).env(STAMP_VARIABLE, &stamp);
    // The script can load an instrumented dylib, whose counts do not belong in the user's profile.
    command.env("INSTRCC_OUT", directory.join("prof.out"));
    let exit_status = run_command(&mut command)?;
    if stamp.exists() {
        println!("\ncargo:rerun-if-env-changed={SETTINGS_ID_VARIABLE}");
    }
    Ok(exit_status)
}

/// Runs a compiler for a build script. Returns `None` outside of one.
pub fn run_native_compiler(settings: &Settings, command_line: &[OsString]) -> Option<Result<ExitStatus>> {
    let stamp = std::env::var_os(STAMP_VARIABLE)?;
    let arguments = Arguments::parse(&command_line[1..]);
    // The level applies to Rust alone, because gcc makes no IR.
    let settings = Settings { level: Some(Level::Asm), ..settings.clone() };
    let is_instrumentable = arguments.goal == Goal::Object && !arguments.uses_lto;
    // Code that instrcc refuses, such as for another target, is compiled as it is. The link lists it as not instrumented.
    let Some(Ok(mut build)) = is_instrumentable.then(|| CompilerCommand::new(&settings, command_line)) else {
        return Some(Err(exec_command(Command::new(&command_line[0]).args(&command_line[1..]))));
    };
    // The cache key would be that of an instrumented object.
    build.command.env(FAT_OBJECT_VARIABLE, "1").env("CCACHE_DISABLE", "1");
    Some(
        fs::write(&stamp, "")
            .with_context(|| format!("cannot write {}", stamp.display()))
            .and_then(|()| build.run_compiler()),
    )
}

/// Whether the assembler hook runs under [`run_native_compiler`].
pub fn is_fat_object_requested() -> bool {
    std::env::var_os(FAT_OBJECT_VARIABLE).is_some()
}

/// Replaces the instrumented object that `assembler` made from `input` with a plain one that contains it.
pub fn convert_to_fat_object(assembler: &Assembler, mut input: Input) -> Result<()> {
    let path = assembler.get_output_path()?;
    let instrumented = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let embedding = Embedding::new(&[(Section::InstrumentedObject, &instrumented)])?;
    input.bytes.splice(..0, embedding.directives.bytes());
    assembler.assemble_plain_object(&input)
}

/// Returns the instrumented form of a fat object, unless a tool such as `objcopy` or `ld -r` has changed its symbols.
pub fn find_instrumented_object(fat_object: &[u8]) -> Option<&[u8]> {
    let instrumented = Section::InstrumentedObject.read(fat_object)?;
    let list_definitions = |bytes| {
        let object = object::File::parse(bytes).ok()?;
        let definitions = object.symbols().filter(|symbol| symbol.is_global() && !symbol.is_undefined());
        definitions.map(|symbol| symbol.name_bytes().ok()).collect::<Option<BTreeSet<_>>>()
    };
    (list_definitions(fat_object)? == list_definitions(instrumented)?).then_some(instrumented)
}
