//! clang's `-flto`, where the linker makes the code. The link runs twice: the first only emits the
//! optimized code, and the second links that code, instrumented, instead of the bitcode.

use super::archives;
use super::assembler::Assembler;
use super::invocation::Invocation;
use super::linker_arguments::{self, Item};
use super::linker_wrapper::{LTO_WRAPPER_DIRECTORY, LinkerWrapper, write_response_file};
use super::llvm;
use super::toolchain::{Config, Toolchain};
use crate::process::{self, create_temporary_directory, run_command};
use anyhow::{Context, Result, ensure};
use instrcc_planner::job::is_bitcode;
use instrcc_profile::model::code::Level;
use object::{Object, ObjectSection};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

/// With these, the first link would take code from a cache, or put its own there.
const CACHE_OPTIONS: [&str; 2] = ["thinlto-cache-dir", "plugin-opt=cache-dir"];

#[derive(Serialize, Deserialize)]
pub struct LinkerConfig {
    linker: PathBuf,
    toolchain: PathBuf,
    invocation: Invocation,
}

/// `None` if the compiler refuses the command, and will report that itself.
pub fn create_linker_wrapper(
    compiler: &OsStr,
    given_arguments: &[OsString],
    toolchain: &Toolchain,
    invocation: &Invocation,
) -> Result<Option<LinkerWrapper>> {
    let jobs =
        process::capture_output(Command::new(compiler).arg("-###").args(given_arguments).stdin(Stdio::null()))?.stderr;
    let jobs = String::from_utf8_lossy(&jobs);
    let last = jobs.lines().rfind(|line| line.starts_with(" \"")).and_then(|line| shlex::Shlex::new(line).next());
    let Some(linker) = last.map(PathBuf::from) else { return Ok(None) };
    // clang tells by its name whether a linker needs the plugin.
    let name = linker.file_name().unwrap_or_default().to_owned();
    let linker_config =
        LinkerConfig { linker, toolchain: toolchain.get_directory().to_owned(), invocation: invocation.clone() };
    LinkerWrapper::new(LTO_WRAPPER_DIRECTORY, &name, &linker_config).map(Some)
}

fn read_section(object: &[u8], name: &str) -> Option<Vec<u8>> {
    Some(object::File::parse(object).ok()?.section_by_name(name)?.data().ok()?.to_vec())
}

/// If `path` contains bitcode, returns its replacement in the final link: nothing, or an archive of its other members.
fn remove_bitcode(path: &Path, is_ir: impl Fn(&[u8]) -> bool, directory: &Path) -> Result<Option<Vec<OsString>>> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let Some(mut members) = archives::read_members(path, &bytes)? else { return Ok(is_ir(&bytes).then(Vec::new)) };
    if members.extract_if(.., |member| is_ir(&member.bytes)).count() == 0 {
        return Ok(None);
    }
    if members.is_empty() {
        return Ok(Some(Vec::new()));
    }
    fs::create_dir(directory)?;
    let rest = directory.join(path.file_name().unwrap_or_default());
    archives::write_archive(&rest, &members)?;
    Ok(Some(vec![rest.into()]))
}

/// The same input in a new directory. A thin archive would not find its members from there.
fn create_input_alias(file: &Path, directory: &Path) -> Result<PathBuf> {
    let (alias, bytes) = (directory.join(file.file_name().unwrap_or_default()), fs::read(file)?);
    fs::create_dir(directory)?;
    match bytes.starts_with(b"!<thin>") {
        true => {
            archives::write_archive_without_index(&alias, &archives::read_members(file, &bytes)?.unwrap_or_default())?
        }
        false => std::os::unix::fs::symlink(std::path::absolute(file)?, &alias)?,
    }
    Ok(alias)
}

