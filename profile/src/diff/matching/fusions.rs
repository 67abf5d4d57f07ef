//! Detects pairs of loops that the other build has fused into one.

use super::source_loops::{Side, SourceLoop};
use super::{are_trips_compatible, iter_inline_frames};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use std::hash::Hash;

/// Bounds the search, which is otherwise quadratic in the number of loops of a function.
const MAX_CANDIDATES: usize = 32;

pub(super) struct Fusion {
    pub parts: [usize; 2],
    /// The other build's loop.
    pub fused: usize,
}

/// Searches `sides[1]` for a loop that does the work of an `unmatched` loop of `sides[0]` and of a sibling with the
/// same counts. `unmatched` maps each loop to the other side's loop that contains its lines, if any. `partners` has the
/// matched loop for each loop of each side.
pub(super) fn find_fusions(
    sides: [Side; 2],
    partners: [&[Option<usize>]; 2],
    unmatched: BTreeMap<usize, Option<usize>>,
) -> Vec<Fusion> {
    let [own, other] = sides.map(|(_, sources)| &sources.all);
    let by_source_function =
        sides.map(|(build, sources)| {
            let mut loops = FxHashMap::<_, Vec<_>>::default();
            sources.all.iter().enumerate().for_each(|(id, source_loop)| {
                loops.entry(source_loop.get_source_function(build)).or_default().push(id)
            });
            loops
        });
    let find_fusion = |(id, host): (usize, Option<usize>)| {
        let iter_candidates = |side: usize| {
            by_source_function[side]
                .get(&own[id].get_source_function(sides[0].0))
                .into_iter()
                .flatten()
                .copied()
                .take(MAX_CANDIDATES)
        };
        iter_candidates(0).filter(|&sibling| sibling != id && have_same_counts(&own[id], &own[sibling])).find_map(
            |sibling| {
                let fused = match partners[0][sibling] {
                    Some(fused) => Some(fused)
                        .filter(|&fused| other[fused].busiest.mnemonic_hash != own[sibling].busiest.mnemonic_hash),
                    None => iter_candidates(1).find(|&fused| {
                        partners[1][fused].is_none() && contains_work_of(&other[fused], &own[sibling], &own[id])
                    }),
                };
                fused
                    .filter(|&fused| {
                        host.is_none_or(|host| host == fused)
                            && contains_work_of(&other[fused], &own[id], &own[sibling])
                    })
                    .map(|fused| Fusion { parts: [id, sibling], fused })
            },
        )
    };
    let iter_outer_fusions = |inner: Fusion| {
        std::iter::successors(Some(inner), |&Fusion { parts: [a, b], fused }| {
            let parts = [own[a].parent?, own[b].parent?];
            let is_nest = parts[0] != parts[1] && have_same_counts(&own[parts[0]], &own[parts[1]]);
            is_nest.then_some(Fusion { parts, fused: other[fused].parent? })
        })
        .take(super::MAX_INLINE_DEPTH)
    };
    unmatched.into_iter().filter_map(find_fusion).flat_map(iter_outer_fusions).collect()
}

fn have_same_counts(a: &SourceLoop, b: &SourceLoop) -> bool {
    let (a, b) = (a.busiest, b.busiest);
    (a.analyzed.index, a.depth, a.entries) == (b.analyzed.index, b.depth, b.entries)
        && a.get_mean_trips()
            .zip(b.get_mean_trips())
            .is_some_and(|(a, b)| a.min(b) >= super::MIN_LOOP_TRIPS && are_trips_compatible(a, b))
}

/// Whether `fused` has most of the line digests, or most of the mnemonics, that `part` has and `sibling` lacks.
fn contains_work_of(fused: &SourceLoop, part: &SourceLoop, sibling: &SourceLoop) -> bool {
    fn contains_majority<T: Eq + Hash + Clone>([fused, part, sibling]: [FxHashSet<T>; 3]) -> bool {
        let own = &part - &sibling;
        2 * own.intersection(&fused).count() > own.len()
    }
    contains_majority([fused, part, sibling].map(collect_line_digests))
        || contains_majority([fused, part, sibling].map(collect_mnemonics))
}

fn collect_line_digests(source_loop: &SourceLoop) -> FxHashSet<u16> {
    let texts = source_loop.regions.iter().flat_map(|region| {
        let debug_locations = region
            .instruction_indices
            .iter()
            .flat_map(|&instruction_index| iter_inline_frames(region.analyzed, instruction_index));
        debug_locations.filter_map(|debug_location| region.analyzed.function.code.get_line_digest(debug_location))
    });
    let statement = source_loop.get_statement_digest();
    texts.filter(|&text| Some(text) != statement).collect()
}

fn collect_mnemonics<'a>(source_loop: &SourceLoop<'a>) -> FxHashSet<&'a str> {
    let loops = source_loop.regions.iter().filter(|region| region.row.is_some());
    loops
        .flat_map(|region| {
            region
                .instruction_indices
                .iter()
                .map(|&index| region.analyzed.function.code.instructions[index].get_mnemonic())
        })
        .collect()
}
