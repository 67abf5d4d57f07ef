//! Resolves the calls of each function from its code and counts.

use super::AnalyzedFunction;
use crate::model::code::{EdgeKind, InstructionKind, traits};
use crate::model::{Count, Function, add_counts, is_executed, sum_counts};
use rustc_hash::FxHashMap;

/// An executed call or tail call. Indirect calls are included only if they are tail calls.
#[derive(Clone, Copy)]
pub(super) struct Call {
    pub instruction: usize,
    pub target: Target,
    pub count: Count,
    pub is_tail: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Target {
    /// An index into the profile's functions.
    Function(usize),
    /// Code that is not instrumented: an index into [`Calls::symbols`].
    Library(usize),
    Pointer,
}

pub(super) struct Calls {
    /// Indexed by function, and sorted by instruction.
    pub by_caller: Vec<Vec<Call>>,
    /// For each function, the number of its calls that no direct call accounts for.
    pub indirect: Vec<Count>,
    pub symbols: Vec<String>,
}

impl Calls {
    pub fn new(analyzed_functions: &[AnalyzedFunction]) -> Self {
        let (mut symbols, mut ids) = (Vec::new(), FxHashMap::default());
        let mut intern_symbol = |symbol| {
            *ids.entry(symbol).or_insert_with(|| {
                symbols.push(String::from(symbol));
                symbols.len() - 1
            })
        };
        let mut by_caller: Vec<_> =
            analyzed_functions.iter().map(|analyzed| collect_calls(analyzed.function, &mut intern_symbol)).collect();
        let mut indirect: Vec<_> =
            analyzed_functions.iter().map(|analyzed| analyzed.function.get_call_count()).collect();
        let mut same_name = FxHashMap::<_, Vec<usize>>::default();
        for (id, analyzed) in analyzed_functions.iter().enumerate() {
            same_name.entry(to_complete_object_symbol(analyzed.get_symbol())).or_default().push(id);
        }
        // Calls within a unit are resolved first, so that no other unit mistakes a static function for a global one.
        for within_unit in [true, false] {
            for (caller, calls) in analyzed_functions.iter().zip(&mut by_caller) {
                for call in calls {
                    let Target::Library(symbol) = call.target else { continue };
                    let symbol = symbols[symbol].as_str();
                    let get_distance = |&id: &usize| {
                        let callee = analyzed_functions[id].function;
                        let is_in_other_module = callee.module != caller.function.module;
                        (is_in_other_module, callee.unit != caller.function.unit, callee.code.symbol != symbol)
                    };
                    let has_unmatched_calls = |&id: &usize| {
                        indirect[id].zip(call.count).is_none_or(|(unmatched_count, count)| unmatched_count >= count)
                    };
                    let candidates = same_name.get(&to_complete_object_symbol(symbol)).into_iter().flatten().copied();
                    let is_candidate = |id: &usize| match get_distance(id) {
                        (false, false, false) => true,
                        _ => {
                            !within_unit
                                && (has_unmatched_calls(id)
                                    || !analyzed_functions[*id].function.exact
                                    || !caller.function.exact)
                        }
                    };
                    if let Some(id) = candidates.filter(is_candidate).min_by_key(get_distance) {
                        call.target = Target::Function(id);
                        indirect[id] = indirect[id]
                            .zip(call.count)
                            .map(|(unmatched_count, count)| unmatched_count.saturating_sub(count));
                    }
                }
            }
        }
        Self { by_caller, indirect, symbols }
    }

    pub fn find_call(&self, function: usize, instruction: usize) -> Option<&Call> {
        let calls = &self.by_caller[function];
        calls.get(calls.binary_search_by_key(&instruction, |call| call.instruction).ok()?)
    }

    pub fn get_target(&self, function: usize, instruction: usize) -> Target {
        self.find_call(function, instruction).map_or(Target::Pointer, |call| call.target)
    }

    pub fn iter_tail_calls(&self, function: usize) -> impl Iterator<Item = &Call> {
        self.by_caller[function].iter().filter(|call| call.is_tail)
    }
}

/// Maps the base object symbol of a C++ constructor or destructor to its complete object alias, since a profile records
/// only one of the two.
fn to_complete_object_symbol(symbol: &str) -> std::borrow::Cow<'_, str> {
    let aliases = [("C2E", "C1E"), ("C2I", "C1I"), ("D2E", "D1E")];
    let alias = aliases.into_iter().find(|(base, _)| symbol.starts_with("_ZN") && symbol.contains(base));
    alias.map_or(symbol.into(), |(base, complete)| symbol.replace(base, complete).into())
}

/// Every direct call gets a [`Target::Library`], which `Calls::new` resolves afterwards.
fn collect_calls<'p>(function: &'p Function, mut intern_symbol: impl FnMut(&'p str) -> usize) -> Vec<Call> {
    let code = &function.code;
    let counts = function.get_instruction_counts();
    let is_tail_in_ir = |instruction: usize| code.instructions[instruction].traits & traits::TAIL_CALL != 0;
    let mut jumps = find_exit_jumps(function);
    jumps.extend(counts.iter().copied().enumerate().filter(|&(instruction, _)| is_tail_in_ir(instruction)));
    let mut calls = FxHashMap::default();
    for (&instruction, &count) in &jumps {
        calls.insert(instruction, Call { instruction, target: Target::Pointer, count, is_tail: true });
    }
    for call in &code.calls {
        let instruction = call.instruction as usize;
        let is_tail = code.instructions[instruction].traits & traits::CALL == 0 || is_tail_in_ir(instruction);
        let count = if is_tail { jumps.get(&instruction).copied().unwrap_or(Some(0)) } else { counts[instruction] };
        let target = Target::Library(intern_symbol(&code.strings[call.callee as usize]));
        calls.insert(instruction, Call { instruction, target, count, is_tail });
    }
    let mut calls: Vec<_> = calls.into_values().filter(|call| is_executed(call.count)).collect();
    calls.sort_by_key(|call| call.instruction);
    calls
}

/// The instructions that may have jumped to another function, and how often.
fn find_exit_jumps(function: &Function) -> FxHashMap<usize, Count> {
    let code = &function.code;
    let get_last_instruction = |block: usize| code.get_block_range(block).next_back();
    let mut has_edge = vec![false; code.blocks.len()];
    let mut jumps = FxHashMap::default();
    for (edge, &count) in code.edges.iter().zip(&function.edges) {
        let Some(from) = edge.from else { continue };
        has_edge[from] = true;
        if let Some(last) = get_last_instruction(from.to_index()).filter(|_| edge.to.is_none() && is_executed(count)) {
            let sum = jumps.entry(last).or_insert(Some(0));
            *sum = add_counts(*sum, count);
        }
    }
    let through_pointer: Vec<_> = (0..code.blocks.len())
        .filter(|&block| !has_edge[block] && is_executed(function.blocks[block]))
        .filter_map(|block| Some((get_last_instruction(block)?, function.blocks[block])))
        .filter(|&(last, _)| code.instructions[last].kind == InstructionKind::IndirectJump)
        .collect();
    // Indirect jumps stayed within the function if it has at least as many indirect entries.
    let indirect_jump_count = sum_counts(through_pointer.iter().map(|&(_, count)| count));
    if indirect_jump_count.is_none() || indirect_jump_count > function.count_entries(EdgeKind::Indirect) {
        jumps.extend(through_pointer);
    }
    jumps
}
