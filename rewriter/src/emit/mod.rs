//! Inserts the probes into the text, and appends the records for the runtime.

mod blocks;
mod cursor;
mod fixups;
mod probes;
mod stubs;
mod writer;

use crate::analysis::{FileAnalysis, PROGRAM_START};
use crate::asm_parser::cfi::UnwindTable;
use crate::asm_parser::edits::Edits;
use crate::backend::Plan;
use crate::functions::Function;
use crate::insertion_points::InsertionPoints;
use cursor::Cursor;
use instrcc_planner::OWNER_SYMBOL;
use instrcc_planner::labels::LabelGenerator;
use instrcc_planner::options::Options;
use instrcc_planner::record::{InstrumentedFunction, RecordWriter, SectionRef};
use instrcc_profile::model::code::{Code, Unit};
use writer::FunctionWriter;

/// Whether `text` is the rewriter's own output, which must not be instrumented again.
pub fn is_instrumented(text: &[u8]) -> bool {
    memchr::memmem::find(text, format!(".hidden\t{OWNER_SYMBOL}").as_bytes()).is_some()
}

/// Accumulates the edits and records of one file.
pub struct Emitter<'a> {
    file: &'a FileAnalysis<'a>,
    cursor: Cursor<'a>,
    records: RecordWriter,
    function_count: usize,
    is_probe_free: bool,
}

impl<'a> Emitter<'a> {
    pub fn new(file: &'a FileAnalysis<'a>, unwind_table: &'a UnwindTable<'a>, unit: &Unit, options: &Options) -> Self {
        Emitter {
            file,
            cursor: Cursor::new(file, unwind_table, Edits::new(options.keep_line_numbers)),
            records: RecordWriter::new(unit, options.for_library, file.isa.get_processor()),
            function_count: 0,
            is_probe_free: unit.is_probe_free,
        }
    }

    /// Inserts the probes of `plan` into `function`, and adds a record with its metadata `code`.
    pub fn add_function(&mut self, function: &Function, points: &InsertionPoints, plan: &Plan, code: &Code) {
        let (labels, cfg, instructions) = (self.create_labels(), points.cfg, &self.file.disassembly.instructions);
        let block_starts =
            cfg.blocks.iter().scan(0, |next, block| Some(std::mem::replace(next, *next + block.instructions.len())));
        let mut writer = FunctionWriter {
            cursor: &mut self.cursor,
            file: self.file,
            function,
            cfg,
            liveness: &points.liveness,
            plan,
            placement: &points.place_probes(plan),
            labels,
            block_starts: block_starts.collect(),
            address_map: Vec::new(),
            stubs: Default::default(),
            label_count: 0,
            fragment: 0,
        };
        for (index, range) in function.fragments.iter().map(|fragment| &fragment.instructions).enumerate() {
            writer.fragment = index;
            writer.cursor.move_before(instructions[range.start].first_statement);
            writer.cursor.emit_label(&labels.format_fragment_start(index));
            for block in
                cfg.graph.iterate_blocks().filter(|&block| range.contains(&cfg.blocks[block].instructions.start))
            {
                if self.is_probe_free { writer.map_plain_block(block) } else { writer.emit_block(block) }
            }
            writer.emit_fragment_end(&instructions[range.end - 1]);
        }
        writer.cursor.flush_text();
        let instrumented = InstrumentedFunction {
            code,
            plan,
            address_map: &writer.address_map,
            instruction_sizes: function.iterate_instructions().map(|id| instructions[id].decoded.length).collect(),
            fragment_count: function.fragments.len(),
        };
        self.records.add_function(get_section(self.file, function), instrumented, labels);
    }

    /// Adds a record with the `reason` why `function` has no probes.
    pub fn add_uninstrumented_code(&mut self, function: &Function, reason: &str) {
        let labels = self.create_labels();
        let anchor =
            if self.file.is_defined(&function.symbol) { format!("\"{}\"", function.symbol) } else { ".".to_owned() };
        self.records.add_uninstrumented_code(
            get_section(self.file, function),
            &function.symbol,
            &anchor,
            reason,
            labels,
        );
    }

    fn create_labels(&mut self) -> LabelGenerator {
        self.function_count += 1;
        LabelGenerator(self.function_count)
    }

    /// Returns all edits, including the one that appends the records.
    pub fn into_edits(self) -> Edits {
        let (asm, mut edits) = (self.file.asm, self.cursor.edits);
        if self.function_count > 0 {
            let mut text = format!("\n\t{}\n{}", asm.dialect.default_syntax, self.records.into_text());
            if self.file.is_defined(PROGRAM_START) {
                text += &asm.format.format_program_attributes(asm.text);
            }
            edits.replace_range(asm.get_end().offset..asm.get_end().offset, &text);
        }
        edits
    }
}

fn get_section<'a>(file: &FileAnalysis<'a>, function: &Function) -> SectionRef<'a> {
    let index = function.fragments[0].section;
    SectionRef { index, group: file.layout.sections[index].group }
}
