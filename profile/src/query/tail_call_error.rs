//! Bounds the inclusive time that is lost to tail calls. A function that exits by a tail call is missing from its
//! callee's stacks, and the call tree can restore it only if it was called directly.

use super::Analysis;
use super::calls::Target;
use super::stack_totals::InclusiveSamples;
use crate::model::{Cycles, is_executed};
use rustc_hash::{FxHashMap, FxHashSet};

pub(super) struct TailCallErrors<'a, 'p> {
    analysis: &'a Analysis<'p>,
    /// The samples of each function, or with `None` of all libraries, that no direct call led to.
    called_indirectly: FxHashMap<Option<usize>, InclusiveSamples>,
    /// The samples of each library function.
    external_functions: FxHashMap<usize, InclusiveSamples>,
    /// For each function, the samples under tail calls that could not be distinguished.
    ambiguous: FxHashMap<usize, InclusiveSamples>,
}

impl<'a, 'p> TailCallErrors<'a, 'p> {
    pub fn new(analysis: &'a Analysis<'p>) -> Self {
        let (tree, calls) = (analysis.get_call_tree(), analysis.get_calls());
        let called_indirectly = tree.sum_inclusive_samples(&tree.time, |node| {
            let call = tree.nodes[node].caller.and_then(|caller| tree.get_code_location(caller));
            let is_direct = call.is_some_and(|(function, instruction)| {
                instruction.is_none_or(|instruction| calls.get_target(function, instruction) != Target::Pointer)
            });
            (!is_direct).then(|| tree.get_function(node))
        });
        let ambiguous = tree.sum_inclusive_samples(&tree.time, |node| {
            tree.get_code_location(node).filter(|(_, instruction)| instruction.is_none()).map(|(function, _)| function)
        });
        let external_functions = tree.sum_inclusive_samples(&tree.time, |node| tree.get_external_function(node));
        Self { analysis, called_indirectly, external_functions, ambiguous }
    }

    pub fn get_function_error(&self, function: usize) -> Cycles {
        let targets: FxHashSet<_> =
            self.analysis.get_calls().iter_tail_calls(function).map(|call| call.target).collect();
        targets.into_iter().map(|target| self.get_hidden_cycles(function, target)).sum()
    }

    pub fn get_call_error(&self, function: usize, target: Target) -> Cycles {
        let ambiguous = self.ambiguous.get(&function).map_or(Cycles::ZERO, |inclusive| inclusive.all.to_cycles());
        ambiguous + self.get_hidden_cycles(function, target)
    }

    fn get_hidden_cycles(&self, function: usize, target: Target) -> Cycles {
        let get_indirect_cycles =
            |callee| self.called_indirectly.get(&callee).map_or(Cycles::ZERO, |inclusive| inclusive.all.to_cycles());
        match target {
            _ if !is_executed(self.analysis.get_calls().indirect[function]) => Cycles::ZERO,
            Target::Function(callee) => get_indirect_cycles(Some(callee)),
            // The samples are under the callee's own name, or under that of a function that it tail-called.
            Target::Library(symbol) => {
                let external_function = self
                    .analysis
                    .get_call_tree()
                    .external_function_ids
                    .get(self.analysis.get_calls().symbols[symbol].as_str());
                let named = external_function
                    .and_then(|external_function| self.external_functions.get(external_function))
                    .map_or(Cycles::ZERO, |named| named.all.to_cycles());
                named.max(
                    self.called_indirectly.get(&None).map_or(Cycles::ZERO, |libraries| libraries.exclusive.to_cycles()),
                )
            }
            Target::Pointer => self.analysis.get_call_tree().time.sum.to_cycles(),
        }
    }
}
