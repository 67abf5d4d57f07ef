//! `instrcc cargo`.

use super::cargo_arguments::CargoArguments;
use super::cargo_config::CargoConfig;
use super::cargo_profiles::{HOST_CRATES_DIFFER_VARIABLE, can_recognize_host_crates};
use crate::build::Settings;
use crate::compiler_aliases::OWN_NAME;
use crate::process::{capture_output, exec_command, get_instrcc_path};
use crate::run::RunArgs;
use anyhow::{Context, Result};
use serde::Deserialize;
use std::ffi::{OsStr, OsString};
use std::hash::{BuildHasher, Hash};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

/// Every crate depends on this variable, so Cargo compiles them again after instrcc is updated.
pub const INSTRCC_ID_VARIABLE: &str = "INSTRCC_CARGO_VERSION_ID";
/// Linked crates depend on this variable, so Cargo links them again when the settings change.
pub const SETTINGS_ID_VARIABLE: &str = "INSTRCC_CARGO_SETTINGS_ID";
/// The user's own rustc wrapper, which instrcc runs rustc through.
pub const INNER_WRAPPER_VARIABLE: &str = "INSTRCC_CARGO_RUSTC_WRAPPER";
const TARGET_SUBDIRECTORY: &str = "instrcc";
/// An alias cannot override one of these.
const BUILT_IN_COMMANDS: [&str; 6] = ["bench", "build", "install", "run", "rustc", "test"];
const MAX_ALIAS_DEPTH: usize = 16;

#[derive(Deserialize)]
struct Metadata {
    target_directory: PathBuf,
    workspace_root: PathBuf,
}

fn format_hash(value: impl Hash) -> String {
    format!("{:016x}", rustc_hash::FxBuildHasher.hash_one(value))
}

/// Identifies the installed instrcc, and the `instrcc-llvm` beside it.
pub fn get_instrcc_id() -> Result<String> {
    let path = get_instrcc_path()?;
    let get_version = |path: &Path| path.metadata().ok().map(|metadata| (metadata.len(), metadata.modified().ok()));
    Ok(format_hash((get_version(&path), get_version(&path.with_file_name(instrcc_planner::job::PROGRAM)), path)))
}

pub fn is_under_instrcc_cargo() -> bool {
    std::env::var_os(SETTINGS_ID_VARIABLE).is_some()
}

/// The variables that make Cargo link with `settings`.
pub fn list_cargo_variables(settings: &Settings) -> Result<impl Iterator<Item = (&'static str, String)>> {
    let instrcc_id = get_instrcc_id()?;
    let ids = [(SETTINGS_ID_VARIABLE, format_hash((settings, &instrcc_id))), (INSTRCC_ID_VARIABLE, instrcc_id)];
    Ok(settings.to_variables().chain(ids))
}

/// Removes the options of `instrcc run` from the part of `arguments` that Cargo interprets, and returns them.
fn extract_run_options(arguments: &mut Vec<OsString>) -> Vec<OsString> {
    let mut options = Vec::new();
    let find_option = |arguments: &[OsString]| {
        let parsed = CargoArguments::parse(arguments);
        parsed.iter_items().map(|item| item.span.start).find_map(|start| {
            Some(start..arguments.len().min(start + RunArgs::count_option_arguments(&arguments[start])?))
        })
    };
    while let Some(span) = find_option(arguments) {
        options.extend(arguments.drain(span));
    }
    options
}

fn load_config(parsed: &CargoArguments) -> Result<(PathBuf, CargoConfig)> {
    let working_directory = std::env::current_dir()?.join(parsed.get_value("-C").unwrap_or_default());
    let config = CargoConfig::load(&working_directory, parsed.find_all("--config").map(|item| &*item.value));
    Ok((working_directory, config))
}

/// An alias can name the manifest or the target directory, and decides whether a program runs. Returns `None` if the
/// expansion does not end.
fn expand_aliases(mut arguments: Vec<OsString>) -> Result<Option<Vec<OsString>>> {
    for _ in 0..MAX_ALIAS_DEPTH {
        let parsed = CargoArguments::parse(&arguments);
        if let Some(subcommand) = parsed.get_subcommand()
            && let Some(name) = subcommand.value.to_str().filter(|name| !BUILT_IN_COMMANDS.contains(name))
            && let Some(expansion) = load_config(&parsed)?.1.get_alias(name)
        {
            arguments.splice(subcommand.span.clone(), expansion.into_iter().map(OsString::from));
        } else {
            return Ok(Some(arguments));
        }
    }
    Ok(None)
}

