//! Compiles the IR that rustc prints in place of an object.
//!
//! Bitcode, as from `-Csave-temps`, would not do: it loses the order of each value's uses, which changes register
//! allocation and block layout in about one function of twelve. Printed IR can record that order.

use super::assembly::{SplitAssembly, disable_relaxation, split_assembly, strip_line_directives};
use super::fat_object::{Embedding, Section};
use super::libllvm::{FileType, Module, TargetOptions};
use crate::build::invocation::Invocation;
use crate::build::llvm;
use crate::build::toolchain::Config;
use anyhow::{Context, Result};
use instrcc_planner::job::{Codegen, Job};
use instrcc_planner::options::Options;
use instrcc_planner::processor::Processor;
use instrcc_profile::model::code::{Level, Unit};
use instrcc_rewriter::{Platform, Source};
use serde::{Deserialize, Serialize};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

/// Stops at the first pass of the code generator. LLVM then writes YAML whose first document is the module's IR.
const STOP_BEFORE_CODEGEN: &str = "-stop-before=pre-isel-intrinsic-lowering";
const PRESERVE_USE_ORDER: &str = "-preserve-ll-uselistorder";
const MIN_LLVM_FOR_USE_ORDER: u32 = 22;
const IR_DOCUMENT_START: &[u8] = b"--- |\n";
const IR_DOCUMENT_END: &[u8] = b"\n...\n";

/// How a crate was compiled.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CrateInfo {
    /// The absolute path of the crate's root file.
    pub source: PathBuf,
    /// Such as `rustc 1.100.1`.
    pub compiler: String,
    /// The options that affect the code.
    pub flags: String,
    pub llvm_version: u32,
    pub target: TargetOptions,
    /// Whether the user asked for debug information. instrcc always adds it, for source lines.
    pub keeps_debug_info: bool,
    pub prefix_maps: Vec<(String, String)>,
}

/// What a fat object records about its codegen unit.
#[derive(Serialize, Deserialize)]
pub struct UnitHeader {
    /// The object's address table is valid only for the instrcc that made it.
    instrcc_id: String,
    crate_info: CrateInfo,
    triple: String,
}

/// Makes instrumented objects for one link.
pub struct Instrumenter<'a> {
    pub config: &'a Config,
    pub is_for_library: bool,
    /// The crate that is being linked.
    pub crate_info: &'a CrateInfo,
}

/// The rustc option that makes it print IR in place of each object.
pub fn get_print_ir_option(llvm_version: u32) -> String {
    let use_order = if llvm_version >= MIN_LLVM_FOR_USE_ORDER { PRESERVE_USE_ORDER } else { "" };
    format!("-Cllvm-args={STOP_BEFORE_CODEGEN} {use_order}")
}

/// Returns the IR if rustc printed `file` in place of an object.
pub fn find_printed_ir(file: &[u8]) -> Option<&[u8]> {
    let document = file.strip_prefix(IR_DOCUMENT_START)?;
    Some(&document[..=memchr::memmem::find(document, IR_DOCUMENT_END)?])
}

/// LLVM prints the use order of an inline assembly string, which has no effect on the code, but cannot parse it.
fn remove_assembly_use_orders(ir: &[u8]) -> Vec<u8> {
    let (mut kept, mut copied_end) = (Vec::with_capacity(ir.len()), 0);
    for start in memchr::memmem::find_iter(ir, b"  uselistorder ptr asm ") {
        let line_start = memchr::memrchr(b'\n', &ir[..start]).map_or(0, |index| index + 1);
        // The same text can occur in a string constant.
        if ir[line_start..start].trim_ascii().is_empty() {
            kept.extend_from_slice(&ir[copied_end..line_start]);
            copied_end = start + memchr::memchr(b'\n', &ir[start..]).unwrap_or(0);
        }
    }
    kept.extend_from_slice(&ir[copied_end..]);
    kept
}

