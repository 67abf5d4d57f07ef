//! Runs the real assembler twice: on the plain text to get addresses and bytes, then on the rewritten one.

use super::clang_encodings;
use super::invocation::Invocation;
use super::toolchain::{Config, Family};
use crate::process::{self, create_temporary_directory};
use anyhow::{Context, Result, bail, ensure};
use instrcc_profile::model::code::Level;
use instrcc_profile::source::{decode_path, encode_path};
use instrcc_rewriter::{Options, Platform, Source};
use std::ffi::OsString;
use std::io::{Seek, Write};
use std::panic::AssertUnwindSafe;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Output};

/// Options that write files, or would make the first pass fail or lose symbols.
const FINAL_PASS_OPTIONS: [&str; 7] =
    ["-o", "--MD", "-MD", "-a", "--fatal-warnings", "--compress-debug", "--strip-local"];
/// Lists every line of a macro expansion in full, and omits false conditionals.
const LISTING_OPTIONS: [&str; 3] = ["-alcmn", "--listing-rhs-width=65535", "--listing-cont-lines=0"];
const CLANG_OPTIONS: [&str; 6] = ["-fintegrated-as", "-Qunused-arguments", "-c", "-x", "assembler", "-"];

/// Text that the GNU assembler is known to refuse or warn of, so that trying it would only waste time.
const CLANG_ONLY_TEXT: [&str; 5] = [",@llvm_", "\n\t.addrsig", "\n\t.cg_profile", "\n\t.prefalign", "\n\tdata16\n"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Tool {
    Gnu,
    /// The GNU assembler in place of clang's own, because it starts sooner. Any message disqualifies its result.
    SilentGnu,
    Clang,
}

impl Tool {
    fn has_succeeded(self, output: &Output) -> bool {
        output.status.success() && (self != Tool::SilentGnu || output.stderr.is_empty())
    }
}

/// Whether the first pass keeps local symbols, and generates line tables.
#[derive(Clone, Copy)]
struct FirstPassOptions {
    locals: bool,
    lines: bool,
}

const WITH_LOCALS: FirstPassOptions = FirstPassOptions { locals: true, lines: false };

fn starts_with_any(option: &OsString, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| option.as_encoded_bytes().starts_with(prefix.as_bytes()))
}

pub struct Assembler<'a> {
    pub config: &'a Config,
    pub invocation: &'a Invocation,
    /// Each with its value, if that is a separate argument.
    pub options: Vec<Vec<OsString>>,
}

pub struct Input {
    /// `None` for standard input.
    pub path: Option<PathBuf>,
    pub bytes: Vec<u8>,
}

impl Input {
    fn pipe_to_command(&self, mut command: Command, text: &[u8]) -> Result<Output> {
        let mut file = tempfile::tempfile().context("cannot create a temporary file")?;
        file.write_all(&self.format_line_marker())
            .and_then(|()| file.write_all(text))
            .context("cannot write a temporary file")?;
        file.rewind()?;
        Ok(process::capture_output(command.stdin(file))?)
    }

    /// Makes messages and line tables name the file, although its text comes on standard input.
    fn format_line_marker(&self) -> Vec<u8> {
        let Some(path) = &self.path else { return Vec::new() };
        let name = path.as_os_str().as_encoded_bytes().iter().flat_map(|&byte| match byte {
            b'\\' | b'"' | b'\n' => byte.escape_ascii().collect(),
            _ => vec![byte],
        });
        b"# 1 \"".iter().copied().chain(name).chain(*b"\"\n").collect()
    }
}

