//! Encodes the variable-length parts of a record.

use crate::address_map::{AddressMapEntry, CounterDelta};
use crate::flow::expressions::{CounterExpression, Operation};
use crate::flow::trip_counts::TripCountExpression;
use instrcc_abi::encoding::{Encode, SizedString, TerminatedString};
use instrcc_abi::records::{self as abi, BlockInfo, ExpressionTerm, LoopInfo, TripCountTerm};
use instrcc_profile::model::code::{BlockId, Code, DebugLocationId, LoopId, traits};
use instrcc_profile::names::shorten_symbol;

/// Encodes `value` as JSON that ends in a zero byte.
pub fn encode_json(value: &impl serde::Serialize) -> Vec<u8> {
    let mut bytes = serde_json::to_vec(value).expect("metadata has no map keys that JSON rejects");
    bytes.push(0);
    bytes
}

/// Appends a zero byte.
pub fn encode_string(text: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    TerminatedString(text).encode(&mut bytes);
    bytes
}

pub fn encode_items(items: &[impl Encode]) -> Vec<u8> {
    let mut bytes = Vec::new();
    items.iter().for_each(|item| item.encode(&mut bytes));
    bytes
}

/// Each entry is followed by its counter deltas.
pub fn encode_address_map(entries: &[AddressMapEntry]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for &AddressMapEntry { first_instruction, instruction_count, ref fixup, .. } in entries {
        let (interrupted_block, delta_count) = (fixup.interrupted_block.map(BlockId::to_index), fixup.deltas.len());
        abi::AddressMapEntry { first_instruction, instruction_count, interrupted_block, delta_count }
            .encode(&mut bytes);
        for &CounterDelta { counter, register, amount } in &fixup.deltas {
            abi::CounterDelta { counter, register_number: register.map(usize::from), amount }.encode(&mut bytes);
        }
    }
    bytes
}

/// Each expression is followed by its divisor, if it has one, and its terms.
pub fn encode_expressions(expressions: &[CounterExpression]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for &CounterExpression { result, operation, ref terms } in expressions {
        let (operation, divisor) = match operation {
            Operation::Sum => (abi::Operation::Sum, None),
            Operation::Max => (abi::Operation::Max, None),
            Operation::Divide(divisor) => (abi::Operation::Divide, Some(divisor)),
            Operation::Check => (abi::Operation::Check, None),
        };
        abi::CounterExpression { result, term_count: terms.len(), operation }.encode(&mut bytes);
        divisor.inspect(|divisor| divisor.encode(&mut bytes));
        for term in terms {
            ExpressionTerm { value_index: term.value, is_negative: term.is_negative }.encode(&mut bytes);
        }
    }
    bytes
}

/// Counters are addressed relative to `timer_word`, the index of the loop's timer.
pub fn encode_trip_count(timer_word: usize, expression: Option<&TripCountExpression>) -> Vec<u8> {
    let mut bytes = Vec::new();
    let terms = expression.map_or(&[][..], |expression| &expression.terms);
    terms.len().encode(&mut bytes);
    for term in terms {
        TripCountTerm { counter_distance: timer_word - term.counter, factor: term.factor, step: term.step }
            .encode(&mut bytes);
    }
    bytes
}

/// `FILE:LINE` without the directory, or an empty string.
fn format_location(code: &Code, location: Option<DebugLocationId>) -> String {
    location.map_or_else(String::new, |id| {
        let location = &code.debug_locations[id as usize];
        format!("{}:{}", code.strings[location.file as usize].rsplit('/').next().unwrap_or_default(), location.line)
    })
}

/// One [`BlockInfo`] for each block.
pub fn encode_blocks(code: &Code) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (id, block) in code.blocks.iter().enumerate() {
        let instructions = &code.instructions[code.get_block_range(id)];
        let location = instructions.iter().find_map(|instruction| instruction.debug_location);
        let info = BlockInfo {
            instruction_count: instructions.len(),
            has_call: instructions.iter().any(|instruction| instruction.traits & traits::CALL != 0),
            innermost_loop: block.innermost_loop.map(LoopId::to_index),
            label: SizedString(&block.label),
            source_location: SizedString(&format_location(code, location.filter(|_| !block.label.is_empty()))),
        };
        info.encode(&mut bytes);
    }
    bytes
}

/// One [`LoopInfo`] for each loop.
pub fn encode_loops(code: &Code) -> Vec<u8> {
    let mut bytes = Vec::new();
    for loop_info in &code.loops {
        let mut labels = code.blocks[..=loop_info.header.to_index()].iter().rev().map(|block| block.label.as_str());
        let function = (loop_info.debug_location)
            .map_or(&code.symbol, |id| &code.strings[code.debug_locations[id as usize].function as usize]);
        let description = format!(
            "{} {} {}",
            format_location(code, loop_info.debug_location),
            shorten_symbol(function),
            labels.find(|label| !label.is_empty()).unwrap_or_default()
        );
        let parent = loop_info.parent.map(LoopId::to_index);
        LoopInfo { parent, description: TerminatedString(description.trim()) }.encode(&mut bytes);
    }
    bytes
}