impl CrateInfo {
    /// The crate's root file, relative to the current directory if it lies below it.
    pub fn get_source_name(&self) -> String {
        let directory = std::env::current_dir().unwrap_or_default();
        self.source.strip_prefix(directory).unwrap_or(&self.source).to_string_lossy().into_owned()
    }

    fn parse_module(&self, ir: &[u8]) -> Result<(Module<'_>, UnitHeader)> {
        let mut ir = remove_assembly_use_orders(ir);
        let mut module = loop {
            let error = match Module::parse(&self.target, &ir, &self.get_source_name()) {
                Ok(module) => break module,
                Err(error) => error,
            };
            // The error quotes its line. A use order never affects the meaning, and LLVM's bitcode reader also skips bad ones.
            let message = error.to_string();
            let directive = message.lines().find(|line| line.trim_start().starts_with("uselistorder"));
            let Some(directive) = directive.map(|line| format!("\n{line}\n")) else { return Err(error) };
            let start = memchr::memmem::find(&ir, directive.as_bytes()).ok_or(error)?;
            ir.drain(start..start + directive.len() - 1);
        };
        if !self.keeps_debug_info {
            module.remove_gdb_scripts_load();
        }
        let header = UnitHeader {
            instrcc_id: super::cargo::get_instrcc_id()?,
            crate_info: self.clone(),
            triple: module.get_triple(),
        };
        Ok((module, header))
    }

    fn assemble_text(&self, triple: &str, parts: &[&[u8]]) -> Result<Vec<u8>> {
        let mut object = Module::assemble_text(&self.target, triple, &parts.concat())?;
        if self.target.processor == Processor::X86_64 {
            disable_relaxation(&mut object)?;
        }
        Ok(object)
    }

    /// The plain assembly of a codegen unit, for `--emit=asm`.
    pub fn compile_to_assembly(&self, ir: &[u8]) -> Result<Vec<u8>> {
        self.parse_module(ir)?.0.emit_code(FileType::Assembly)
    }

    /// A plain object that also holds the unit's assembly and, if `embeds_bitcode`, its bitcode.
    pub fn compile_to_fat_object(&self, ir: &[u8], embeds_bitcode: bool) -> Result<Vec<u8>> {
        let (mut module, header) = self.parse_module(ir)?;
        let bitcode = if embeds_bitcode { module.to_bitcode() } else { Vec::new() };
        module.separate_sections();
        let assembly = module.emit_code(FileType::Assembly)?;
        let header_json = serde_json::to_vec(&header)?;
        let mut sections = vec![(Section::Header, &header_json[..]), (Section::Bitcode, &bitcode)];
        let Some(platform) = Platform::from_processor(self.target.processor) else {
            return self.assemble_text(&header.triple, &[&assembly, Embedding::new(&sections)?.directives.as_bytes()]);
        };
        let SplitAssembly { code, metadata } = split_assembly(&assembly);
        drop(assembly);
        sections.push((Section::Code, &code));
        sections.extend(self.keeps_debug_info.then_some((Section::Metadata, &metadata[..])));
        // The labels add no bytes, so this object also serves as the rewriter's first assembly.
        let labelled_code = Source::new(&code, &instrcc_rewriter::to_text(&code), platform).add_address_table();
        self.assemble_text(
            &header.triple,
            &[&labelled_code, &metadata, Embedding::new(&sections)?.directives.as_bytes()],
        )
    }
}

