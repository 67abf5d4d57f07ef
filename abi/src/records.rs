//! The data that instrumented code holds for the runtime.
//!
//! Each function has an [`IndexEntry`], which points to its record and its counter words. A record is a
//! [`RecordHeader`], then the 32-bit offset of each [`AddressMapEntry`] from the start of its fragment, then
//! the [`RecordPart`]s.

use crate::encoding::{Field, SizedString, Tag, TerminatedString, define_items};
use crate::layout::{FixedLayout, LabelDistance, RelativePointer, define_enums, define_structs};
use std::mem::offset_of;

/// Holds the [`IndexEntry`]s of a module, with nothing between them.
pub const INDEX_SECTION: &str = ".instrcc.index";
/// Holds the records, which are not read until the profile is written.
pub const RECORDS_SECTION: &str = ".instrcc.records";
/// Holds the counter words of the first thread slot. It has contents in the file, so that linkers put it before
/// `.bss`, whose arrays can be larger than the reach of a probe.
pub const COUNTERS_SECTION: &str = ".instrcc.counters";
/// Holds each loop's number of [`TripCountTerm`]s, followed by them. Hooks read these while the program runs,
/// and must not page the records in with them.
pub const TRIP_COUNTS_SECTION: &str = ".instrcc.trips";

/// The first field of every [`IndexEntry`], by which the runtime finds the ends of the index.
pub const INDEX_ENTRY_MAGIC: u64 = u64::from_le_bytes(*b"\xa7instrc1");
/// The size of a counter word, in bytes.
pub const WORD_SIZE: usize = u64::SIZE;
/// The [`ProbeCost::cost`] of a plain counter increment.
pub const PROBE_COST_SCALE: u32 = 8;
/// A function's code is its body, and perhaps a cold part.
pub const MAX_FRAGMENTS: usize = 2;

define_enums! {
    /// What follows a function's counters in its counter words.
    enum TimeMode as "time_mode" {
        /// Nothing.
        Off as "TIME_OFF",
        /// A loop timer for each loop.
        Auto as "TIME_AUTO",
        /// A word of ticks for each block.
        Labels as "TIME_LABELS",
    }

    /// The variable-length parts of a record, in order.
    enum RecordPart as "record_part" {
        /// The function's short name, ending in a zero byte.
        Name as "PART_NAME",
        /// The address map entries, each followed by its counter deltas.
        AddressMap as "PART_ADDRESS_MAP",
        /// One byte for each instruction.
        InstructionSizes as "PART_INSTRUCTION_SIZES",
        /// The counter expressions, in order of evaluation.
        Expressions as "PART_EXPRESSIONS",
        Blocks as "PART_BLOCKS",
        Loops as "PART_LOOPS",
        ProbeCosts as "PART_PROBE_COSTS",
        /// The function's static metadata as the profile holds it, ending in a zero byte.
        Json as "PART_JSON",
    }

    /// How a counter expression combines its terms.
    enum Operation as "operation" {
        Sum as "OPERATION_SUM",
        /// The maximum of the terms, the result's earlier value and 0.
        Max as "OPERATION_MAX",
        /// The sum divided by a signed number, which precedes the terms. It is invalid if any check fails.
        Divide as "OPERATION_DIVIDE",
        /// The sum is 0 unless the function was exited without the runtime's knowledge. There is no result.
        Check as "OPERATION_CHECK",
    }

    /// The groups in the array of values that counter expressions operate on, in order.
    enum ValueGroup as "value_group" {
        Counters as "VALUES_COUNTERS",
        /// By block: how often a signal interrupted it and did not resume it. The runtime fills these in.
        Interruptions as "VALUES_INTERRUPTIONS",
        Blocks as "VALUES_BLOCKS",
        Edges as "VALUES_EDGES",
        /// The loop values of each loop in turn.
        Loops as "VALUES_LOOPS",
    }

    /// The values of one loop.
    enum LoopValue as "loop_value" {
        Entries as "LOOP_ENTRIES",
        Iterations as "LOOP_ITERATIONS",
    }
}

