//! Builds the static metadata that the profile stores for a unit and its functions.

use crate::cfg::FunctionCfg;
use crate::ffi::{self, DebugLocation};
use crate::instruction_info;
use crate::ir_text::FunctionText;
use inkwell::context::Context;
use inkwell::module::Module;
use inkwell::values::{AnyValue, FunctionValue, InstructionOpcode};
use instrcc_planner::metadata::{CodeBuilder, parse_compiler_ident};
use instrcc_profile::model::code::{self, Code, Unit, traits};
use rustc_hash::FxHashMap;

/// `defaults` with the source name and the compiler that `module` declares.
pub fn build_unit(module: &Module, defaults: &Unit) -> Unit {
    let mut unit = defaults.clone();
    let source = instrcc_profile::source::encode_bytes(module.get_source_file_name().to_bytes());
    // Placeholders for an input without a source name.
    if !["", "input", "ld-temp.o"].contains(&source.as_ref()) {
        unit.source = source.into_owned();
    }
    let ident = module.get_global_metadata("llvm.ident").first().map(AnyValue::print_to_string);
    if let Some(ident) = ident.as_ref().and_then(|text| text.to_str().ok()?.split('"').nth(1)) {
        unit.compiler = parse_compiler_ident(ident);
    }
    unit
}

/// The file of the outermost frame of the first instruction that has a source location.
pub fn find_defining_file(context: &Context, function: FunctionValue, directory: &str) -> Option<String> {
    let mut instructions = function.get_basic_block_iter().flat_map(|block| block.get_instructions());
    instructions
        .find_map(|instruction| DebugLocation::from_instruction(instruction)?.get_frames(context, directory).pop())
        .map(|frame| frame.file)
}

/// Fills in the blocks, instructions, calls and edges. The loops are added after loop analysis.
pub fn build_function_metadata<'c>(
    context: &Context,
    module: &Module,
    function: FunctionValue,
    cfg: &FunctionCfg<'c>,
    mut text: FunctionText<'c>,
    directory: &str,
) -> Code {
    let (mut builder, symbol) = (CodeBuilder::default(), ffi::get_symbol_name(function));
    let mut positions = FxHashMap::default();
    for block in &cfg.blocks {
        let label = text.labels.remove(&block.ir_block).unwrap_or_default();
        builder.code.blocks.push(code::Block {
            label,
            first_instruction: builder.code.instructions.len() as u32,
            innermost_loop: None,
        });
        for &instruction in &block.instructions {
            if let Some(name) = instruction_info::get_callee_symbol(instruction) {
                let call = code::Call {
                    instruction: builder.code.instructions.len() as u32,
                    callee: builder.intern_string(&name),
                };
                builder.code.calls.push(call);
            }
            // A phi inherits the line of the instruction it replaced, whose execution count can be far lower.
            let location_source = if instruction.get_opcode() == InstructionOpcode::Phi {
                block.get_insertion_point()
            } else {
                instruction
            };
            let position = DebugLocation::from_instruction(location_source).and_then(|location| {
                *positions
                    .entry(location)
                    .or_insert_with(|| builder.intern_location(&location.get_frames(context, directory), &symbol))
            });
            let is_tail_call = block.ends_in_tail_call && instruction == block.get_last_instruction();
            let instruction_traits = instruction_info::get_traits(module, instruction);
            builder.code.instructions.push(code::Instruction {
                text: text.instructions.remove(&instruction).unwrap_or_default(),
                debug_location: position,
                traits: instruction_traits | if is_tail_call { traits::TAIL_CALL } else { 0 },
                kind: instruction_info::get_kind(instruction, instruction_traits),
                accesses_stack: false,
            });
        }
    }
    let edges = cfg.graph.edges.iter().zip(&cfg.edges).map(|(edge, info)| code::Edge {
        from: edge.get_source_block(),
        to: edge.to,
        kind: info.kind,
    });
    Code { symbol, edges: edges.collect(), ..builder.code }
}
