//! Finds the code that moved between rows because a function is inlined differently. Such a move is no change in time.

use super::matching::{Build, iter_inline_frames};
use super::{Change, Event, FunctionChange, LoopChange, Presence};
use crate::names::get_base_name;
use rustc_hash::{FxHashMap, FxHashSet};

/// For each source function, the count of its inlined instructions in each machine function, by index.
pub(super) type InlineHosts = FxHashMap<u32, Vec<(usize, u64)>>;

pub(super) fn find_inline_hosts(build: &Build) -> InlineHosts {
    let mut hosts = InlineHosts::default();
    for analyzed in build.analysis.get_analyzed_functions() {
        let debug_locations = &analyzed.function.code.debug_locations;
        let mut executed = FxHashMap::<u32, u64>::default();
        for instruction_index in build.iter_executed_instructions(analyzed) {
            for debug_location in iter_inline_frames(analyzed, instruction_index)
                .filter(|&debug_location| debug_locations[debug_location as usize].caller.is_some())
            {
                let sum = executed.entry(build.get_line(analyzed, debug_location).source_function).or_default();
                *sum = sum.saturating_add(build.get_count(analyzed, instruction_index).unwrap_or(1));
            }
        }
        // gcc describes an outlined part of a function as inlined into that function.
        executed.remove(&build.get_source_function(analyzed));
        for (source_function, count) in executed {
            hosts.entry(source_function).or_default().push((analyzed.index, count));
        }
    }
    hosts
}

/// The code of a function's row.
pub(super) struct RowCode {
    pub source_function: u32,
    /// The indices of its machine functions on each side.
    pub members: [Vec<usize>; 2],
}

/// For each function's row, the changes of the rows that it may have exchanged code with.
pub(super) type Counterparts = Vec<Vec<Change>>;

/// Links each function that is now called more or less often with the functions that inline it on either side, and adds
/// their events. `code` has an item for each of `rows`.
pub(super) fn link_inlined_functions(
    rows: &mut [FunctionChange],
    code: &[RowCode],
    hosts: &[InlineHosts; 2],
) -> Counterparts {
    let row_by_member: [FxHashMap<usize, usize>; 2] = [0, 1].map(|side| {
        let rows = code.iter().enumerate();
        rows.flat_map(|(row, code)| code.members[side].iter().map(move |&member| (member, row))).collect()
    });
    let mut counterparts = vec![Vec::new(); rows.len()];
    for (callee, RowCode { source_function, .. }) in code.iter().enumerate() {
        if matches!(rows[callee].calls, [Some(before), Some(after)] if before == after) {
            continue;
        }
        let mut is_inlined_by_host = FxHashMap::<usize, [bool; 2]>::default();
        for side in 0..2 {
            let members = hosts[side].get(source_function).into_iter().flatten();
            for &host in members.filter_map(|(member, _)| row_by_member[side].get(member)) {
                is_inlined_by_host.entry(host).or_default()[side] = true;
            }
        }
        for (host, is_inlined) in is_inlined_by_host.into_iter().filter(|&(host, _)| host != callee) {
            counterparts[host].push(rows[callee].change);
            counterparts[callee].push(rows[host].change);
            let callee = get_base_name(&rows[callee].symbol);
            let event = match is_inlined {
                _ if rows[host].presence != Presence::Both => continue,
                [false, true] => Event::Inlines { callee },
                [true, false] => Event::Calls { callee },
                _ => continue,
            };
            if !rows[host].events.contains(&event) {
                rows[host].events.push(event);
            }
        }
    }
    counterparts
}

/// Widens the errors of the linked `functions`, of the `loops` whose calls are inlined differently, and of the code
/// `outside` loops.
pub(super) fn discount_moves(
    functions: &mut [FunctionChange],
    counterparts: Counterparts,
    loops: &mut [LoopChange],
    outside: &mut Change,
) {
    let mut changes_by_name = FxHashMap::<_, Vec<_>>::default();
    for row in functions.iter().filter(|row| row.calls[0] != row.calls[1] || row.calls[0].is_none()) {
        changes_by_name.entry(get_base_name(&row.symbol)).or_default().push(row.change);
    }
    let mut changed_loops = Vec::new();
    for row in loops {
        let callees = FxHashSet::from_iter(row.events.iter().filter_map(|event| match event {
            Event::Inlines { callee } | Event::Calls { callee } => Some(callee),
            _ => None,
        }));
        changed_loops.extend((!callees.is_empty()).then_some(row.change));
        row.change
            .discount_moved_time(callees.into_iter().filter_map(|name| changes_by_name.get(name)).flatten().copied());
    }
    outside.discount_moved_time(changed_loops);
    functions.iter_mut().zip(counterparts).for_each(|(row, counterparts)| row.change.discount_moved_time(counterparts));
}
