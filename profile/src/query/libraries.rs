//! Rows for the functions that are not instrumented.

use super::calls::{Call, Calls, Target};
use super::stack_totals::{RowEvents, StackTotals};
use super::{Analysis, Time, get_hotness};
use crate::estimate::Cost;
use crate::model::{Count, Cycles, add_counts};
use crate::names::demangle_symbol;
use std::collections::BTreeMap;

/// A function that is not instrumented.
pub struct LibraryRow<'a> {
    pub symbol: &'a str,
    pub name: String,
    /// The file that holds it, if a sample showed that.
    pub library: Option<&'a str>,
    /// The direct calls from instrumented code.
    pub calls: Count,
    pub self_time: Option<Time>,
    /// With callees, instrumented ones included.
    pub inclusive_time: Option<Time>,
    /// Includes the library functions that it calls, but only in stacks where instrumented code called it.
    pub attributed_time: Option<Time>,
    /// One for each of [`CallTree::events`](super::CallTree::events).
    pub events: Vec<RowEvents>,
}

/// An executed direct call of a function that is not instrumented.
pub(crate) struct LibraryCall<'a> {
    pub function: usize,
    pub instruction: usize,
    pub symbol: &'a str,
    pub count: Count,
}

impl Analysis<'_> {
    pub(crate) fn iter_library_calls(&self) -> impl Iterator<Item = LibraryCall<'_>> {
        let Calls { by_caller, symbols, .. } = self.get_calls();
        by_caller.iter().enumerate().flat_map(move |(function, calls)| {
            calls.iter().filter_map(move |&Call { instruction, target, count, .. }| {
                let Target::Library(symbol) = target else { return None };
                Some(LibraryCall { function, instruction, symbol: &symbols[symbol], count })
            })
        })
    }

    /// The library functions that were called or sampled, hottest first.
    pub fn get_library_rows(&self) -> Vec<LibraryRow<'_>> {
        let tree = self.get_call_tree();
        let get_external_function = |node| tree.get_external_function(node);
        let find_outermost = |node| tree.iter_stack(node).map_while(get_external_function).last();
        let totals = StackTotals::new(tree, get_external_function, find_outermost);
        let (exclusive, attributed) =
            (tree.time.attribute_samples(get_external_function), tree.time.attribute_samples(find_outermost));

        let mut calls: BTreeMap<_, _> =
            tree.external_functions.iter().map(|function| (function.symbol.as_str(), Some(0))).collect();
        for call in self.iter_library_calls() {
            let sum = calls.entry(call.symbol).or_insert(Some(0));
            *sum = add_counts(*sum, call.count);
        }
        let estimate_time = |samples| Cost::from_samples(samples, &self.summary).estimate_time(&self.summary);
        let rows = calls.into_iter().map(|(symbol, calls)| {
            let id = tree.external_function_ids.get(symbol).copied().unwrap_or(usize::MAX);
            LibraryRow {
                symbol,
                name: demangle_symbol(symbol),
                library: tree
                    .external_functions
                    .get(id)
                    .and_then(|external_function| external_function.library.as_deref()),
                calls,
                self_time: estimate_time(exclusive.get(&id).copied().unwrap_or_default()),
                inclusive_time: self.estimate_inclusive_time(
                    Cost::from_samples(Default::default(), &self.summary).with_calls(),
                    totals.get_time_samples(id).all,
                    Cycles::ZERO,
                ),
                attributed_time: estimate_time(attributed.get(&id).copied().unwrap_or_default()),
                events: totals.estimate_events(id),
            }
        });
        let mut rows: Vec<_> = rows.collect();
        rows.sort_by_key(|row| {
            get_hotness(
                [row.attributed_time, row.self_time].into_iter().flatten().max_by_key(|time| time.cycles),
                row.calls,
            )
        });
        rows
    }
}
