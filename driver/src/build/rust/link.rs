//! The linker wrapper for rustc. It replaces each input with its instrumented form, and adds the runtime.

use super::codegen::{CrateInfo, Instrumenter};
use super::fat_object::Section;
use super::jobs::map_in_parallel;
use super::libraries::{Input, Uninstrumented, convert_members};
use crate::build::arguments::{Arguments, Goal};
use crate::build::linker_arguments::{find_input_files, parse_items};
use crate::build::linker_wrapper::{get_wrapper_path, write_response_file};
use crate::build::toolchain::Toolchain;
use crate::build::{CompilerCommand, Settings};
use crate::process::{create_temporary_directory, run_command};
use anyhow::{Context, Result};
use instrcc_planner::processor::Processor;
use serde::{Deserialize, Serialize};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

pub const DEFAULT_LINKER: &str = "cc";

/// What `instrcc rustc` tells the linker wrapper.
#[derive(Serialize, Deserialize)]
pub struct LinkerConfig {
    pub settings: Settings,
    /// The real linker: a path, or a name to search for.
    pub linker: PathBuf,
    pub crate_info: CrateInfo,
    /// Link-time optimization compiles `std` together with the crate.
    pub has_lto: bool,
    pub has_musl: bool,
}

impl LinkerConfig {
    /// Whether the linker takes `ld`'s options and not a C compiler's. rustc decides this by the name too.
    fn is_direct_linker(&self) -> bool {
        let stem = self.linker.file_stem().unwrap_or_default().to_string_lossy();
        matches!(stem.rsplit('-').next(), Some("ld" | "lld" | "mold" | "wild"))
    }

    fn find_toolchain(&self, linker_arguments: &Arguments) -> Result<Toolchain> {
        if !self.is_direct_linker() {
            return Toolchain::find_or_create(self.linker.as_os_str(), linker_arguments, &self.settings);
        }
        let is_32_bit = self.crate_info.target.processor == Processor::X86;
        let arguments = Arguments::parse(is_32_bit.then(|| "-m32".into()).as_slice());
        Toolchain::find_or_create(DEFAULT_LINKER.as_ref(), &arguments, &self.settings)
    }

    /// A static library is linked without rustc, so it gets its probes at once.
    pub fn instrument_static_library(&self, library: &Input) -> Result<()> {
        let toolchain = self.find_toolchain(&Arguments::parse(&[]))?;
        let instrumenter =
            Instrumenter { config: &toolchain.config, is_for_library: true, crate_info: &self.crate_info };
        convert_members(None, &[(library, &library.path)], |member| instrumenter.instrument_file(member))
    }

    /// The same for an object of `--emit=obj`.
    pub fn instrument_object(&self, ir: &[u8]) -> Result<Vec<u8>> {
        let toolchain = self.find_toolchain(&Arguments::parse(&[]))?;
        Instrumenter { config: &toolchain.config, is_for_library: true, crate_info: &self.crate_info }.instrument_ir(ir)
    }
}

/// Removes the wrapper's directory from the `PATH`, so that the real linker is found, also by a script that runs it.
/// Temporary files go into that directory, which `instrcc rustc` removes even if the link is interrupted.
fn prepare_environment() -> Result<()> {
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    let directories =
        std::env::split_paths(&search_path).filter(|directory| Some(&**directory) != get_wrapper_path().parent());
    let search_path = std::env::join_paths(directories)?;
    // SAFETY: no other thread has started.
    unsafe {
        std::env::set_var("PATH", search_path);
        std::env::set_var("TMPDIR", get_wrapper_path().with_file_name(""));
    }
    Ok(())
}

