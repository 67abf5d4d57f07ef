//! Instruments assembly. Each phase reads the results of those before it.
//!
//! | Phase | Result |
//! |---|---|
//! | `asm_parser` | the statements of the text |
//! | `statement_labels` | the text with a label at each statement, which the caller assembles |
//! | `layout` | the address of each statement, and the machine code |
//! | `references` | the labels that are branch targets, and those whose address is taken |
//! | `disassembly` | the decoded instructions |
//! | `debug_info` | their source locations |
//! | `functions` | their division into functions |
//! | `cfg` | a function's control-flow graph, or the reason to skip it |
//! | `metadata`, `loop_statements` | its static metadata for the profile |
//! | `liveness`, `insertion_points` | where probes can be inserted, and what they must preserve |
//! | `backend` | the probe costs and induction registers from which [`instrcc_planner`] builds the plan |
//! | `emit` | the edited text, and the records for the runtime |
//!
//! The phases use an instruction set through `isa` and an object format through `object`. `platform` selects both.

mod analysis;
mod asm_parser;
mod backend;
mod cfg;
mod debug_info;
mod disassembly;
mod emit;
mod functions;
mod insertion_points;
mod isa;
mod layout;
mod liveness;
mod loop_statements;
mod metadata;
mod object;
mod path_reader;
mod platform;
mod references;
mod statement_labels;

use analysis::FileAnalysis;
use asm_parser::cfi::UnwindTable;
use asm_parser::{ParsedAsm, Statement, macros};
use backend::{AsmBackend, Plan};
use cfg::CfgBuilder;
use debug_info::DebugInfo;
use disassembly::Disassembly;
use insertion_points::InsertionPoints;
use instrcc_planner::source_paths::SourcePaths;
use instrcc_profile::source::encode_path;
use layout::CodeLayout;
use references::References;
use std::borrow::Cow;

pub use asm_parser::checksums::remove_partial_checksums;
pub use asm_parser::trim::trim_comments;
pub use emit::is_instrumented;
pub use instrcc_planner::options::Options;
pub use layout::is_same_program;
pub use metadata::parse_line_marker;
pub use platform::Platform;

/// A failure to analyze the assembled object.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot parse the assembler's object file: {0}")]
    Object(#[from] ::object::Error),
    #[error("the object's architecture is {0:?}; expected x86-64 or 32-bit x86")]
    Architecture(::object::Architecture),
}

/// A parsed assembly file. It must be assembled once without probes, so that its instructions can be decoded.
pub struct Source<'a> {
    bytes: &'a [u8],
    asm: ParsedAsm<'a>,
}

/// The input of that first assembly.
pub struct LabeledText {
    pub text: Vec<u8>,
    /// It must be assembled with `--keep-locals`.
    pub needs_local_symbols: bool,
}

/// Converts `bytes` to a string with a `?` for each byte that is not UTF-8, so that offsets are valid in both.
pub fn to_text(bytes: &[u8]) -> Cow<'_, str> {
    match std::str::from_utf8(bytes) {
        Ok(text) => text.into(),
        Err(_) => bytes.utf8_chunks().flat_map(|chunk| [chunk.valid(), &"???"[..chunk.invalid().len()]]).collect(),
    }
}

impl<'a> Source<'a> {
    /// `text` is [`to_text`] of `bytes`.
    pub fn new(bytes: &'a [u8], text: &'a str, platform: Platform) -> Self {
        Source { bytes, asm: ParsedAsm::parse(text, platform.dialect, platform.format) }
    }

    /// Whether the text specifies its source lines, as a compiler's output does.
    pub fn has_line_directives(&self) -> bool {
        // Under -gno-as-loc-support, gcc writes the line table itself.
        let starts_line_table = |statement: &Statement| {
            let (directive, operands) = statement.split_operands();
            directive == ".section" && operands.starts_with(".debug_line,")
        };
        self.asm.has_loc_directives() || self.asm.statements.iter().any(starts_line_table)
    }