impl Instrumenter<'_> {
    /// Makes an instrumented object from a codegen unit of the crate that is being linked.
    pub fn instrument_ir(&self, ir: &[u8]) -> Result<Vec<u8>> {
        if self.config.get_level() == Level::Asm {
            let fat_object = self.crate_info.compile_to_fat_object(ir, false)?;
            return self.instrument_fat_object(&fat_object)?.context("the new object has no unit header");
        }
        let (module, header) = self.crate_info.parse_module(ir)?;
        self.instrument_bitcode(&header, &module.to_bitcode())
    }

    /// Returns `None` unless this instrcc made `object` with [`CrateInfo::compile_to_fat_object`].
    pub fn instrument_fat_object(&self, object: &[u8]) -> Result<Option<Vec<u8>>> {
        let header = Section::Header.read(object).and_then(|json| serde_json::from_slice::<UnitHeader>(json).ok());
        let instrcc_id = super::cargo::get_instrcc_id()?;
        let Some(header) = header.filter(|header| header.instrcc_id == instrcc_id) else { return Ok(None) };
        let instrumented = match self.config.get_level() {
            Level::Asm => self.instrument_assembly(&header, object),
            _ => self.instrument_bitcode(&header, Section::Bitcode.read(object).unwrap_or_default()),
        };
        instrumented.map(Some).with_context(|| header.crate_info.get_source_name())
    }

    fn get_options(&self, crate_info: &CrateInfo) -> Result<Options> {
        let invocation =
            Invocation { flags: crate_info.flags.clone(), for_library: self.is_for_library, ..Invocation::default() };
        let options = invocation.create_planner_options(self.config, &crate_info.get_source_name())?;
        Ok(Options { prefix_maps: crate_info.prefix_maps.clone(), ..options })
    }

    fn instrument_assembly(&self, header: &UnitHeader, object: &[u8]) -> Result<Vec<u8>> {
        let (crate_info, code) = (&header.crate_info, Section::Code.read(object).unwrap_or_default());
        let text = instrcc_rewriter::to_text(code);
        let processor = crate_info.target.processor;
        let platform = Platform::from_processor(processor)
            .with_context(|| format!("{processor:?} does not support --level=asm"))?;
        let source = Source::new(code, &text, platform);
        let rewrite_and_assemble = |options: &Options| {
            let rewritten = source.instrument_text(object, options)?;
            match Section::Metadata.read(object) {
                Some(metadata) => crate_info.assemble_text(&header.triple, &[&rewritten, metadata]),
                None => crate_info.assemble_text(&header.triple, &[&strip_line_directives(&rewritten)]),
            }
        };
        let options = self.get_options(crate_info)?;
        let reason = match catch_unwind(AssertUnwindSafe(|| rewrite_and_assemble(&options))) {
            Ok(Ok(instrumented)) => return Ok(instrumented),
            Ok(Err(error)) => format!("the unit does not assemble with probes: {error}"),
            Err(_) => "instrcc failed on this unit, which is a bug".to_owned(),
        };
        rewrite_and_assemble(&Options { skip_reason: reason.lines().next().map(str::to_owned), ..options })
    }

    fn instrument_bitcode(&self, header: &UnitHeader, bitcode: &[u8]) -> Result<Vec<u8>> {
        let crate_info = &header.crate_info;
        let job = Job {
            probes: Some(self.get_options(crate_info)?),
            emits_object: true,
            producer_version: Some(crate_info.llvm_version),
            source: Some(crate_info.get_source_name()),
            codegen: Codegen {
                level: crate_info.target.optimization_level,
                function_sections: true,
                data_sections: true,
                traps_unreachable: true,
                is_position_independent: crate_info.target.is_position_independent,
            },
            ..Job::default()
        };
        llvm::run_job(&job, bitcode)
    }

    /// An object whose records list code without probes: each name, with the reason.
    pub fn list_uninstrumented_code(&self, entries: &[(String, &str)]) -> Result<Vec<u8>> {
        let crate_info = self.crate_info;
        let unit = Unit {
            compiler: crate_info.compiler.clone(),
            source: "std".to_owned(),
            ..self.get_options(crate_info)?.unit
        };
        let assembly = instrcc_planner::uninstrumented::format_records(&unit, crate_info.target.processor, entries);
        let architecture = match crate_info.target.processor {
            Processor::X86_64 => "x86_64",
            Processor::X86 => "i686",
            Processor::Aarch64 => "aarch64",
            Processor::Riscv64 => "riscv64",
        };
        crate_info.assemble_text(&format!("{architecture}-unknown-linux-gnu"), &[assembly.as_bytes()])
    }
}