define_structs! {
    /// A contiguous range of a function's code. An absent fragment has size 0.
    struct CodeFragment as "code_fragment" {
        start: RelativePointer,
        size: LabelDistance,
    }

    /// Locates everything that belongs to one function.
    struct IndexEntry as "index_entry" {
        magic: u64,
        /// A hash of the function's metadata, from which a module's build id is computed.
        hash: u64,
        time_mode: u16,
        /// 1 if the function is the plain build's code, which has no counts and only samples can time.
        is_probe_free: u16,
        /// 1 if the entries and exits of loop nests are all counted, which reveals an unobserved exit.
        is_guarded: u16,
        /// 1 if the probes were inserted in LLVM IR.
        is_ir: u16,
        /// For an uninstrumented function, two strings: a line of text and a line of JSON.
        record: RelativePointer,
        /// Two strings on the translation unit: a line of text and a line of JSON.
        unit: RelativePointer,
        counters: RelativePointer,
        /// 0 for an uninstrumented function.
        word_count: u32,
        fragments: [CodeFragment; MAX_FRAGMENTS],
    }

    /// The fixed-size start of a function's record.
    struct RecordHeader as "function_record" {
        counter_count: u32,
        block_count: u32,
        edge_count: u32,
        loop_count: u32,
        /// By fragment: the index after its last address map entry.
        address_map_ends: [u32; MAX_FRAGMENTS],
        /// By part: the offset of its end from the start of the first part.
        part_ends: [u32; RecordPart::ALL.len()],
    }

    /// One thread's timestamps around one loop. Probes access the first two fields, and only hooks the rest.
    struct LoopTimer as "loop_timer" {
        /// Entries left until the next timed one.
        sample_countdown: i64,
        /// The stack pointer of the entry being timed, or 0.
        stack_pointer: u64,
        start_ticks: u64,
        start_probe_count: u64,
        start_entry_count: u64,
        /// The number of entries that the one being timed represents.
        weight: u64,
        start_trip_count: i64,
        /// The loop's number of entries when the countdown reaches 0.
        entry_count_at_zero: u64,
        timed_entry_count: u64,
        /// This and the following fields are sums over timed entries, each multiplied by its weight.
        ticks: u64,
        entry_count: u64,
        /// Intervals between two consecutive probes.
        interval_count: u64,
        /// Squared deviations from the mean, in two scales so that neither overflows.
        small_squares: u64,
        large_squares: u64,
        /// Timed entries that an exception or a longjmp exited.
        abandoned_entry_count: u64,
    }
}

define_items! {
    /// An address range in which an interruption needs one fixup: plain instructions, or part of a probe.
    struct AddressMapEntry as "address_map_entry" {
        /// The instruction that the range starts with, or that follows the probe.
        first_instruction: usize,
        /// 0 in a probe.
        instruction_count: usize,
        /// The block that flow ends in.
        interrupted_block: Option<usize>,
        /// The number of counter deltas that follow.
        delta_count: usize,
    }

    /// Adds `amount` to a counter, multiplied by the value of a register if one is given.
    struct CounterDelta as "counter_delta" {
        counter: usize,
        register_number: Option<usize>,
        amount: i64,
    }

    /// Computes the value at index `result` from the terms that follow.
    struct CounterExpression as "counter_expression" {
        result: usize,
        term_count: usize | operation: Operation,
    }

    /// An operand of a counter expression.
    struct ExpressionTerm as "expression_term" {
        value_index: usize | is_negative: bool,
    }

    /// What the runtime's tables need to know of a basic block.
    struct BlockInfo<'a> as "block_info" {
        instruction_count: usize | has_call: bool,
        innermost_loop: Option<usize>,
        /// Empty for a block that continues the previous one after a call.
        label: SizedString<'a>,
        source_location: SizedString<'a>,
    }

    /// What the runtime's tables need to know of a loop. A parent precedes its inner loops.
    struct LoopInfo<'a> as "loop_info" {
        parent: Option<usize>,
        description: TerminatedString<'a>,
    }

    /// The inline probes on one block or edge, which run as often as the value at `value_index` says.
    struct ProbeCost as "probe_cost" {
        value_index: usize,
        /// The block that gets their samples.
        block: usize,
        /// See [`PROBE_COST_SCALE`]. An update of a word in memory has to wait for the previous one.
        cost: usize | has_update: bool,
    }

    /// `factor * (counter / step)`. The sum of a loop's terms grows by 1 with each iteration.
    struct TripCountTerm as "trip_count_term" {
        /// The counter's distance before the loop's timer, in words.
        counter_distance: usize,
        factor: i64,
        step: i64,
    }
}

