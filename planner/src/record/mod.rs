//! Writes the records that describe each function to the runtime. [`instrcc_abi::records`] defines their layout.
//!
//! A function's counters, record and index entry are in separate sections, in the function's COMDAT group. Only the
//! function refers to them, so the linker discards them whenever it discards the function.

pub(crate) mod encoding;

use crate::address_map::AddressMapEntry;
use crate::labels::LabelGenerator;
use crate::plan::Plan;
use crate::processor::Processor;
use encoding::{encode_json, encode_string};
use instrcc_abi::hooks::{HOOKS, HookLevel, INTERPOSED_FUNCTIONS, MAPPED_SYMBOL, OWNER_SYMBOL};
use instrcc_abi::layout::{FixedLayout, LabelDistance, RelativePointer};
use instrcc_abi::records::{
    self as abi, COUNTERS_SECTION, CodeFragment, GraphSize, INDEX_ENTRY_MAGIC, INDEX_SECTION, IndexEntry,
    RECORDS_SECTION, RecordHeader, RecordPart, TRIP_COUNTS_SECTION, WORD_SIZE,
};
use instrcc_profile::model::code::{Code, Level, TimeMode, UninstrumentedCode, Unit};
use instrcc_profile::names::shorten_symbol;
use std::fmt::Write;
use std::hash::BuildHasher;

const UNIT_LABEL: &str = ".Li_unit";
/// Far above the `unique` ids that clang gives its own sections.
const FIRST_SECTION_ID: usize = 1 << 24;

/// The section that contains a function's code.
#[derive(Clone, Copy)]
pub struct SectionRef<'a> {
    /// Its index among the sections of the file.
    pub index: usize,
    /// Its COMDAT group.
    pub group: Option<&'a str>,
}

/// A function whose probes have been emitted, with labels for each address map entry and around each fragment.
pub struct InstrumentedFunction<'a, Variable> {
    pub code: &'a Code,
    pub plan: &'a Plan<Variable>,
    pub address_map: &'a [AddressMapEntry],
    /// In bytes.
    pub instruction_sizes: Vec<u8>,
    pub fragment_count: usize,
}

/// Accumulates the assembler directives for the records of one translation unit.
pub struct RecordWriter {
    text: String,
    time_mode: TimeMode,
    level: Level,
    is_guarded: bool,
    is_probe_free: bool,
    processor: Processor,
}

macro_rules! write_line {
    ($writer:expr, $($format:tt)*) => {{
        let _ = writeln!($writer.text, $($format)*);
    }};
}

impl RecordWriter {
    /// `is_guarded` is the value of [`Options::for_library`](crate::options::Options::for_library) in the plans.
    pub fn new(unit: &Unit, is_guarded: bool, processor: Processor) -> Self {
        let &Unit { time_mode, level, is_probe_free, .. } = unit;
        let mut writer = RecordWriter { text: String::new(), time_mode, level, is_guarded, is_probe_free, processor };
        write_line!(writer, "# What follows is for instrcc's runtime.\n\t.hidden\t{OWNER_SYMBOL}");
        write_line!(writer, "\t.hidden\t{MAPPED_SYMBOL}");
        write_line!(writer, "\t.section\t{RECORDS_SECTION},\"a\",@progbits\n{UNIT_LABEL}:");
        writer.write_bytes(&[encode_string(&unit.format_build()), encode_json(unit)].concat());
        writer
    }

    /// Returns the directives to append to the instrumented code.
    pub fn into_text(mut self) -> String {
        for hook in HOOKS.iter().filter(|hook| self.level == Level::Asm && hook.level != HookLevel::Ir) {
            write_line!(self, "\t.hidden\t{}", hook.symbol);
        }
        self.text
    }

    fn switch_section(&mut self, section: SectionRef, name: &str, flags: &str, kind: &str) {
        let id = FIRST_SECTION_ID + section.index;
        match section.group {
            Some(group) => write_line!(self, "\t.section\t{name},\"{flags}G\",@{kind},\"{group}\",comdat,unique,{id}"),
            None => write_line!(self, "\t.section\t{name},\"{flags}\",@{kind},unique,{id}"),
        }
        write_line!(self, "\t.p2align 3");
    }

    fn write_bytes(&mut self, bytes: &[u8]) {
        const BYTES_PER_LINE: usize = 1024;
        for chunk in bytes.chunks(BYTES_PER_LINE) {
            self.text.push_str("\t.ascii\t\"");
            for &byte in chunk {
                match byte {
                    b'"' | b'\\' => self.text.extend(['\\', char::from(byte)]),
                    b' '..=b'~' => self.text.push(char::from(byte)),
                    _ => self.text.extend(
                        ['\\'].into_iter().chain([6, 3, 0].map(|shift| char::from(b'0' + (byte >> shift & 7)))),
                    ),
                }
            }
            self.text.push_str("\"\n");
        }
    }