impl Assembler<'_> {
    /// An object with probes, from assembly that is in no file.
    pub fn instrument_to_object(
        config: &Config,
        invocation: &Invocation,
        name: &str,
        bytes: Vec<u8>,
    ) -> Result<Vec<u8>> {
        let directory = create_temporary_directory()?;
        let object = directory.path().join("made.o");
        let options = vec![vec!["-o".into(), object.clone().into()]];
        let assembler = Assembler { config, invocation, options };
        let (_, output) = assembler.instrument_and_assemble(&Input { path: Some(name.into()), bytes })?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim_end());
        Ok(std::fs::read(object)?)
    }

    pub fn get_output_path(&self) -> Result<&Path> {
        let path = self.options.iter().rfind(|option| option[0] == "-o").and_then(|option| option.get(1));
        path.map(Path::new).context("the compiler gave the assembler no -o option")
    }

    /// Assembles `input` without probes.
    pub fn assemble_plain_object(&self, input: &Input) -> Result<()> {
        let mut messages = Vec::new();
        for &tool in self.select_tools(&input.bytes) {
            let output = input.pipe_to_command(self.create_command(tool, |_| true), &input.bytes)?;
            if tool.has_succeeded(&output) {
                return Ok(());
            }
            messages = output.stderr;
        }
        bail!("{}", String::from_utf8_lossy(&messages).trim_end())
    }

    pub fn run_real_assembler(&self, arguments: &[OsString]) -> Result<ExitStatus> {
        Ok(process::run_command(Command::new(&self.config.assembler).args(arguments))?)
    }

    fn create_command(&self, tool: Tool, is_included: impl Fn(&OsString) -> bool) -> Command {
        let mut command =
            Command::new(if tool == Tool::Clang { &self.config.compiler } else { &self.config.assembler });
        let options = self.options.iter().filter(|option| is_included(&option[0]));
        match tool {
            Tool::Gnu | Tool::SilentGnu => {
                command.args(options.flatten()).args(self.config.is_32_bit().then_some("--32"))
            }
            Tool::Clang => command
                .args(self.config.is_32_bit().then_some("-m32"))
                .args(CLANG_OPTIONS)
                .args(self.list_clang_options())
                .args(self.list_encoding_options())
                .args(options.filter(|option| starts_with_any(&option[0], &["-o", "-I"])).flatten()),
        };
        command
    }

    /// Probe-free code must have the bytes of the plain build.
    fn list_encoding_options(&self) -> Vec<String> {
        match self.config.settings.is_probe_free() {
            true => clang_encodings::list_assembler_options(self.config, self.invocation),
            false => Vec::new(),
        }
    }

    /// The user's options for clang's assembler. A `-g` there asks for the lines of the assembly itself, so for
    /// compiled code only its DWARF version is passed.
    fn list_clang_options(&self) -> impl Iterator<Item = PathBuf> {
        let has_assembly = self.invocation.has_assembly;
        let options = self.invocation.clang_assembler_options.iter().filter_map(move |option| match option.as_str() {
            _ if has_assembly => Some(option.into()),
            "-g" | "-g1" | "-g2" | "-g3" => None,
            _ => Some(option.replace("-gdwarf-", "-fdebug-default-version=")),
        });
        has_assembly.then(|| "-g1".to_owned()).into_iter().chain(options).map(|option| decode_path(&option))
    }

    /// The assemblers to try on `text`, in order. The GNU assembler comes last too, for the options that only it has.
    fn select_tools(&self, text: &[u8]) -> &'static [Tool] {
        let needs_clang = || CLANG_ONLY_TEXT.iter().any(|part| memchr::memmem::find(text, part.as_bytes()).is_some());
        if self.config.family == Family::Gcc || self.invocation.uses_external_assembler {
            &[Tool::Gnu]
        } else if self.config.settings.is_probe_free() || needs_clang() {
            // The two assemblers pad with different instructions, and probe-free code must be the plain build's.
            &[Tool::Clang, Tool::Gnu]
        } else {
            &[Tool::SilentGnu, Tool::Clang, Tool::Gnu]
        }
    }

    /// The object, or `None` if the text does not assemble.
    fn run_first_pass(
        &self,
        tool: Tool,
        input: &Input,
        text: &[u8],
        pass_options: FirstPassOptions,
    ) -> Result<Option<Vec<u8>>> {
        let directory = create_temporary_directory()?;
        let object = directory.path().join("plain.o");
        let mut command = self.create_command(tool, |option| !starts_with_any(option, &FINAL_PASS_OPTIONS));
        match tool {
            Tool::Gnu | Tool::SilentGnu => command
                .args(["--no-warn", "--nocompress-debug-sections"])
                .args(pass_options.locals.then_some("--keep-locals"))
                .args(pass_options.lines.then_some("--gdwarf-5")),
            Tool::Clang => command
                .args(["-gz=none", "-Wa,--compress-debug-sections=none"])
                .args(pass_options.locals.then_some("-Wa,-L"))
                .args(pass_options.lines.then_some("-g")),
        };
        command.arg("-o").arg(&object);
        Ok(input.pipe_to_command(command, text)?.status.success().then(|| std::fs::read(object)).transpose()?)
    }

    /// Returns the text that was assembled, and the assembler's output.
    pub fn instrument_and_assemble(&self, input: &Input) -> Result<(Vec<u8>, Output)> {
        let Some(platform) = Platform::from_processor(self.config.processor) else {
            return self.run_final_pass(Tool::Gnu, input, self.list_as_uninstrumented(input)?);
        };
        let tools = self.select_tools(&input.bytes);
        let text = instrcc_rewriter::to_text(&input.bytes);
        let source =
            (!instrcc_rewriter::is_instrumented(&input.bytes)).then(|| Source::new(&input.bytes, &text, platform));
        let expanded = source.as_ref().map(|source| self.expand_macros(input, source)).transpose()?.flatten();
        let expanded = expanded.map(|bytes| Input { path: input.path.clone(), bytes });
        for &tool in tools {
            if let Some(input) = &expanded {
                let text = instrcc_rewriter::to_text(&input.bytes);
                if let Some(assembled) =
                    self.instrument_with_tool(tool, input, &Source::new(&input.bytes, &text, platform))?
                {
                    return Ok(assembled);
                }
            }
            let assembled = match &source {
                Some(source) => self.instrument_with_tool(tool, input, source)?,
                None => Some(self.run_final_pass(tool, input, input.bytes.clone())?)
                    .filter(|(_, output)| tool.has_succeeded(output)),
            };
            if let Some(assembled) = assembled {
                return Ok(assembled);
            }
        }
        // The input is invalid, so the user gets the assembler's own message.
        let rejected = self.run_final_pass(
            if tools.contains(&Tool::Clang) { Tool::Clang } else { Tool::Gnu },
            input,
            input.bytes.clone(),
        )?;
        ensure!(
            !rejected.1.status.success(),
            "the assembler takes this file only without the options that instrcc needs"
        );
        Ok(rejected)
    }

    fn list_as_uninstrumented(&self, input: &Input) -> Result<Vec<u8>> {
        if instrcc_rewriter::is_instrumented(&input.bytes) {
            return Ok(input.bytes.clone());
        }
        let name =
            input.path.as_ref().and_then(|path| path.file_name()).unwrap_or("assembly".as_ref()).to_string_lossy();
        let unit = self.invocation.create_planner_options(self.config, &name)?.unit;
        let list = instrcc_planner::uninstrumented::format_records(
            &unit,
            self.config.processor,
            &[(name.into_owned(), "only x86 assembly gets probes")],
        );
        Ok([&input.bytes, &b"\n"[..], list.as_bytes()].concat())
    }

    /// `None` if no macro can hide a branch, or if the expansion assembles to different code.
    fn expand_macros(&self, input: &Input, source: &Source) -> Result<Option<Vec<u8>>> {
        let Some(text) = source.format_listing_input() else { return Ok(None) };
        let directory = create_temporary_directory()?;
        let path = directory.path().join("listed.s");
        std::fs::write(&path, text).context("cannot write a temporary file")?;
        let mut command = self.create_command(Tool::Gnu, |option| !starts_with_any(option, &FINAL_PASS_OPTIONS));
        command.args(LISTING_OPTIONS).arg(&path).arg("-o").arg(path.with_extension("o"));
        let listed = process::capture_output(&mut command)?;
        let expanded = source.expand_macros(&String::from_utf8_lossy(&listed.stdout));
        let [plain, expanded_object] =
            [&input.bytes, &expanded].map(|text| self.run_first_pass(Tool::Gnu, input, text, WITH_LOCALS));
        let is_same = plain?
            .zip(expanded_object?)
            .is_some_and(|(plain, expanded_object)| instrcc_rewriter::is_same_program([&plain, &expanded_object]));
        Ok(is_same.then_some(expanded))
    }

    fn run_final_pass(&self, tool: Tool, input: &Input, text: Vec<u8>) -> Result<(Vec<u8>, Output)> {
        let output = input.pipe_to_command(self.create_command(tool, |_| true), &text)?;
        Ok((text, output))
    }

    /// `None` if `tool` refuses the plain text, or is `SilentGnu` and prints anything.
    fn instrument_with_tool(&self, tool: Tool, input: &Input, source: &Source) -> Result<Option<(Vec<u8>, Output)>> {
        let name = input.path.as_ref().map_or("standard input".into(), encode_path);
        let mut options = self.invocation.create_planner_options(self.config, &name)?;
        options.unit.level = Level::Asm;
        options.keep_line_numbers = self.invocation.has_assembly && !source.has_line_directives();

        let mut reason = "the assembler refused the file with labels added";
        let labeled = source.add_labels();
        let pass_options = FirstPassOptions { locals: labeled.needs_local_symbols, lines: options.keep_line_numbers };
        let object = self.run_first_pass(tool, input, &labeled.text, pass_options)?;
        drop(labeled);
        if let Some(object) = object {
            reason = "instrcc failed on this file, which is a bug";
            if let Ok(rewritten) =
                std::panic::catch_unwind(AssertUnwindSafe(|| source.instrument_text(&object, &options)))
            {
                let assembled = self.run_final_pass(tool, input, rewritten?)?;
                if tool.has_succeeded(&assembled.1) {
                    return Ok(Some(assembled));
                }
                reason = "the assembler refused the file with probes added";
            }
        }
        if tool == Tool::SilentGnu {
            return Ok(None);
        }
        // If the file is valid, it builds without probes, and the profile says so.
        let Some(object) = self.run_first_pass(tool, input, &input.bytes, WITH_LOCALS)? else { return Ok(None) };
        let listed = source.instrument_text(&object, &Options { skip_reason: Some(reason.to_owned()), ..options })?;
        self.run_final_pass(tool, input, listed).map(Some)
    }
}