pub fn run_linker(config: &LinkerConfig, given_arguments: &[OsString]) -> Result<ExitStatus> {
    prepare_environment()?;
    // lld reads its flavor before it expands a response file.
    let (flavor, arguments) =
        given_arguments.split_at(if given_arguments.starts_with(&["-flavor".into()]) { 2 } else { 0 });
    let parsed_arguments = Arguments::parse(arguments);
    let is_for_library = parsed_arguments.goal == Goal::SharedLibrary;
    let mut toolchain = config.find_toolchain(&parsed_arguments)?;
    toolchain.config.has_musl |= config.has_musl;
    let instrumenter = Instrumenter { config: &toolchain.config, is_for_library, crate_info: &config.crate_info };
    let scratch = create_temporary_directory()?;

    let (mut arguments, mut uninstrumented) = replace_inputs(&instrumenter, arguments, scratch.path())?;
    let (prebuilt_name, reason) = match config.has_lto {
        true => ("compiler_builtins", "it is prebuilt"),
        false => ("std", "it is prebuilt, apart from what your code inlines or instantiates"),
    };
    uninstrumented.insert(0, (prebuilt_name.to_owned(), reason));
    uninstrumented.dedup();
    let list_path = scratch.path().join("uninstrumented.o");
    fs::write(&list_path, instrumenter.list_uninstrumented_code(&uninstrumented)?)?;
    arguments.insert(0, list_path.into());

    // rustc names the C library itself, so the compiler wrapper does not recognize a static link.
    let is_static = arguments.iter().any(|argument| argument == "-static" || argument == "-static-pie");
    let static_options = Vec::from_iter(toolchain.list_static_link_options().filter(|_| is_static));
    let arguments_path = scratch.path().join("arguments");
    if !config.is_direct_linker() {
        let arguments = write_response_file(&[static_options, arguments].concat(), &arguments_path)?;
        return CompilerCommand::new(&config.settings, &[config.linker.clone().into(), arguments])?.run_compiler();
    }
    let static_options = static_options.iter().flat_map(|option| option.as_bytes().split(|&byte| byte == b',').skip(1));
    arguments.splice(..0, static_options.map(|option| OsStr::from_bytes(option).to_owned()));
    arguments.push(toolchain.get_runtime_path(is_for_library).into());
    Ok(run_command(Command::new(&config.linker).args(flavor).arg(write_response_file(&arguments, &arguments_path)?))?)
}

/// Whether `path` is in the library directory of the sysroot.
fn is_prebuilt(path: &Path) -> bool {
    path.ancestors().skip(3).take(2).any(|directory| directory.ends_with("rustlib"))
}

/// Returns the linker's arguments with instrumented inputs, and the code among those that has no probes.
fn replace_inputs(
    instrumenter: &Instrumenter,
    arguments: &[OsString],
    scratch_directory: &Path,
) -> Result<(Vec<OsString>, Vec<Uninstrumented>)> {
    let items = parse_items(arguments);
    let (mut objects, mut libraries, mut uninstrumented) = (Vec::new(), Vec::new(), Vec::new());
    for (index, path) in find_input_files(&items).into_iter().enumerate() {
        let Some(input) = path.filter(|path| !is_prebuilt(path)).map(|path| Input::open(&path)).transpose()? else {
            continue;
        };
        let is_fat = |bytes: &[u8]| Section::Header.read(bytes).or(Section::InstrumentedObject.read(bytes)).is_some();
        if input.path.extension() == Some("o".as_ref()) {
            objects.push((index, input));
        } else if input.list_members()?.iter().any(|member| is_fat(&member.bytes)) {
            libraries.push((index, input));
        } else {
            uninstrumented.extend(input.find_uninstrumented_code()?);
        }
    }

    let mut arguments = Vec::from_iter(items.iter().map(|item| item.arguments.to_vec()));
    let contents = Vec::from_iter(objects.iter().map(|(_, object)| &*object.bytes));
    let replacements = map_in_parallel(None, &contents, |object| instrumenter.instrument_file(object))?;
    for ((index, _), replacement) in objects.iter().zip(replacements) {
        if let Some(object) = replacement {
            let path = scratch_directory.join(format!("{index}.o"));
            fs::write(&path, object).with_context(|| format!("cannot write {}", path.display()))?;
            arguments[*index] = vec![path.into()];
        }
    }
    let (indices, libraries): (Vec<_>, Vec<_>) = libraries.into_iter().unzip();
    for (index, path) in indices.into_iter().zip(instrumenter.instrument_libraries(&libraries)?) {
        uninstrumented.extend(Input::open(&path)?.find_uninstrumented_code()?);
        arguments[index] = vec![path.into()];
    }
    Ok((arguments.concat(), uninstrumented))
}
