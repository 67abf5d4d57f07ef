//! Builds the parts of a function's static metadata that are the same for assembly and IR.

use crate::flow::graph::Graph;
use crate::flow::loops::LoopForest;
use instrcc_profile::model::code::{self, Code, DebugLocation, DebugLocationId, LoopId, traits};
use rustc_hash::FxHashMap;

/// The fraction of a loop's instructions that must come from one inlined call for the loop to be in it.
/// The rest may have been scheduled in from around the call.
const MIN_INLINED_FRACTION: f64 = 0.9;

/// One level of an instruction's inline chain.
pub struct Frame {
    pub file: String,
    pub line: u32,
    /// The symbol, or else the name, of the function that contains the line.
    pub function: Option<String>,
}

/// Extracts the compiler's name and version from its `.ident` string.
pub fn parse_compiler_ident(ident: &str) -> String {
    let parse_version = |text: &str| text.split_whitespace().next().unwrap_or_default().to_owned();
    match (ident.split_once("clang version "), ident.strip_prefix("GCC: ").and_then(|rest| rest.rsplit_once(") "))) {
        (Some((_, rest)), _) => format!("clang {}", parse_version(rest)),
        (_, Some((_, rest))) => format!("gcc {}", parse_version(rest)),
        _ => ident
            .strip_prefix("rustc version ")
            .map_or(ident.to_owned(), |rest| format!("rustc {}", parse_version(rest))),
    }
}

/// Builds `code`, and deduplicates its strings and debug locations.
#[derive(Default)]
pub struct CodeBuilder {
    pub code: Code,
    strings: FxHashMap<String, u32>,
    locations: FxHashMap<DebugLocation, DebugLocationId>,
}

impl CodeBuilder {
    /// Returns the index of `text` in `code.strings`.
    pub fn intern_string(&mut self, text: &str) -> u32 {
        self.strings.get(text).copied().unwrap_or_else(|| {
            self.code.strings.push(text.to_owned());
            *self.strings.entry(text.to_owned()).or_insert(self.code.strings.len() as u32 - 1)
        })
    }

    /// `frames` are the location of an instruction in `symbol`, followed by the call site of each inlined frame.
    pub fn intern_location(&mut self, frames: &[Frame], symbol: &str) -> Option<DebugLocationId> {
        frames.iter().rev().fold(None, |caller, frame| {
            let function = self.intern_string(frame.function.as_deref().filter(|_| caller.is_some()).unwrap_or(symbol));
            let location = DebugLocation { file: self.intern_string(&frame.file), line: frame.line, function, caller };
            Some(*self.locations.entry(location).or_insert_with(|| {
                self.code.debug_locations.push(location);
                self.code.debug_locations.len() as DebugLocationId - 1
            }))
        })
    }
}

/// Marks a block as only a condition if it has no store or call, or if all of it is on one line, as a `while` is.
pub fn mark_condition_blocks(code: &Code, graph: &mut Graph) {
    for (id, block) in graph.blocks.iter_mut().enumerate() {
        let instructions = &code.instructions[code.get_block_range(id)];
        let next_location = code.instructions.get(code.get_block_range(id).end).map(|next| next.debug_location);
        let last = &instructions[instructions.len() - 1];
        let line = if last.traits & traits::CALL != 0 { next_location.flatten() } else { last.debug_location };
        block.is_condition_only =
            instructions.iter().all(|instruction| instruction.traits & (traits::STORE | traits::CALL) == 0)
                || (line.is_some() && instructions.iter().all(|instruction| instruction.debug_location == line));
    }
}

/// Adds the loops of `forest` to `code`. The blocks from index `hot_block_count` on are the function's cold part.
pub fn add_loops(code: &mut Code, forest: &LoopForest, hot_block_count: usize) {
    let block_count = code.blocks.len();
    for (block, &innermost) in code.blocks.iter_mut().zip(&forest.innermost) {
        block.innermost_loop = innermost;
    }
    let is_block = |node: &usize| *node < block_count;
    for (id, loop_info) in forest.iterate_loops().zip(&forest.loops) {
        let header = loop_info
            .headers
            .iter()
            .copied()
            .find(is_block)
            .or_else(|| loop_info.nodes.iter().copied().filter(is_block).min());
        let debug_location = find_loop_location(code, forest, id, hot_block_count);
        code.loops.push(code::Loop {
            parent: loop_info.parent,
            header: code::BlockId::new(header.unwrap_or_default()),
            debug_location,
            is_irreducible: loop_info.headers.len() > 1,
        });
    }
    fill_missing_locations(code);
}