    /// Writes the counters, trip count expressions, record and index entry of `function`.
    pub fn add_function<Variable>(
        &mut self,
        section: SectionRef,
        function: InstrumentedFunction<Variable>,
        labels: LabelGenerator,
    ) {
        let InstrumentedFunction { code, plan, address_map, instruction_sizes, fragment_count } = function;
        let word_count = plan.get_word_count().max(1);
        self.switch_section(section, COUNTERS_SECTION, "aw", "progbits");
        write_line!(self, "{}:\n\t.zero\t{}", labels.format_counters(), WORD_SIZE * word_count);

        if !plan.trip_counts.is_empty() {
            self.switch_section(section, TRIP_COUNTS_SECTION, "a", "progbits");
        }
        for (id, expression) in plan.forest.iterate_loops().zip(&plan.trip_counts) {
            write_line!(self, "{}:", labels.format_trip_count(id));
            self.write_bytes(&encoding::encode_trip_count(plan.get_timer_word(id), expression.as_ref()));
        }

        let parts = RecordPart::ALL.map(|part| match part {
            RecordPart::Name => encode_string(&shorten_symbol(&code.symbol)),
            RecordPart::AddressMap => encoding::encode_address_map(address_map),
            RecordPart::InstructionSizes => instruction_sizes.clone(),
            RecordPart::Expressions => encoding::encode_expressions(&plan.expressions),
            RecordPart::Blocks => encoding::encode_blocks(code),
            RecordPart::Loops => encoding::encode_loops(code),
            RecordPart::ProbeCosts => encoding::encode_items(&plan.probe_costs),
            RecordPart::Json => encode_json(&code.to_packed_string()),
        });
        let size = GraphSize {
            counter_count: plan.counters.count,
            block_count: code.blocks.len(),
            edge_count: code.edges.len(),
            loop_count: code.loops.len(),
        };
        let address_map_ends =
            std::array::from_fn(|fragment| address_map.iter().filter(|entry| entry.fragment <= fragment).count());
        self.switch_section(section, RECORDS_SECTION, "a", "progbits");
        write_line!(self, "{}:", labels.format_label("record", 0));
        self.text += &RecordHeader::new(size, address_map_ends, &parts).to_directives();
        for (index, entry) in address_map.iter().enumerate() {
            write_line!(
                self,
                "\t.long\t{}-{}",
                labels.format_map_entry(index),
                labels.format_fragment_start(entry.fragment)
            );
        }
        parts.iter().for_each(|part| self.write_bytes(part));
        if self.is_probe_free && self.processor == Processor::X86_64 {
            self.reserve_plt_entries(code);
        }

        let mut entry = self.create_index_entry(labels, &parts[RecordPart::Json as usize]);
        entry.counters = RelativePointer(Some(labels.format_word(0)));
        entry.word_count = word_count as u32;
        for (index, fragment) in entry.fragments.iter_mut().enumerate().take(fragment_count) {
            let (start, end) = (labels.format_fragment_start(index), labels.format_fragment_end(index));
            *fragment =
                CodeFragment { start: RelativePointer(Some(start.clone())), size: LabelDistance(Some((start, end))) };
        }
        self.write_index_entry(section, labels, &entry, &labels.format_fragment_start(0));
    }

    /// A function that the runtime defines loses its PLT entry, which would move all code by 16 bytes. A reference to
    /// an undefined weak symbol makes the linker create an unused entry instead.
    fn reserve_plt_entries(&mut self, code: &Code) {
        let callees = code.calls.iter().map(|call| code.strings[call.callee as usize].as_str());
        for callee in callees.filter(|callee| INTERPOSED_FUNCTIONS.contains(callee)) {
            let symbol = format!("__instrcc_plt_{callee}");
            write_line!(self, "\t.weak\t{symbol}\n\t.reloc\t., R_X86_64_PLT32, {symbol}\n\t.long\t0");
        }
    }

    /// Records the `reason` why `symbol` has no probes. The linker retains the record with the section of `anchor`.
    pub fn add_uninstrumented_code(
        &mut self,
        section: SectionRef,
        symbol: &str,
        anchor: &str,
        reason: &str,
        labels: LabelGenerator,
    ) {
        let json = encode_json(&UninstrumentedCode { symbol: symbol.to_owned(), reason: reason.to_owned() });
        let bytes = [encode_string(&format!("{}: {reason}", shorten_symbol(symbol))), json].concat();
        self.switch_section(section, RECORDS_SECTION, "a", "progbits");
        write_line!(self, "{}:", labels.format_label("record", 0));
        self.write_bytes(&bytes);
        self.write_index_entry(section, labels, &self.create_index_entry(labels, &bytes), anchor);
    }

    /// Returns an index entry with no counters and no code, whose hash is that of `metadata`.
    fn create_index_entry(&self, labels: LabelGenerator, metadata: &[u8]) -> IndexEntry {
        let time_mode = match self.time_mode {
            TimeMode::Auto => abi::TimeMode::Auto,
            TimeMode::Labels => abi::TimeMode::Labels,
            TimeMode::Off => abi::TimeMode::Off,
        };
        IndexEntry {
            magic: INDEX_ENTRY_MAGIC,
            hash: rustc_hash::FxBuildHasher.hash_one(metadata),
            time_mode: time_mode as u16,
            is_probe_free: self.is_probe_free.into(),
            is_guarded: self.is_guarded.into(),
            is_ir: (self.level != Level::Asm).into(),
            record: RelativePointer(Some(labels.format_label("record", 0))),
            unit: RelativePointer(Some(UNIT_LABEL.to_owned())),
            ..IndexEntry::default()
        }
    }

    /// Writes `entry`, and a relocation at `anchor` that keeps it from being garbage-collected.
    fn write_index_entry(&mut self, section: SectionRef, labels: LabelGenerator, entry: &IndexEntry, anchor: &str) {
        let (label, relocation) = (labels.format_label("entry", 0), self.processor.get_none_relocation());
        self.switch_section(section, INDEX_SECTION, "a", "progbits");
        write_line!(self, "{label}:\n\t.reloc\t{anchor}, {relocation}, {label}");
        self.text += &entry.to_directives();
    }
}