    /// If macros or repeated blocks may contain branches, returns a text whose assembler listing expands them.
    pub fn format_listing_input(&self) -> Option<String> {
        macros::may_hide_branches(&self.asm).then(|| macros::format_listing_input(&self.asm))
    }

    /// The file with the expansions from `assembler_listing`. Use it only if [`is_same_program`] holds for the objects.
    pub fn expand_macros(&self, assembler_listing: &str) -> Vec<u8> {
        macros::expand_macros(&self.asm, assembler_listing).apply_to(self.bytes)
    }

    /// The same code with a label at each statement.
    pub fn add_labels(&self) -> LabeledText {
        let needs_local_symbols = statement_labels::needs_local_symbols(&self.asm);
        let text = statement_labels::add_labels(&self.asm, !needs_local_symbols).apply_to(self.bytes);
        LabeledText { text, needs_local_symbols }
    }

    /// The same code with a label at each statement and a table of their addresses, for an assembler that cannot keep
    /// local symbols. The text must have no macros or conditionals, as LLVM's output never has.
    pub fn add_address_table(&self) -> Vec<u8> {
        statement_labels::add_labels(&self.asm, true).apply_to(self.bytes)
    }

    /// `object` was assembled from the result of [`Self::add_labels`] or [`Self::add_address_table`].
    pub fn instrument_text(&self, object: &[u8], options: &Options) -> Result<Vec<u8>, Error> {
        let (asm, object) = (&self.asm, ::object::File::parse(object)?);
        let architecture = ::object::Object::architecture(&object);
        let isa = platform::find_isa(architecture).ok_or(Error::Architecture(architecture))?;
        let layout = &CodeLayout::from_object(&object, asm)?;
        let references = &References::new(asm, layout);
        let disassembly = &Disassembly::new(isa, asm, layout, references);
        let file = &FileAnalysis { isa, asm, layout, references, disassembly };
        // For code compiled without line information, the assembler records the lines of a temporary file.
        let has_lines = options.keep_line_numbers || self.has_line_directives();
        let debug_info = DebugInfo::new(has_lines.then_some(&object), asm.format, layout);
        let mut paths = SourcePaths::new(options);
        let unit = metadata::build_unit(file, &options.unit);

        let functions = functions::find_functions(file);
        let cfg_builder = CfgBuilder::new(file, &functions, |function| {
            options.find_exclusion(&function.symbol, &unit, || {
                let first = &disassembly.instructions[function.iterate_instructions().next()?];
                let name = debug_info.find_frames(first.address).pop()?.file;
                Some(paths.find_file(&name).map_or(name, encode_path))
            })
        });
        let unit = paths.map_unit(&unit, metadata::list_files(asm, &unit));
        let unwind_table = UnwindTable::new(asm, isa.get_entry_cfa());
        let mut emitter = emit::Emitter::new(file, &unwind_table, &unit, options);
        for (index, function) in functions.iter().enumerate() {
            match cfg_builder.build_cfg(index) {
                Ok(mut cfg) => {
                    let mut code = metadata::build_function_metadata(file, function, &cfg, &debug_info);
                    paths.map_code(&mut code);
                    instrcc_planner::metadata::mark_condition_blocks(&code, &mut cfg.graph);
                    let points = InsertionPoints::new(file, function, &cfg);
                    let plan = Plan::new(&cfg.graph, &AsmBackend::new(function, &points), options);
                    metadata::add_loops(&mut code, function, &cfg, &plan.forest);
                    if unit.compiler.starts_with("gcc") {
                        loop_statements::relocate_generated_loops(&mut code, &unit.directory, &mut paths.sources);
                    }
                    loop_statements::relocate_inlined_loops(&mut code, &unit.directory, &mut paths.sources);
                    code.line_digests = paths.sources.compute_line_digests(&unit.directory, &code);
                    emitter.add_function(function, &points, &plan, &code);
                }
                Err(reason) => emitter.add_uninstrumented_code(function, reason),
            }
        }
        Ok(emitter.into_edits().apply_to(self.bytes))
    }
}