/// Gives an instruction without a line, such as a spill, that of the previous instruction in its block, or else the next.
/// Its time then stays in the table of lines. Loops are located first, so that only real lines decide.
fn fill_missing_locations(code: &mut Code) {
    for block in 0..code.blocks.len() {
        let range = code.get_block_range(block);
        let instructions = &mut code.instructions[range];
        let mut location = instructions.iter().find_map(|instruction| instruction.debug_location);
        for instruction in instructions {
            location = instruction.debug_location.or(location);
            instruction.debug_location = location;
        }
    }
}

/// The first line with an exit branch, or else with a back edge, in the inline instance that contains the whole loop.
fn find_loop_location(code: &Code, forest: &LoopForest, id: LoopId, hot_block_count: usize) -> Option<DebugLocationId> {
    let get_location = |id: DebugLocationId| &code.debug_locations[id as usize];
    let iterate_chain = |instruction: usize| {
        std::iter::successors(code.instructions[instruction].debug_location, |&id| get_location(id).caller)
    };
    let get_inline_instance = |id: DebugLocationId| (get_location(id).caller, get_location(id).function);
    let is_block = |node: &usize| *node < code.blocks.len();
    let iterate_instructions =
        || forest.loops[id].nodes.iter().copied().filter(is_block).flat_map(|block| code.get_block_range(block));

    let mut sizes = FxHashMap::default();
    for (depth, id) in iterate_instructions()
        .flat_map(|instruction| (0..iterate_chain(instruction).count()).rev().zip(iterate_chain(instruction)))
    {
        *sizes.entry((depth, get_inline_instance(id))).or_insert(0.0) += 1.0;
    }
    let total_size: f64 = sizes.iter().filter(|((depth, _), _)| *depth == 0).map(|(_, size)| size).sum();
    let mut candidates: Vec<_> =
        sizes.into_iter().filter(|(_, size)| *size >= total_size * MIN_INLINED_FRACTION).map(|(key, _)| key).collect();
    candidates.sort();

    let is_latch = |block: usize| {
        forest.iterate_outgoing(block).any(|arc| arc.to.is_some_and(|to| forest.loops[id].headers.contains(&to)))
    };
    let find_terminators = |predicate: &dyn Fn(usize) -> bool| -> Vec<usize> {
        forest
            .iterate_exclusive_nodes(id)
            .filter(|node| is_block(node) && predicate(*node))
            .map(|block| code.get_block_range(block).end - 1)
            .collect()
    };
    // gcc gives some cold code no line of its own, and the assembler then repeats an unrelated one.
    let hot_exits = find_terminators(&|block| block < hot_block_count && forest.is_exiting(id, block));
    let exits = if hot_exits.is_empty() { find_terminators(&|block| forest.is_exiting(id, block)) } else { hot_exits };
    let branches = if exits.is_empty() { find_terminators(&is_latch) } else { exits };
    let find_first_line = |instructions: &mut dyn Iterator<Item = usize>, instance| {
        instructions
            .flat_map(iterate_chain)
            .filter(|&id| get_inline_instance(id) == instance)
            .min_by_key(|&id| get_location(id).line)
    };
    // A loop around one inlined call has its own test outside that call.
    let contains_branches = |instance| {
        branches.iter().all(|&branch| {
            iterate_chain(branch).next().is_none()
                || iterate_chain(branch).any(|id| get_inline_instance(id) == instance)
        })
    };
    let instance =
        candidates.iter().rev().map(|(_, instance)| *instance).find(|&instance| contains_branches(instance))?;
    find_first_line(&mut branches.iter().copied(), instance)
        .or_else(|| find_first_line(&mut iterate_instructions(), instance))
}
