//! `instrcc rustc`, which is also what Cargo runs for each crate.

use super::build_script;
use super::cargo::{INNER_WRAPPER_VARIABLE, INSTRCC_ID_VARIABLE, SETTINGS_ID_VARIABLE};
use super::cargo_profiles::HOST_CRATES_DIFFER_VARIABLE;
use super::codegen::{CrateInfo, find_printed_ir, get_print_ir_option};
use super::jobs::connect_to_jobserver;
use super::libllvm::TargetOptions;
use super::libraries::{Input, convert_members};
use super::link::{DEFAULT_LINKER, LinkerConfig};
use super::rustc_arguments::RustcArguments;
use super::rustc_version::RustcVersion;
use crate::build::Settings;
use crate::build::linker_wrapper::{LinkerWrapper, RUSTC_WRAPPER_DIRECTORY};
use crate::process::{capture_output, exec_command, run_command};
use anyhow::{Context, Result, ensure};
use instrcc_planner::processor::Processor;
use instrcc_profile::model::code::Level;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// `--print` requests that do not stop the compilation.
const PRINTED_WHILE_LINKING: [&str; 2] = ["link-args", "native-static-libs"];
/// The name of a crate that is read from standard input.
const STDIN_CRATE_NAME: &str = "rust_out";

/// One run of rustc.
struct Compilation<'a> {
    /// The compiler, without the wrappers before it, and its arguments.
    command_line: &'a [OsString],
    arguments: RustcArguments,
}

pub fn run_rustc(settings: &Settings, command_line: &[OsString]) -> Result<ExitStatus> {
    // Cargo puts its workspace wrapper, such as clippy-driver, before the compiler.
    let is_compiler =
        |argument: &OsString| Path::new(argument).extension() != Some("rs".as_ref()) && which::which(argument).is_ok();
    let compiler_index = usize::from(command_line.get(1).is_some_and(is_compiler));
    let compilation = Compilation {
        command_line: &command_line[compiler_index..],
        arguments: RustcArguments::parse(&command_line[compiler_index + 1..]),
    };
    let mut wrapped_command = std::env::var_os(INNER_WRAPPER_VARIABLE)
        .filter(|wrapper| !wrapper.is_empty())
        .into_iter()
        .chain(command_line.to_vec());
    let mut command = Command::new(wrapped_command.next().unwrap_or_default());
    command.args(wrapped_command);

    let arguments = &compilation.arguments;
    let only_prints = arguments.get_values("--print").any(|request| !PRINTED_WHILE_LINKING.contains(&request));
    let makes_code = (arguments.has_output("link") || arguments.has_output("obj")) && !only_prints;
    let is_plain = !makes_code || arguments.has_crate_type("proc-macro") || build_script::is_running();
    let Some(source) = arguments.get_source().filter(|_| !is_plain) else { return Err(exec_command(&mut command)) };
    if arguments.get_value("--crate-name").is_some_and(|name| name.starts_with(build_script::CRATE_NAME_PREFIX)) {
        return compilation.compile_build_script(&mut command);
    }
    if compilation.is_host_library() {
        let exit_status = run_command(&mut command)?;
        if exit_status.success() {
            compilation.add_variable_dependency(&compilation.get_output_stem()?, HOST_CRATES_DIFFER_VARIABLE)?;
        }
        return Ok(exit_status);
    }
    ensure!(settings.level != Some(Level::Source), "rustc provides only optimized IR; use --level=ir or --level=asm");
    compilation.compile_crate(&mut command, &compilation.describe_crate(settings, source)?)
}

/// Runs rustc, and removes the wrapper's directory. Ctrl-C also reaches rustc, so until then it only ends that.
fn run_and_clean_up(command: &mut Command, linker_wrapper: LinkerWrapper) -> Result<ExitStatus> {
    let is_cleaned_up = Arc::new(AtomicBool::new(false));
    signal_hook::flag::register_conditional_default(signal_hook::consts::SIGINT, is_cleaned_up.clone())?;
    let exit_status = run_command(command);
    drop(linker_wrapper);
    is_cleaned_up.store(true, Ordering::Relaxed);
    Ok(exit_status?)
}

fn join_option(option: &str, value: &Path) -> OsString {
    [option.as_ref(), value.as_os_str()].join(OsStr::new(""))
}

