//! Maps machine code back to IR instructions, so that samples can be attributed to them.
//!
//! Each instruction gets a unique synthetic line number, which the code generator prints in `.loc` directives.
//! Each such directive then gets a label, and its source line is restored.

use crate::cfg::FunctionCfg;
use crate::ffi::{self, DebugLocation};
use inkwell::context::Context;
use inkwell::debug_info::{AsDIScope, DIFlags, DIFlagsConstants, DWARFEmissionKind, DWARFSourceLanguage};
use inkwell::module::{FlagBehavior, Module};
use inkwell::values::{FunctionValue, InstructionOpcode as Op};
use instrcc_planner::address_map::{AddressMapEntry, CounterFixup};
use instrcc_planner::labels::LabelGenerator;
use instrcc_profile::model::code::BlockId;
use rustc_hash::FxHashMap;
use std::fmt::Write;

/// Greater than any source line number.
const FIRST_SYNTHETIC_LINE: u32 = 1 << 30;

struct LineOrigin {
    source_line: u32,
    instruction_index: usize,
    block: BlockId,
}

/// Element `i` describes line `FIRST_SYNTHETIC_LINE + i`.
#[derive(Default)]
pub struct SyntheticLines(Vec<LineOrigin>);

/// Adds a `DISubprogram` to each of `functions` that has none, as the scope of its synthetic lines.
pub fn add_missing_subprograms<'c>(context: &'c Context, module: &Module<'c>, functions: &[FunctionValue<'c>]) {
    if functions.iter().all(|function| function.get_subprogram().is_some()) {
        return;
    }
    if module.get_debug_metadata_version() == 0 {
        let version = context.i32_type().const_int(inkwell::debug_info::debug_metadata_version().into(), false);
        module.add_basic_value_flag("Debug Info Version", FlagBehavior::Warning, version);
    }
    let (language, kind) = (DWARFSourceLanguage::C, DWARFEmissionKind::LineTablesOnly);
    let (builder, unit) = module.create_debug_info_builder(
        true,
        language,
        "<no source>",
        "",
        "",
        true,
        "",
        0,
        "",
        kind,
        0,
        false,
        false,
        "",
        "",
    );
    let (scope, file) = (unit.as_debug_info_scope(), unit.get_file());
    let signature = builder.create_subroutine_type(file, None, &[], DIFlags::ZERO);
    for &function in functions.iter().filter(|function| function.get_subprogram().is_none()) {
        let name = ffi::get_symbol_name(function);
        function.set_subprogram(builder.create_function(
            scope,
            &name,
            None,
            file,
            0,
            signature,
            false,
            true,
            0,
            DIFlags::ZERO,
            true,
        ));
        let instructions = function.get_basic_block_iter().flat_map(|block| block.get_instructions());
        let Some(line_zero) = DebugLocation::create_line_zero(context, function) else { continue };
        instructions.for_each(|instruction| line_zero.attach_to_instruction(instruction));
    }
    builder.finalize();
}

impl SyntheticLines {
    /// Replaces the line of each instruction in `cfg`, except `alloca`, by a synthetic one.
    pub fn assign_lines(&mut self, context: &Context, function: FunctionValue, cfg: &FunctionCfg) {
        let line_zero = DebugLocation::create_line_zero(context, function);
        let instructions = cfg
            .graph
            .iterate_blocks()
            .zip(&cfg.blocks)
            .flat_map(|(id, block)| block.instructions.iter().map(move |&instruction| (id, instruction)));
        for (instruction_index, (block, instruction)) in instructions.enumerate() {
            let Some(location) = DebugLocation::from_instruction(instruction)
                .or(line_zero)
                .filter(|_| instruction.get_opcode() != Op::Alloca)
            else {
                continue;
            };
            location.with_line(context, FIRST_SYNTHETIC_LINE + self.0.len() as u32).attach_to_instruction(instruction);
            self.0.push(LineOrigin { source_line: location.get_line(), instruction_index, block });
        }
    }

    /// If `line` is a `.loc` directive with a synthetic line, returns its origin and the directive with the source line.
    fn parse_loc_directive(&self, line: &str) -> Option<(&LineOrigin, String)> {
        let mut operands = line.strip_prefix("\t.loc\t")?.split(' ');
        let (file, line_number) = (operands.next()?, operands.next()?.parse::<u32>().ok()?);
        let origin = self.0.get(line_number.checked_sub(FIRST_SYNTHETIC_LINE)? as usize)?;
        let options: Vec<_> =
            operands.take_while(|operand| operand.starts_with(|c: char| c.is_ascii_alphanumeric())).collect();
        Some((origin, format!("\t.loc\t{file} {} {}", origin.source_line, options.join(" "))))
    }

    /// Returns `assembly` with the labels that the records refer to, and the address map of each function by index.
    pub fn build_address_maps(
        &self,
        assembly: &str,
        functions: &FxHashMap<&str, LabelGenerator>,
    ) -> (String, FxHashMap<usize, Vec<AddressMapEntry>>) {
        let (mut text, mut address_maps) = (String::with_capacity(assembly.len()), FxHashMap::default());
        let (mut current_labels, mut entries) = (None::<LabelGenerator>, Vec::<AddressMapEntry>::new());
        // Copies and reloads before the first `.loc` of a machine block are attributed to that directive's instruction.
        let mut is_before_first_loc = false;
        for line in assembly.lines() {
            let parsed_loc = self.parse_loc_directive(line);
            if let Some((_, symbol)) = line.split_once(" -- Begin function ") {
                current_labels = functions.get(symbol).copied();
            }
            if let Some(labels) = current_labels {
                let is_label = !line.starts_with(['\t', ' ']) && line.contains(':');
                let mut start_entry = |entries: &mut Vec<AddressMapEntry>, entry, skid: u8| {
                    let _ = writeln!(text, "\t.set\t{}, .+{skid}", labels.format_map_entry(entries.len()));
                    entries.push(entry);
                };
                if let Some((origin, _)) = &parsed_loc {
                    let entry = AddressMapEntry {
                        first_instruction: origin.instruction_index,
                        fixup: CounterFixup { interrupted_block: Some(origin.block), deltas: Vec::new() },
                        ..AddressMapEntry::default()
                    };
                    match entries.last_mut() {
                        Some(last) if std::mem::take(&mut is_before_first_loc) => *last = entry,
                        Some(last) if last.first_instruction == entry.first_instruction => {}
                        // Sample skid: the sampled address is that of the next machine instruction.
                        _ => start_entry(&mut entries, entry, 1),
                    }
                } else if line.starts_with(".Lfunc_end") {
                    let _ = writeln!(text, "{}:", labels.format_fragment_end(0));
                    address_maps.insert(labels.0, std::mem::take(&mut entries));
                    current_labels = None;
                // Only the function's label has the comment `@name`; the labels of its constant pool do not.
                } else if is_label && entries.is_empty() && line.contains(" @") {
                    start_entry(&mut entries, AddressMapEntry::default(), 0);
                    let _ = writeln!(text, "{}:", labels.format_fragment_start(0));
                } else if is_label && (line.starts_with(".LBB") || line.contains(" %bb.")) {
                    let previous_entry = entries[entries.len() - 1].clone();
                    start_entry(&mut entries, previous_entry, 0);
                    is_before_first_loc = true;
                }
            }
            text.push_str(parsed_loc.as_ref().map_or(line, |(_, restored)| restored));
            text.push('\n');
        }
        (text, address_maps)
    }
}