impl Tag for Operation {
    const C_TYPE: &str = "enum operation";
    const BITS: u32 = Self::ALL.len().next_power_of_two().ilog2();
}

impl LoopTimer {
    /// The size of a timer, in counter words.
    pub const WORD_COUNT: usize = Self::SIZE / WORD_SIZE;
    /// The index of [`Self::sample_countdown`] among those words.
    pub const SAMPLE_COUNTDOWN_WORD: usize = offset_of!(Self, sample_countdown) / WORD_SIZE;
    /// The index of [`Self::stack_pointer`] among those words.
    pub const STACK_POINTER_WORD: usize = offset_of!(Self, stack_pointer) / WORD_SIZE;
}

/// The sizes of a function's flow graph, which determine the size of each [`ValueGroup`].
#[derive(Clone, Copy, Debug)]
pub struct GraphSize {
    pub counter_count: usize,
    pub block_count: usize,
    pub edge_count: usize,
    pub loop_count: usize,
}

macro_rules! define_value_groups {
    ($($group:ident: $field:ident * $factor:expr,)*) => {
        impl ValueGroup {
            fn get_length(self, size: GraphSize) -> usize {
                match self {
                    $(Self::$group => size.$field * $factor,)*
                }
            }

            /// Returns the length as a C expression over `record`.
            pub(crate) fn format_c_length(self) -> String {
                match self {
                    $(Self::$group => format!("(size_t)record->{} * {}", stringify!($field), $factor),)*
                }
            }
        }
    };
}

const ONE_VALUE: usize = 1;

define_value_groups! {
    Counters: counter_count * ONE_VALUE,
    Interruptions: block_count * ONE_VALUE,
    Blocks: block_count * ONE_VALUE,
    Edges: edge_count * ONE_VALUE,
    Loops: loop_count * LoopValue::ALL.len(),
}

impl GraphSize {
    /// Returns the index of the first value of `group`.
    pub fn get_group_start(self, group: ValueGroup) -> usize {
        ValueGroup::ALL[..group as usize].iter().map(|earlier| earlier.get_length(self)).sum()
    }

    /// Returns the index of `value` for the loop `loop_index`.
    pub fn get_loop_value_index(self, loop_index: usize, value: LoopValue) -> usize {
        self.get_group_start(ValueGroup::Loops) + LoopValue::ALL.len() * loop_index + value as usize
    }
}

/// The encoded parts of a record, indexed by [`RecordPart`].
pub type RecordParts = [Vec<u8>; RecordPart::ALL.len()];

impl RecordHeader {
    /// Describes a record that holds `parts`.
    pub fn new(size: GraphSize, address_map_ends: [usize; MAX_FRAGMENTS], parts: &RecordParts) -> Self {
        let mut end = 0;
        RecordHeader {
            counter_count: size.counter_count as u32,
            block_count: size.block_count as u32,
            edge_count: size.edge_count as u32,
            loop_count: size.loop_count as u32,
            address_map_ends: address_map_ends.map(|index| index as u32),
            part_ends: parts.each_ref().map(|part| {
                end += part.len() as u32;
                end
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::encoding::Encode;

    #[test]
    fn packs_tags_signs_and_optional_indices() {
        let mut bytes = Vec::new();
        CounterExpression { result: 300, term_count: 5, operation: Operation::Divide }.encode(&mut bytes);
        CounterDelta { counter: 1, register_number: Some(0), amount: -3 }.encode(&mut bytes);
        LoopInfo { parent: None, description: TerminatedString("a\n") }.encode(&mut bytes);
        assert_eq!(bytes, [0xac, 0x02, 5 << 2 | 2, 1, 1, 3 << 1 | 1, 0, b'a', b'?', 0]);
    }
}
