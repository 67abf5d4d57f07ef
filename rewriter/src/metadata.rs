//! Builds the static metadata that the profile stores for a unit and its functions.

use crate::analysis::FileAnalysis;
use crate::asm_parser::{ParsedAsm, StatementKind, find_symbols};
use crate::cfg::FunctionCfg;
use crate::debug_info::DebugInfo;
use crate::disassembly::Instruction;
use crate::functions::Function;
use instrcc_planner::flow::loops::LoopForest;
use instrcc_planner::metadata::{CodeBuilder, parse_compiler_ident};
use instrcc_profile::model::code::{self, Code, Unit};
use instrcc_profile::source::{encode_bytes, encode_path};
use std::path::PathBuf;

/// `defaults` with the architecture of `file`, and the source name and compiler that it declares.
pub fn build_unit(file: &FileAnalysis, defaults: &Unit) -> Unit {
    let parse_string = |operands: &str| Some(unescape_string(operands.strip_prefix('"')?.strip_suffix('"')?));
    let (asm, architecture) = (file.asm, file.isa.get_processor().into());
    let mut unit = Unit { architecture: Some(architecture), ..defaults.clone() };
    // The numbered form includes the directory, which gcc omits from the unnumbered one.
    let numbered = asm.iterate_directives(".file").find_map(|operands| {
        let names = operands.strip_prefix('0')?;
        find_symbols(names).nth(1).map(|span| unescape_string(&names[span]))
    });
    unit.source = numbered.or_else(|| asm.iterate_directives(".file").find_map(parse_string)).unwrap_or(unit.source);
    unit.compiler = asm
        .iterate_directives(".ident")
        .find_map(parse_string)
        .map_or(unit.compiler, |ident| parse_compiler_ident(&ident));
    unit
}

/// The name of every source file that `asm` refers to, and of `unit.source`.
pub fn list_files(asm: &ParsedAsm, unit: &Unit) -> Vec<String> {
    // A numbered file is `N "name"` or `N "directory" "name"`, and clang may add a checksum.
    let numbered = asm.iterate_directives(".file").filter(|operands| !operands.starts_with('"')).map(|operands| {
        let names = find_symbols(operands).filter(|span| operands[..span.start].ends_with('"'));
        encode_path(PathBuf::from_iter(names.map(|span| unescape_string(&operands[span]))))
    });
    let mut files: Vec<_> = numbered.collect();
    if files.is_empty() {
        files.extend(asm.text.lines().filter_map(|line| parse_line_marker(line.as_bytes())));
        files.push(unit.source.clone());
    }
    files
}

/// The file name in the preprocessor's line marker `# LINE "NAME"`, if `text` starts with one.
pub fn parse_line_marker(text: &[u8]) -> Option<String> {
    let line = encode_bytes(text.strip_prefix(b"# ")?.split(|&byte| byte == b'\n').next()?);
    let (number, rest) = line.split_once(" \"")?;
    number.parse::<u32>().ok()?;
    Some(unescape_string(rest.rsplit_once('"')?.0))
}

/// Compilers write bytes outside ASCII in octal.
fn unescape_string(text: &str) -> String {
    let mut bytes = Vec::new();
    let mut rest = text;
    while let Some((plain, escaped)) = rest.split_once('\\') {
        bytes.extend(plain.bytes());
        let octal = escaped.get(..3).and_then(|digits| u8::from_str_radix(digits, 8).ok());
        let length = if octal.is_some() { 3 } else { usize::from(escaped.starts_with(['\\', '"'])) };
        // Any other backslash is that of a `\xNN` from `encode_bytes`.
        bytes.push(octal.or(escaped.bytes().next().filter(|_| length == 1)).unwrap_or(b'\\'));
        rest = &escaped[length..];
    }
    bytes.extend(rest.bytes());
    encode_bytes(&bytes).into_owned()
}

/// Fills in the blocks, instructions, calls and edges. The loops are added after loop analysis.
pub fn build_function_metadata(
    file: &FileAnalysis,
    function: &Function,
    cfg: &FunctionCfg,
    debug_info: &DebugInfo,
) -> Code {
    let mut builder = CodeBuilder::default();
    builder.code.symbol = function.symbol.clone();
    for (id, block) in cfg.graph.iterate_blocks().zip(&cfg.blocks) {
        builder.code.blocks.push(code::Block {
            label: block.label.clone(),
            first_instruction: builder.code.instructions.len() as u32,
            innermost_loop: None,
        });
        for instruction in cfg.get_instructions(file, id) {
            if let Some(name) = function.find_callee(file, instruction) {
                let call = code::Call {
                    instruction: builder.code.instructions.len() as u32,
                    callee: builder.intern_string(name),
                };
                builder.code.calls.push(call);
            }
            if builder.code.instructions.is_empty() {
                builder.code.is_intel_syntax = file.asm.statements[instruction.first_statement].is_intel_syntax();
            }
            let debug_location =
                builder.intern_location(&debug_info.find_frames(instruction.address), &function.symbol);
            builder.code.instructions.push(code::Instruction {
                text: format_instruction(file.asm, instruction),
                debug_location,
                traits: instruction.decoded.traits,
                kind: instruction.decoded.kind,
                accesses_stack: instruction.decoded.accesses_stack,
            });
        }
    }
    let edges = cfg.graph.edges.iter().zip(&cfg.edges).map(|(edge, info)| code::Edge {
        from: edge.get_source_block(),
        to: edge.to,
        kind: info.kind,
    });
    Code { edges: edges.collect(), ..builder.code }
}

fn format_instruction(asm: &ParsedAsm, instruction: &Instruction) -> String {
    let statements = &asm.statements[instruction.first_statement..=instruction.last_statement];
    let lines = statements
        .iter()
        .filter(|statement| matches!(statement.kind, StatementKind::Instruction | StatementKind::Data));
    let words = lines.flat_map(|statement| statement.text.lines().next().unwrap_or_default().split_ascii_whitespace());
    words.collect::<Vec<_>>().join(" ")
}

/// Adds the loops of `forest` to `code`.
pub fn add_loops(code: &mut Code, function: &Function, cfg: &FunctionCfg, forest: &LoopForest) {
    let hot_block_count =
        cfg.blocks.partition_point(|block| function.fragments[0].instructions.contains(&block.instructions.start));
    instrcc_planner::metadata::add_loops(code, forest, hot_block_count);
}