pub fn run_linker(linker_config: &LinkerConfig, arguments: &[OsString]) -> Result<ExitStatus> {
    let scratch = create_temporary_directory()?;
    let create_link_command = |arguments: &[OsString]| {
        let mut command = Command::new(&linker_config.linker);
        command.arg(write_response_file(arguments, &scratch.path().join("arguments"))?);
        anyhow::Ok(command)
    };
    let items = linker_arguments::parse_items(arguments);
    // lld takes the bitcode of a fat object when it is told to, and the plugin of the GNU linkers always does.
    let is_plugin = |option: &str| option.starts_with("plugin=") && option.contains("LLVMgold");
    let takes_fat =
        items.iter().filter_map(Item::get_option).any(|option| option == "fat-lto-objects" || is_plugin(&option));
    let is_ir = |bytes: &[u8]| is_bitcode(bytes) || (takes_fat && read_section(bytes, ".llvm.lto").is_some());
    let replace_input = |(index, file): (usize, &Option<PathBuf>)| {
        file.as_ref().map_or(Ok(None), |file| remove_bitcode(file, is_ir, &scratch.path().join(index.to_string())))
    };
    let files = linker_arguments::find_input_files(&items);
    let replacements: Vec<_> = files.iter().enumerate().map(replace_input).collect::<Result<_>>()?;
    let Some(first) = replacements.iter().position(Option::is_some) else {
        return Ok(run_command(&mut create_link_command(arguments)?)?);
    };

    let config = Config::read(&linker_config.toolchain)?;
    let partition_directory = scratch.path().join("partitions");
    fs::create_dir(&partition_directory)?;
    let is_lld = linker_config.linker.file_name().is_some_and(|name| name.to_string_lossy().contains("lld"));
    let emits_assembly = config.get_level() == Level::Asm;
    let mut first_link_arguments: Vec<OsString> = Vec::new();
    for (index, item) in items.iter().enumerate() {
        match &files[index] {
            // lld writes a copy of the assembly beside each input.
            Some(file) if is_lld && emits_assembly && replacements[index].is_some() => first_link_arguments
                .push(create_input_alias(file, &scratch.path().join(format!("input{index}")))?.into()),
            _ if item
                .get_option()
                .is_some_and(|option| CACHE_OPTIONS.iter().any(|cache| option.starts_with(cache))) => {}
            _ => first_link_arguments.extend_from_slice(item.arguments),
        }
    }
    let (code, mut output) = (partition_directory.join("code"), scratch.path().join("plain"));
    first_link_arguments
        .push(if emits_assembly { "-plugin-opt=emit-asm" } else { "-plugin-opt=-lto-embed-bitcode=optimized" }.into());
    if emits_assembly && !is_lld {
        output = code;
    } else {
        first_link_arguments.push(["-plugin-opt=obj-path=".as_ref(), code.as_os_str()].join(OsStr::new("")));
    }
    first_link_arguments.extend(["-o".into(), output.into()]);
    let first_link = process::capture_output(&mut create_link_command(&first_link_arguments)?)?;
    if !first_link.status.success() {
        std::io::stderr().write_all(&first_link.stderr)?;
        return Ok(first_link.status);
    }

    let mut partitions: Vec<PathBuf> =
        fs::read_dir(&partition_directory)?.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
    partitions.retain(|partition| partition.metadata().is_ok_and(|status| status.len() > 0));
    partitions.sort_by_key(|path| (path.as_os_str().len(), path.clone()));
    partitions
        .par_iter()
        .try_for_each(|partition| instrument_partition(&config, &linker_config.invocation, partition))?;
    let kept = items.iter().zip(replacements).map(|(item, replacement)| replacement.unwrap_or(item.arguments.to_vec()));
    let mut final_link_arguments: Vec<_> = kept.collect();
    // Where the linker itself would put them, which decides the order of constructors.
    final_link_arguments
        .insert(if is_lld { items.len() } else { first }, partitions.into_iter().map(OsString::from).collect());
    Ok(run_command(&mut create_link_command(&final_link_arguments.concat())?)?)
}

/// Replaces an output of the first link with an instrumented object.
fn instrument_partition(config: &Config, invocation: &Invocation, partition: &Path) -> Result<()> {
    const SOURCE: &str = "<link time>";
    let bytes = fs::read(partition)?;
    let object = match config.get_level() {
        Level::Asm => {
            // The GNU assembler lacks these hints. Without them the linker only folds less.
            let lines = bytes.split_inclusive(|&byte| byte == b'\n').filter(|line| !line.starts_with(b"\t.addrsig"));
            Assembler::instrument_to_object(config, invocation, SOURCE, lines.flatten().copied().collect())?
        }
        Level::Ir | Level::Source => {
            let bitcode = read_section(&bytes, ".llvmbc");
            ensure!(bitcode.is_some(), "the linker left no IR in its objects");
            let mut job = llvm::create_job(config, invocation, SOURCE)?;
            // The linker's own code generator uses these options.
            (job.codegen.level, job.codegen.function_sections, job.codegen.data_sections) =
                (job.codegen.level.max(2), true, true);
            job.codegen.is_position_independent = invocation.for_library;
            llvm::run_job(&job, &bitcode.unwrap_or_default())?
        }
    };
    fs::write(partition, object).context("cannot write a temporary file")
}