impl Compilation<'_> {
    /// Whether only build scripts and procedural macros use this crate.
    fn is_host_library(&self) -> bool {
        let is_library = ["lib", "rlib", "dylib"].iter().any(|crate_type| self.arguments.has_crate_type(crate_type));
        let lacks_option = |name: &&str| self.arguments.get_codegen_value(name).is_none();
        is_library
            && ["opt-level", "debuginfo"].iter().all(lacks_option)
            && std::env::var_os(HOST_CRATES_DIFFER_VARIABLE).is_some()
    }

    fn describe_crate(&self, settings: &Settings, source: &Path) -> Result<LinkerConfig> {
        let (arguments, version) = (&self.arguments, RustcVersion::find_or_query(self.command_line)?);
        let triple = arguments.get_value("--target").unwrap_or(&version.host_triple);
        let processor = Processor::from_triple(triple)
            .with_context(|| format!("the target is {triple}, and instrcc supports only {}", Processor::ALL_NAMES))?;

        let llvm_arguments = arguments.get_codegen_values("llvm-args").flat_map(str::split_whitespace);
        let get_owned_value = |name| arguments.get_codegen_value(name).map(str::to_owned);
        let target = TargetOptions {
            library_path: version.llvm_library.clone(),
            // The rewriter's input and probes are in AT&T syntax.
            llvm_arguments: llvm_arguments
                .filter(|argument| !argument.contains("x86-asm-syntax"))
                .map(str::to_owned)
                .collect(),
            processor,
            cpu: get_owned_value("target-cpu"),
            code_model: get_owned_value("code-model"),
            is_position_independent: !matches!(
                arguments.get_codegen_value("relocation-model"),
                Some("static" | "dynamic-no-pic")
            ),
            optimization_level: arguments.get_codegen_value("opt-level").map_or(0, |level| level.parse().unwrap_or(2)),
        };
        let crate_info = CrateInfo {
            source: std::path::absolute(source)?,
            compiler: format!("rustc {}", version.release),
            flags: arguments.format_flags(),
            llvm_version: version.llvm_version,
            target,
            keeps_debug_info: arguments
                .get_codegen_value("debuginfo")
                .is_some_and(|level| !["0", "none"].contains(&level)),
            prefix_maps: arguments.get_prefix_maps(),
        };
        let default_linker = match arguments.get_codegen_value("linker-flavor") {
            Some("ld") => "ld",
            Some("ld.lld") => "lld",
            _ => DEFAULT_LINKER,
        };
        Ok(LinkerConfig {
            settings: settings.clone(),
            linker: arguments.get_codegen_value("linker").unwrap_or(default_linker).into(),
            crate_info,
            has_lto: arguments
                .get_codegen_value("lto")
                .is_some_and(|kind| !["off", "no", "n", "false"].contains(&kind)),
            has_musl: triple.contains("musl"),
        })
    }

    fn compile_crate(&self, command: &mut Command, config: &LinkerConfig) -> Result<ExitStatus> {
        let linker_wrapper =
            LinkerWrapper::new(RUSTC_WRAPPER_DIRECTORY, config.linker.file_name().unwrap_or_default(), config)?;
        if self.arguments.get_codegen_value("linker").is_some() {
            command.arg(join_option("-Clinker=", &linker_wrapper.path));
        } else {
            // With -Clinker, rustc would no longer use the lld that it ships.
            let search_path = std::env::var_os("PATH").unwrap_or_default();
            let directories =
                [linker_wrapper.path.with_file_name("")].into_iter().chain(std::env::split_paths(&search_path));
            command.env("PATH", std::env::join_paths(directories)?);
        }
        // A procedural macro can load an instrumented dylib. Its profile goes away with the wrapper's directory.
        command.env("INSTRCC_OUT", linker_wrapper.path.with_file_name("%p"));
        command.arg(get_print_ir_option(config.crate_info.llvm_version));
        // Lower levels lack the full names of inlined functions. Split DWARF would need rustc's own code generator.
        let has_full_debug_info = matches!(self.arguments.get_codegen_value("debuginfo"), Some("2" | "full"));
        command.args((!has_full_debug_info).then_some("-Cdebuginfo=limited"));
        command.args(self.arguments.get_codegen_value("split-debuginfo").map(|_| "-Csplit-debuginfo=off"));
        let exit_status = run_and_clean_up(command, linker_wrapper)?;
        if exit_status.success() {
            let stem = self.get_output_stem()?;
            self.complete_outputs(config, &stem)?;
            let mut crate_types = self.arguments.get_list_items("--crate-type").peekable();
            let is_rlib_only = crate_types.peek().is_some() && crate_types.all(|kind| ["lib", "rlib"].contains(&kind));
            self.add_variable_dependency(&stem, if is_rlib_only { INSTRCC_ID_VARIABLE } else { SETTINGS_ID_VARIABLE })?;
        }
        Ok(exit_status)
    }

    fn compile_build_script(&self, command: &mut Command) -> Result<ExitStatus> {
        let exit_status = run_command(command)?;
        if exit_status.success() && std::env::var_os(INSTRCC_ID_VARIABLE).is_some() {
            let stem = self.get_output_stem()?;
            build_script::install_launcher(&self.arguments.get_output_directory().join(&stem))?;
            self.add_variable_dependency(&stem, INSTRCC_ID_VARIABLE)?;
        }
        Ok(exit_status)
    }

    fn get_crate_name(&self) -> Result<String> {
        Ok(match self.arguments.get_value("--crate-name") {
            Some(name) => name.to_owned(),
            None if self.arguments.get_source() == Some(Path::new("-")) => STDIN_CRATE_NAME.to_owned(),
            None => {
                let mut query = Command::new(&self.command_line[0]);
                let answer = capture_output(query.args(&self.command_line[1..]).arg("--print=crate-name"))?;
                String::from_utf8(answer.stdout)?.trim_end().to_owned()
            }
        })
    }

    fn add_extra_filename(&self, name: &str) -> String {
        format!("{name}{}", self.arguments.get_codegen_value("extra-filename").unwrap_or_default())
    }

    /// The common start of the output files' names. A library is named after its crate instead.
    fn get_output_stem(&self) -> Result<String> {
        let output_stem =
            self.arguments.get_output_path().and_then(|path| Some(path.file_stem()?.to_str()?.to_owned()));
        Ok(self.add_extra_filename(&output_stem.map_or_else(|| self.get_crate_name(), Ok)?))
    }

    /// Replaces the printed IR in each output that the linker did not make.
    fn complete_outputs(&self, config: &LinkerConfig, stem: &str) -> Result<()> {
        let (directory, crate_info) = (self.arguments.get_output_directory(), &config.crate_info);
        let library_name = self.add_extra_filename(&self.get_crate_name()?);
        let archives = ["rlib", "a"].map(|extension| directory.join(format!("lib{library_name}.{extension}")));
        let explicit_output = self.arguments.get_explicit_output("link").map(Path::to_owned);
        for path in explicit_output.iter().chain(&archives).filter(|path| path.is_file()) {
            let archive = Input::open(path)?;
            let members = archive.list_members()?;
            let is_rlib = members.iter().any(|member| member.name.ends_with(".rmeta"));
            if members.iter().all(|member| find_printed_ir(&member.bytes).is_none()) {
                continue;
            }
            let compile_member = |member: &[u8]| {
                find_printed_ir(member).map(|ir| crate_info.compile_to_fat_object(ir, true)).transpose()
            };
            let result = match is_rlib {
                true => convert_members(connect_to_jobserver().as_ref(), &[(&archive, path)], compile_member),
                false => config.instrument_static_library(&archive),
            };
            // A build system must not take the incomplete library for up to date.
            result.inspect_err(|_| drop(fs::remove_file(path))).with_context(|| crate_info.get_source_name())?;
        }
        for (kind, extension) in
            [("asm", "s"), ("obj", "o")].into_iter().filter(|(kind, _)| self.arguments.has_output(kind))
        {
            let mut paths = Vec::from_iter(self.arguments.get_explicit_output(kind).map(PathBuf::from));
            paths.extend(fs::read_dir(&directory)?.flatten().map(|entry| entry.path()).filter(|path| {
                let name = path.file_name().unwrap_or_default().to_string_lossy().replace('-', "_");
                name.starts_with(&format!("{}.", stem.replace('-', "_")))
                    && path.extension() == Some(extension.as_ref())
            }));
            for path in paths.iter().filter(|path| path.is_file()) {
                if let Some(ir) = find_printed_ir(&fs::read(path)?) {
                    let contents =
                        if kind == "asm" { crate_info.compile_to_assembly(ir) } else { config.instrument_object(ir) };
                    fs::write(path, contents?).with_context(|| format!("cannot write {}", path.display()))?;
                }
            }
        }
        Ok(())
    }

    /// Makes Cargo compile the crate again when `variable` changes.
    fn add_variable_dependency(&self, stem: &str, variable: &str) -> Result<()> {
        let Some(value) = std::env::var(variable).ok().filter(|_| self.arguments.has_output("dep-info")) else {
            return Ok(());
        };
        let default_path = self.arguments.get_output_directory().join(format!("{stem}.d"));
        let path = self.arguments.get_explicit_output("dep-info").unwrap_or(&default_path);
        let file = fs::OpenOptions::new().append(true).open(path);
        file.and_then(|mut file| writeln!(file, "\n# env-dep:{variable}={value}"))
            .with_context(|| format!("cannot write {}", path.display()))
    }
}