pub fn run_cargo(settings: &Settings, command_line: &[OsString]) -> Result<ExitStatus> {
    let (cargo, mut remaining_arguments) = (&command_line[0], command_line[1..].to_vec());
    let mut run_options = extract_run_options(&mut remaining_arguments);
    let mut arguments = expand_aliases(remaining_arguments)?.unwrap_or_default();
    // Other commands have options of the same names, such as `cargo update --precise`.
    if !run_options.is_empty() && !is_running_programs(&CargoArguments::parse(&arguments)) {
        (run_options, arguments) = (Vec::new(), expand_aliases(command_line[1..].to_vec())?.unwrap_or_default());
    }
    let parsed = CargoArguments::parse(&arguments);
    if parsed.get_subcommand().is_none() || parsed.has_option("--help") {
        return Err(exec_command(Command::new(cargo).args(&command_line[1..])));
    }

    let ((working_directory, config), metadata) = (load_config(&parsed)?, query_metadata(cargo, &parsed)?);
    let plain_target_directory = (parsed.get_value("--target-dir").map(PathBuf::from))
        .or(metadata.as_ref().map(|metadata| metadata.target_directory.clone()))
        .unwrap_or_else(|| std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()).into());
    let target_directory = working_directory.join(plain_target_directory).join(TARGET_SUBDIRECTORY);
    // Options take precedence over the variables below.
    for item in parsed.find_all("--target-dir") {
        *arguments[item.span.clone()].last_mut().context("an option has no arguments")? = match item.span.len() {
            1 => ["--target-dir=".as_ref(), target_directory.as_os_str()].join(OsStr::new("")),
            _ => target_directory.clone().into(),
        };
    }
    if let Some(last_config) = parsed.find_all("--config").next_back() {
        let path = serde_json::to_string(&target_directory)?;
        let overrides = ["target-dir", "build-dir"].map(|key| format!("--config=build.{key}={path}").into());
        arguments.splice(last_config.span.end..last_config.span.end, overrides);
    }

    let instrcc = get_instrcc_path()?;
    let prints_report =
        !run_options.is_empty() || (is_running_programs(&parsed) && std::env::var_os("INSTRCC_OUT").is_none());
    let mut command = Command::new(if prints_report { instrcc.as_os_str() } else { cargo });
    if prints_report {
        command.arg("run").args(run_options).arg("--").arg(cargo);
    }
    // Under an outer `instrcc cargo`, the inner wrapper is already set.
    let user_wrapper = config.get_rustc_wrapper();
    command.envs(
        (!user_wrapper.ends_with(OWN_NAME) && user_wrapper != instrcc)
            .then_some((INNER_WRAPPER_VARIABLE, user_wrapper)),
    );
    command.args(arguments).envs(list_cargo_variables(settings)?).env("RUSTC_WRAPPER", &instrcc);
    command.envs(["CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"].map(|name| (name, &target_directory)));
    match metadata.is_some_and(|metadata| has_distinct_host_crates(&metadata, &config)) {
        true => command.env(HOST_CRATES_DIFFER_VARIABLE, "1"),
        false => command.env_remove(HOST_CRATES_DIFFER_VARIABLE),
    };
    Err(exec_command(&mut command))
}

fn has_distinct_host_crates(metadata: &Metadata, config: &CargoConfig) -> bool {
    let manifest =
        std::fs::read_to_string(metadata.workspace_root.join("Cargo.toml")).ok().and_then(|text| text.parse().ok());
    let variables =
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    manifest.is_some_and(|manifest| can_recognize_host_crates(config.iter_tables().chain([&manifest]), variables))
}

fn is_running_programs(arguments: &CargoArguments) -> bool {
    let positionals = Vec::from_iter(arguments.find_all("").filter_map(|item| item.value.to_str()));
    matches!(positionals[..], ["run" | "r" | "test" | "t" | "bench", ..] | ["nextest", "run" | "r" | "bench" | "b", ..])
        && !arguments.has_option("--no-run")
        && !arguments.has_option("--doc")
}

/// `None` if there is no workspace. `cargo install NAME` needs none, and other commands report the cause themselves.
fn query_metadata(cargo: &OsStr, arguments: &CargoArguments) -> Result<Option<Metadata>> {
    if arguments.get_subcommand().is_some_and(|command| command.value == "install") && !arguments.has_option("--path") {
        return Ok(None);
    }
    let mut query = Command::new(cargo);
    query.args(arguments.get_value("+"));
    for option in ["-C", "-Z", "--config"] {
        query.args(arguments.find_all(option).flat_map(|item| [option.as_ref(), item.value.as_os_str()]));
    }
    query.args(["metadata", "--no-deps", "--format-version=1"]).stdin(Stdio::null());
    let installed_manifest = arguments.get_value("--path").map(|directory| Path::new(directory).join("Cargo.toml"));
    if let Some(manifest) = arguments.get_value("--manifest-path").map(PathBuf::from).or(installed_manifest) {
        query.arg("--manifest-path").arg(manifest);
    }
    Ok(serde_json::from_slice(&capture_output(&mut query)?.stdout).ok())
}
