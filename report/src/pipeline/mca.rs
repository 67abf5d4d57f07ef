//! Finds and runs llvm-mca.

use super::mca_output::{self, Simulation};
use instrcc_profile::model::code::{Architecture, Instruction, InstructionKind};
use instrcc_profile::query::AnalyzedFunction;
use std::io::{Seek, Write};
use std::path::PathBuf;
use std::process::Command;

const PROGRAM_NAME: &str = "llvm-mca";
const NOT_FOUND_MESSAGE: &str =
    "llvm-mca is not on the PATH; it comes with LLVM (`apt install llvm`, `dnf install llvm`)";
/// With this many, filling the pipeline takes about 1% of the cycles.
const SIMULATED_INSTRUCTIONS: usize = 6_000;

/// How to run llvm-mca. The default has no program; see [`Mca::find_newest_program`].
#[derive(Clone, Debug, Default)]
pub struct Mca {
    pub program: Option<PathBuf>,
    /// Overrides the model of the profiled processor.
    pub model: Option<String>,
}

#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub bits: u32,
    is_intel: bool,
}

impl Dialect {
    pub fn from_function(analyzed: &AnalyzedFunction) -> Self {
        let bits = if analyzed.unit.architecture == Some(Architecture::X86) { 32 } else { 64 };
        Self { bits, is_intel: analyzed.function.code.is_intel_syntax }
    }
}

pub(super) enum McaError {
    /// Another model may succeed.
    UnsupportedModel(String),
    Other(String),
}

impl McaError {
    pub fn into_message(self) -> String {
        let (Self::UnsupportedModel(message) | Self::Other(message)) = self;
        message
    }
}

impl Mca {
    /// The `llvm-mca-N` on the `PATH` with the highest N, or else `llvm-mca`.
    pub fn find_newest_program() -> Self {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let entries = std::env::split_paths(&path).flat_map(std::fs::read_dir).flatten().flatten();
        let versions = entries.filter_map(|entry| {
            let version = match entry.file_name().to_str()?.strip_prefix(PROGRAM_NAME)? {
                "" => 0,
                suffix => suffix.strip_prefix('-')?.parse::<u32>().ok()?,
            };
            Some((version, entry.path())).filter(|(_, path)| path.is_file())
        });
        Self { program: versions.min_by_key(|&(version, _)| !version).map(|(_, path)| path), model: None }
    }

    pub(super) fn get_program_name(&self) -> String {
        let name = self.program.as_ref().and_then(|program| program.file_name());
        name.map_or_else(|| PROGRAM_NAME.into(), |name| name.to_string_lossy().into_owned())
    }

    /// With `is_aliased`, each load waits for the stores before it.
    pub(super) fn simulate_loop(
        &self,
        model: &str,
        dialect: Dialect,
        instructions: &[&Instruction],
        is_aliased: bool,
    ) -> Result<Simulation, McaError> {
        let (name, text) = (self.get_program_name(), format_assembly(dialect, instructions).map_err(McaError::Other)?);
        let mut command = Command::new(self.program.as_ref().ok_or_else(|| McaError::Other(NOT_FOUND_MESSAGE.into()))?);
        command
            .arg(if dialect.bits == 32 { "-mtriple=i686-linux-gnu" } else { "-mtriple=x86_64-linux-gnu" })
            .args([format!("-mcpu={model}"), format!("-noalias={}", !is_aliased)])
            .arg(format!("-iterations={}", (SIMULATED_INSTRUCTIONS / instructions.len().max(1)).max(20)))
            .args(["-show-encoding", "-output-asm-variant=0"]);
        let output = tempfile::tempfile()
            .and_then(|mut input| {
                input.write_all(text.as_bytes())?;
                input.rewind()?;
                command.stdin(input).output()
            })
            .map_err(|error| McaError::Other(format!("cannot run {}: {error}", command.get_program().display())))?;

        let diagnostics = String::from_utf8_lossy(&output.stderr);
        if diagnostics.contains("not a recognized processor") || diagnostics.contains("scheduling information") {
            return Err(McaError::UnsupportedModel(format!("{name} has no model of {model}")));
        }
        if diagnostics.contains("unsupported instruction") {
            return Err(McaError::UnsupportedModel(format!(
                "{name}'s model of {model} lacks an instruction of the hot path"
            )));
        }
        // Some versions skip what they cannot parse, and succeed.
        if let Some((_, error)) = diagnostics.lines().find_map(|line| line.split_once("error: ")) {
            return Err(McaError::Other(format!("{name} cannot read the hot path: {error}")));
        }
        mca_output::parse_simulation(&String::from_utf8_lossy(&output.stdout))
            .filter(|simulation| simulation.steps.len() == instructions.len())
            .ok_or_else(|| McaError::Other(format!("{name} printed no results for the hot path ({})", output.status)))
    }
}

fn format_assembly(dialect: Dialect, instructions: &[&Instruction]) -> Result<String, String> {
    let mut text = String::from(if dialect.is_intel { ".intel_syntax noprefix\n" } else { "" });
    for instruction in instructions {
        let instruction_text = instruction.text.as_str();
        let (mnemonic, operands) = instruction_text.split_once(' ').unwrap_or((instruction_text, ""));
        // A profile is untrusted input, and must not run directives such as `.include`.
        let is_plain = |c: char| (c == ' ' || c.is_ascii_graphic()) && !matches!(c, ';' | '"' | '#' | '/');
        if instruction.kind == InstructionKind::Call {
            // llvm-mca would charge 100 cycles. The substitute only breaks the dependency on the result register.
            text += if dialect.is_intel { "xor eax, eax" } else { "xorl %eax, %eax" };
        } else if mnemonic.is_empty()
            || !mnemonic.chars().all(char::is_alphanumeric)
            || !instruction_text.chars().all(is_plain)
        {
            return Err(format!("the hot path contains `{instruction_text}`, which is not a plain instruction"));
        } else if matches!(instruction.kind, InstructionKind::Jump | InstructionKind::ConditionalBranch)
            && operands.starts_with(|c: char| c.is_ascii_digit())
        {
            // A numbered label would have to be defined.
            text.extend([mnemonic, " somewhere"]);
        } else {
            text += instruction_text;
        }
        text.push('\n');
    }
    Ok(text)
}
