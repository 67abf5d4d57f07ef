//! Validates every index and length in a parsed profile, so that queries can index without panicking.

use crate::model::code::Code;
use crate::model::stacks::{Site, Stacks};
use crate::model::{Function, Process};

/// Bounds the work for each stack. The runtime's own limit is lower.
const MAX_STACK_DEPTH: usize = 256;

pub(crate) fn validate_process(process: &Process) -> Result<(), String> {
    check_variance(process.library_samples.variance)?;
    check_variance(process.runtime_samples.variance)
}

pub(crate) fn validate_function(function: &Function) -> Result<(), String> {
    validate_code(&function.code)
        .and_then(|()| validate_measurements(function))
        .map_err(|reason| format!("in function {}, {reason}", function.code.symbol))
}

pub(crate) fn validate_stacks(stacks: &Stacks, functions: &[&Function]) -> Result<(), String> {
    let mut depths = Vec::with_capacity(stacks.frames.len());
    for frame in &stacks.frames {
        check_indices("earlier frame", frame.caller, &depths)?;
        let depth = frame.caller.map_or(1, |caller| depths[caller as usize] + 1);
        if depth > MAX_STACK_DEPTH {
            return Err(format!("frame {} has depth {depth}; the maximum is {MAX_STACK_DEPTH}", depths.len()));
        }
        depths.push(depth);
        match frame.site {
            Site::Code(function, instruction) => {
                check_indices("function", [function], functions)?;
                check_indices("instruction", [instruction], &functions[function as usize].code.instructions)?;
            }
            Site::Library(library, _) => check_indices("library", [library], &stacks.libraries)?,
            Site::Lost => {}
        }
    }
    for &(frame, samples) in stacks.events.iter().flat_map(|event| &event.samples) {
        check_indices("frame", [frame], &stacks.frames)?;
        check_variance(samples.variance)?;
    }
    Ok(())
}

fn validate_code(code: &Code) -> Result<(), String> {
    for (id, debug_location) in code.debug_locations.iter().enumerate() {
        check_indices("string", [debug_location.file, debug_location.function], &code.strings)?;
        // Allowing only references to lower indices rules out cycles, here and among loops.
        check_indices("earlier debug location", debug_location.caller, &code.debug_locations[..id])?;
    }
    for instruction in &code.instructions {
        check_indices("debug location", instruction.debug_location, &code.debug_locations)?;
    }
    let end = code.instructions.len();
    if !code.blocks.is_sorted_by_key(|block| block.first_instruction)
        || code.blocks.first().map_or(end, |block| block.first_instruction as usize) != 0
        || code.blocks.last().is_some_and(|block| block.first_instruction as usize > end)
    {
        return Err(format!("the blocks do not cover instructions 0..{end} in ascending order"));
    }
    for block in &code.blocks {
        check_indices("loop", block.innermost_loop, &code.loops)?;
    }
    for edge in &code.edges {
        check_indices("block", edge.from.into_iter().chain(edge.to), &code.blocks)?;
    }
    for (id, machine_loop) in code.loops.iter().enumerate() {
        check_indices("earlier loop", machine_loop.parent, &code.loops[..id])?;
        check_indices("block", [machine_loop.header], &code.blocks)?;
        check_indices("debug location", machine_loop.debug_location, &code.debug_locations)?;
    }
    for call in &code.calls {
        check_indices("instruction", [call.instruction], &code.instructions)?;
        check_indices("string", [call.callee], &code.strings)?;
    }
    Ok(())
}

fn validate_measurements(function: &Function) -> Result<(), String> {
    let code = &function.code;
    check_length("block counts", &function.blocks, &code.blocks)?;
    check_length("edge counts", &function.edges, &code.edges)?;
    check_length("loop counts", &function.loops, &code.loops)?;
    if !function.block_cycles.is_empty() {
        check_length("block times", &function.block_cycles, &code.blocks)?;
    }
    for partial_block in &function.partial_blocks {
        check_indices("instruction", [partial_block.instruction], &code.instructions)?;
    }
    for &(instruction, samples) in &function.samples {
        check_indices("instruction", [instruction], &code.instructions)?;
        check_variance(samples.variance)?;
    }
    for timestamps in &function.timestamp_estimates {
        check_indices("loop", [timestamps.loop_id], &code.loops)?;
        check_variance(timestamps.variance)?;
    }
    check_indices("block", function.block_batches.iter().map(|time| time.id), &code.blocks)?;
    check_indices("loop", function.loop_batches.iter().map(|time| time.id), &code.loops)?;
    check_indices("loop", function.rank_statistics.iter().map(|statistics| statistics.loop_id), &code.loops)?;
    check_indices("loop", function.histograms.iter().map(|histograms| histograms.loop_id), &code.loops)?;
    for slot in &function.thread_slots {
        if !slot.blocks.is_empty() {
            check_length("block counts in a thread slot", &slot.blocks, &code.blocks)?;
        }
        if !slot.loop_cycles.is_empty() {
            check_length("loop times in a thread slot", &slot.loop_cycles, &code.loops)?;
        }
        check_length("loop counts in a thread slot", &slot.loops, &code.loops)?;
    }
    Ok(())
}

fn check_indices<T>(description: &str, ids: impl IntoIterator<Item: Into<u32>>, items: &[T]) -> Result<(), String> {
    match ids.into_iter().map(Into::into).find(|&id| id as usize >= items.len()) {
        Some(id) => Err(format!("{description} index {id} is out of range, expected less than {}", items.len())),
        None => Ok(()),
    }
}

fn check_length<A, B>(description: &str, values: &[A], owners: &[B]) -> Result<(), String> {
    let (actual, expected) = (values.len(), owners.len());
    if actual != expected {
        return Err(format!("there are {actual} {description}, expected {expected}"));
    }
    Ok(())
}

fn check_variance(value: f64) -> Result<(), String> {
    if value < 0.0 {
        return Err(format!("a variance is {value}, expected at least 0"));
    }
    Ok(())
}
