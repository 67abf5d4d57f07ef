//! Adds the hook, the runtime and the options that they need to a compiler's command line.

use super::arguments::{Arguments, Goal};
use super::compiler_caches::{self, find_compiler_index};
use super::invocation::Invocation;
use super::linker_wrapper::LinkerWrapper;
use super::toolchain::{Config, Family, Toolchain};
use super::{Settings, assembly_output, ir_options, lto};
use crate::process::{exec_command, find_program, run_command};
use anyhow::Result;
use instrcc_profile::model::code::Level;
use std::ffi::OsString;
use std::process::{Command, ExitStatus};

/// A compiler command with instrcc's options added.
pub struct CompilerCommand {
    pub command: Command,
    arguments: Arguments,
    /// `None` where the command makes no code, or is already wrapped.
    toolchain: Option<Toolchain>,
    /// Present if the link can have bitcode among its inputs.
    linker_wrapper: Option<LinkerWrapper>,
}

impl CompilerCommand {
    pub fn new(settings: &Settings, command_line: &[OsString]) -> Result<Self> {
        let compiler = find_compiler_index(command_line);
        crate::compiler_aliases::prefer_real_compiler(&command_line[compiler])?;
        let given_arguments = &command_line[compiler + 1..];
        let arguments = Arguments::parse(given_arguments);
        let mut command = Command::new(&command_line[0]);
        command.args(&command_line[1..=compiler]);
        // A script such as mpicc may lead from one instrcc to another.
        let is_wrapped = arguments.iter_program_directories().any(|directory| Config::read(directory).is_ok());
        if arguments.goal == Goal::NoCode || is_wrapped {
            find_program(&command_line[compiler])?;
            command.args(given_arguments);
            if !is_wrapped && compiler_caches::is_ccache_preprocessing(given_arguments) {
                compiler_caches::add_to_hash(
                    &mut command,
                    &Toolchain::find_or_create(&command_line[compiler], &arguments, settings)?,
                );
            }
            return Ok(CompilerCommand { command, arguments, toolchain: None, linker_wrapper: None });
        }
        let toolchain = Toolchain::find_or_create(&command_line[compiler], &arguments, settings)?;
        let family = toolchain.config.family;
        let is_through_ir = toolchain.config.get_level() != Level::Asm;
        // Bitcode gets its probes when it is compiled or linked.
        let stops_at_ir =
            family != Family::Gcc && (arguments.emits_llvm || (arguments.uses_lto && arguments.goal == Goal::Assembly));
        let invocation = Invocation::from_arguments(&arguments);
        // The user's own -g comes later, and so stays in force.
        let mut prefix = OsString::from("-B");
        prefix.push(toolchain.get_directory().join(""));
        // The comments name the source file, and a line end in its name would end the comment.
        let can_comment =
            !arguments.inputs.iter().any(|(path, _)| path.as_os_str().as_encoded_bytes().contains(&b'\n'));
        let comments = if can_comment { family.get_hints_option() } else { "-fno-verbose-asm" };
        command.args(suppress_unused_warnings(family, vec![prefix, "-g1".into(), comments.into()]));
        // Otherwise -fno-integrated-as makes clang leave out what binutils 2.26 lacks, such as `retain`.
        if matches!(family, Family::Clang { major: 12.. }) && !arguments.uses_external_assembler {
            command.args(suppress_unused_warnings(family, vec!["-fbinutils-version=none".into()]));
        }
        if stops_at_ir {
            command.args(given_arguments);
            return Ok(CompilerCommand { command, arguments, toolchain: None, linker_wrapper: None });
        }
        if is_through_ir {
            command.args(ir_options::pass_ir_files_through(given_arguments, &arguments));
            command.args(suppress_unused_warnings(family, ir_options::list_options(&toolchain.config, &arguments)?));
        } else {
            command.args(given_arguments);
        }
        if family != Family::Gcc {
            command.args(suppress_unused_warnings(family, vec!["-fno-integrated-as".into()]));
            // Options such as -Wall have a use only in clang's own assembler.
            command.args((invocation.has_assembly || is_through_ir).then_some("-Qunused-arguments"));
        }
        // After inline assembly in Intel syntax, clang's listing declares AT&T syntax whichever syntax follows.
        if matches!(family, Family::Clang { major: 14.. })
            && !invocation.has_assembly
            && arguments.codegen_flags.iter().any(|flag| flag == "-masm=intel")
        {
            command.args(suppress_unused_warnings(
                family,
                ["-masm=att", "-Xclang", "-inline-asm=intel"].map(Into::into).into(),
            ));
        }
        if let Goal::Executable | Goal::SharedLibrary = arguments.goal {
            command.arg("-Xlinker").arg(toolchain.get_runtime_path(arguments.goal == Goal::SharedLibrary));
            // gcc omits this from a static link, and musl-gcc from any. The unwinder's search is linear without it.
            command.arg("-Wl,--eh-frame-hdr");
            if arguments.links_static_libc {
                command.args(toolchain.list_static_link_options());
            }
        }
        let may_link_bitcode = family != Family::Gcc
            && arguments.goal >= Goal::PartialLink
            && (arguments.uses_lto || arguments.names_linker);
        let linker_wrapper = if may_link_bitcode {
            lto::create_linker_wrapper(&command_line[compiler], given_arguments, &toolchain, &invocation)?
        } else {
            None
        };
        command.args(
            linker_wrapper.iter().map(|linker| ["--ld-path=".as_ref(), linker.path.as_os_str()].join("".as_ref())),
        );
        invocation.export_to(&mut command)?;
        Ok(CompilerCommand { command, arguments, toolchain: Some(toolchain), linker_wrapper })
    }

    /// Replaces this process with the compiler if nothing is left to do afterwards, so that signals reach it directly.
    pub fn exec_or_run(mut self) -> Result<ExitStatus> {
        match &self.toolchain {
            Some(toolchain) if self.arguments.goal == Goal::Assembly => {
                assembly_output::compile_to_assembly(&mut self.command, &self.arguments, toolchain)
            }
            Some(toolchain) if toolchain.is_temporary() || self.linker_wrapper.is_some() => self.run_compiler(),
            _ => Err(exec_command(&mut self.command)),
        }
    }

    pub fn run_compiler(&mut self) -> Result<ExitStatus> {
        Ok(run_command(&mut self.command)?)
    }
}

/// clang warns of an option that it has no use for, and `-Werror` would make that fail the build.
fn suppress_unused_warnings(family: Family, mut options: Vec<OsString>) -> Vec<OsString> {
    match family {
        Family::Gcc => {}
        Family::Clang { major: ..14 } => options.push("-Qunused-arguments".into()),
        Family::Clang { .. } => {
            options.insert(0, "--start-no-unused-arguments".into());
            options.push("--end-no-unused-arguments".into());
        }
    }
    options
}
