//! Matches the source loops of two builds.

use super::fusions::{self, Fusion};
use super::pairing::Pairing;
use super::residual_code::{self, ResidualCode};
use super::source_functions::Line;
use super::source_loops::{LoopRegion, SourceLoop, SourceLoops};
use super::{Build, MAX_INLINE_DEPTH, iter_inline_frames};
use crate::names::{get_base_name, get_original_symbol, strip_lambda_numbers};
use crate::query::LoopRow;
use petgraph::unionfind::UnionFind;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;

/// Similarity is 1 for two loops that distribute their instructions identically over the same lines.
const MIN_SIMILARITY: f64 = 0.4;
/// A line that more loops share is weak evidence, and comparing all of them would take quadratic time.
const MAX_LOOPS_PER_LINE: usize = 32;

/// The regions of one source loop in both builds. One side is empty if the loop is new or removed.
#[derive(Clone, Default)]
pub(crate) struct Match<'a> {
    pub sides: [Vec<LoopRegion<'a>>; 2],
    /// Whether the compiler has interchanged it with another loop of its nest.
    pub is_interchanged: bool,
    /// For each side, the number of its loops that the other side has fused into one.
    pub fused: [usize; 2],
}

pub(crate) fn match_loops<'a>(builds: &[Build<'a>; 2]) -> Vec<Match<'a>> {
    let sources = super::map_sides(builds.each_ref(), SourceLoops::new);
    let partners = sources.each_ref().map(|side| vec![None; side.all.len()]);
    let mut matcher = Matcher { builds, sources: &sources, partners };
    matcher.pair_unedited_loops();
    matcher.pair_by_key(|_, source_loop| source_loop.statement);
    let interchanged = matcher.follow_interchanges();
    matcher.pair_by_similarity();
    matcher.pair_by_code();

    // The loops of both sides share one numbering. Each disjoint set becomes one row.
    let get_number = |side: usize, id: usize| side * sources[0].all.len() + id;
    let mut rows = UnionFind::new(get_number(1, sources[1].all.len()));
    for (id, partner) in matcher.partners[0].iter().enumerate() {
        partner.iter().for_each(|&partner| _ = rows.union(get_number(0, id), get_number(1, partner)));
    }
    let (mut straight_line, mut fused) = (Vec::new(), FxHashSet::default());
    for (side, other) in [(0, 1), (1, 0)] {
        let unmatched: Vec<_> = matcher.iter_unpaired_loops(side).collect();
        let sides = [side, other].map(|side| (&builds[side], &sources[side]));
        let mut hosts: BTreeMap<_, _> = unmatched.iter().map(|&id| (id, None)).collect();
        for (id, residual) in
            residual_code::find_residual_code(sides, &unmatched, &matcher.collect_unchanged_loops(other))
        {
            match residual {
                ResidualCode::PartOf(host) => {
                    rows.union(get_number(side, id), get_number(other, host));
                    hosts.insert(id, Some(host));
                }
                ResidualCode::StraightLine(regions) => {
                    straight_line.push((get_number(side, id), other, regions));
                    hosts.remove(&id);
                }
            }
        }
        for Fusion { parts, fused: whole } in
            fusions::find_fusions(sides, [side, other].map(|side| &matcher.partners[side][..]), hosts)
        {
            parts.iter().for_each(|&part| _ = rows.union(get_number(side, part), get_number(other, whole)));
            fused.extend(parts.map(|part| get_number(side, part)));
        }
    }

    // Rows are ordered by their first member, whichever representative the union-find has chosen.
    let (representatives, mut first_members) = (rows.into_labeling(), FxHashMap::default());
    let mut get_row_key = |member: usize| *first_members.entry(representatives[member]).or_insert(member);
    let mut matches = BTreeMap::<usize, Match>::new();
    for (side, loops) in sources.iter().enumerate() {
        for (id, source_loop) in loops.all.iter().enumerate() {
            let row = matches.entry(get_row_key(get_number(side, id))).or_default();
            row.sides[side].extend(source_loop.regions.iter().cloned());
            row.is_interchanged |= side == 0 && interchanged.contains(&id);
            row.fused[side] += usize::from(fused.contains(&get_number(side, id)));
        }
    }
    for (member, side, regions) in straight_line {
        matches.entry(get_row_key(member)).or_default().sides[side].extend(regions);
    }
    matches.into_values().flat_map(|loop_match| split_by_instance(loop_match, builds)).collect()
}

struct Matcher<'m, 'a> {
    builds: &'m [Build<'a>; 2],
    sources: &'m [SourceLoops<'a>; 2],
    partners: [Vec<Option<usize>>; 2],
}

impl<'a> Matcher<'_, 'a> {
    fn iter_unpaired_loops(&self, side: usize) -> impl Iterator<Item = usize> {
        (0..self.partners[side].len()).filter(move |&id| self.partners[side][id].is_none())
    }

    /// The function and loop indices of the machine loops whose partner has the same mnemonics.
    fn collect_unchanged_loops(&self, side: usize) -> FxHashSet<(usize, usize)> {
        let iter_rows =
            |side: usize, id: usize| self.sources[side].all[id].regions.iter().filter_map(|region| region.row);
        let pairs = self.partners[side].iter().enumerate().filter_map(|(id, partner)| Some((id, (*partner)?)));
        let unchanged = pairs.flat_map(|(id, partner)| {
            let mnemonic_hashes: FxHashSet<_> = iter_rows(1 - side, partner).map(|row| row.mnemonic_hash).collect();
            iter_rows(side, id).filter(move |row| mnemonic_hashes.contains(&row.mnemonic_hash))
        });
        unchanged.map(LoopRow::get_key).collect()
    }

    fn link_pair(&mut self, before: usize, after: usize) {
        self.partners[0][before] = Some(after);
        self.partners[1][after] = Some(before);
    }

    /// Pairs loops with equal keys in code order, if both sides have the same number of loops with that key.
    fn pair_by_key<K: std::hash::Hash + Eq>(&mut self, key: impl Fn(&Build, &SourceLoop) -> Option<K>) {
        self.pair_small_groups(usize::MAX, key);
    }

    fn pair_small_groups<K: std::hash::Hash + Eq>(
        &mut self,
        max_group_size: usize,
        key: impl Fn(&Build, &SourceLoop) -> Option<K>,
    ) {
        let mut pairing = Pairing::new([0, 1].map(|side| {
            let mut loops: Vec<_> =
                self.iter_unpaired_loops(side).map(|id| (side, id, &self.sources[side].all[id])).collect();
            loops.sort_by_key(|(.., source_loop)| {
                (source_loop.statement, source_loop.busiest.analyzed.get_symbol(), source_loop.busiest.index)
            });
            loops
        }));
        pairing.pair_groups(
            |&(side, _, source_loop)| key(&self.builds[side], source_loop),
            |a, b| a == b && a <= max_group_size,
        );
        for pair in pairing.into_pairs() {
            if let [Some((_, before, _)), Some((_, after, _))] = pair {
                self.link_pair(before, after);
            }
        }
    }

    /// In an edited file, pairs loops by unchanged statement text or body, which are more reliable than line numbers.
    fn pair_unedited_loops(&mut self) {
        self.pair_small_groups(1, |build, source_loop| {
            let ((line, rank), text) = (source_loop.statement?, source_loop.get_statement_digest()?);
            (!build.is_unedited_by_function[line.source_function as usize]).then_some((
                line.source_function,
                text,
                rank,
            ))
        });
        self.pair_small_groups(1, |build, source_loop| {
            let source_function = source_loop.get_source_function(build);
            let is_distinctive = source_loop.is_innermost || source_loop.has_distinctive_body();
            (is_distinctive && !build.is_unedited_by_function[source_function as usize])
                .then_some((source_function, source_loop.busiest.mnemonic_hash))
        });
    }

    /// Where two loops of a nest were interchanged, pairs the innermost loops with each other, since they hold the
    /// work. Returns the affected loops of the earlier build.
    fn follow_interchanges(&mut self) -> FxHashSet<usize> {
        let sources = self.sources;
        let iter_ancestors = |side: usize, id: usize| {
            let get_parent = move |&id: &usize| sources[side].all[id].parent;
            std::iter::successors(get_parent(&id), get_parent).take(MAX_INLINE_DEPTH)
        };
        let mut swaps = Vec::new();
        for (inner, _) in self.sources[0].all.iter().enumerate().filter(|(_, source_loop)| source_loop.is_innermost) {
            let Some(now_outer) = self.partners[0][inner] else { continue };
            let is_now_inner = |outer: &usize| {
                self.partners[0][*outer].is_some_and(|partner| {
                    self.sources[1].all[partner].is_innermost && iter_ancestors(1, partner).any(|id| id == now_outer)
                })
            };
            swaps.extend(iter_ancestors(0, inner).find(is_now_inner).map(|outer| [inner, outer]));
        }
        for &[inner, outer] in &swaps {
            if let (Some(now_outer), Some(now_inner)) = (self.partners[0][inner], self.partners[0][outer]) {
                self.link_pair(inner, now_inner);
                self.link_pair(outer, now_outer);
            }
        }
        swaps.into_iter().flatten().collect()
    }

    /// Pairs loops by the lines of their bodies. Compilers agree on those more often than on the line of the statement.
    fn pair_by_similarity(&mut self) {
        let get_line_shares = |side: usize, id: usize| {
            let work = self.sources[side].all[id].get_work_by_line(&self.builds[side]);
            let whole: f64 = work.values().sum();
            work.into_iter().map(move |(line, part)| (line, part / whole))
        };
        let get_source_function =
            |side: usize, id: usize| self.sources[side].all[id].get_source_function(&self.builds[side]);
        let mut on_line = FxHashMap::<Line, Vec<(usize, f64)>>::default();
        for after in self.iter_unpaired_loops(1) {
            get_line_shares(1, after).for_each(|(line, share)| on_line.entry(line).or_default().push((after, share)));
        }
        let mut candidates = Vec::new();
        for before in self.iter_unpaired_loops(0) {
            let mut similarity = BTreeMap::<usize, (f64, bool)>::new();
            for (line, share) in get_line_shares(0, before) {
                for &(after, other) in on_line.get(&line).into_iter().flatten().take(MAX_LOOPS_PER_LINE) {
                    let (sum, shares_own_line) = similarity.entry(after).or_default();
                    *sum += (share * other).sqrt();
                    // Lines of inlined helpers are not sufficient, since unrelated loops share them.
                    *shares_own_line |=
                        [get_source_function(0, before), get_source_function(1, after)].contains(&line.source_function);
                }
            }
            let similar =
                similarity.into_iter().filter(|&(_, (sum, shares_own_line))| shares_own_line && sum >= MIN_SIMILARITY);
            candidates.extend(similar.map(|(after, (sum, _))| (sum, before, after)));
        }
        candidates.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (_, before, after) in candidates {
            if self.partners[0][before].is_none() && self.partners[1][after].is_none() {
                self.link_pair(before, after);
            }
        }
    }

    /// Pairs loops that were moved in the source, and loops without line information.
    fn pair_by_code(&mut self) {
        self.pair_by_key(|build, source_loop| {
            Some((source_loop.get_source_function(build), source_loop.busiest.mnemonic_hash))
        });
        self.pair_small_groups(1, |_, source_loop| {
            Some((source_loop.get_statement_digest()?, source_loop.busiest.mnemonic_hash))
        });
        self.pair_by_key(|_, source_loop| {
            source_loop.has_distinctive_body().then_some(source_loop.busiest.mnemonic_hash)
        });
        let sides = self.builds.iter().zip(self.sources);
        let without_lines = sides.flat_map(|(build, loops)| {
            loops
                .all
                .iter()
                .filter(|source_loop| source_loop.statement.is_none())
                .map(|source_loop| build.get_source_function(source_loop.busiest.analyzed))
        });
        let without_lines: FxHashSet<_> = without_lines.collect();
        self.pair_by_key(|build, source_loop| {
            Some((
                *without_lines.get(&build.get_source_function(source_loop.busiest.analyzed))?,
                source_loop.busiest.depth,
            ))
        });
    }
}

/// Splits `whole` by template instance and by the user line that inlines a system header's loop, where both builds have
/// the same set of those.
fn split_by_instance<'a>(whole: Match<'a>, builds: &[Build<'a>; 2]) -> Vec<Match<'a>> {
    let find_user_line = |build: &Build, region: &LoopRegion| {
        let row = region.row.or(region.follows)?;
        let (code, user) = (&row.analyzed.function.code, row.user_location?);
        let is_user = |&debug_location_id: &u32| {
            let debug_location = code.debug_locations[debug_location_id as usize];
            debug_location.line == user.line && code.strings[debug_location.file as usize] == user.file
        };
        let debug_location_id = region
            .instruction_indices
            .iter()
            .find_map(|&instruction_index| iter_inline_frames(row.analyzed, instruction_index).find(is_user))?;
        Some(build.get_line(row.analyzed, debug_location_id))
    };
    let get_instance = |region: &LoopRegion<'a>| {
        let symbol = region.row.or(region.follows)?.location?.function;
        let original = symbol.starts_with("_Z").then(|| get_original_symbol(symbol))?;
        // The loop statement already identifies a lambda. For a template, the number tells its arguments apart.
        let is_lambda = get_base_name(symbol) == "operator()";
        Some(is_lambda.then(|| strip_lambda_numbers(&original)).flatten().unwrap_or(original))
    };
    let instances = split_by_key(whole, |_, region| get_instance(region)).into_iter();
    instances
        .flat_map(|loop_match| split_by_key(loop_match, |side, region| find_user_line(&builds[side], region)))
        .collect()
}

fn split_by_key<'a, K: Ord>(whole: Match<'a>, key: impl Fn(usize, &LoopRegion<'a>) -> K) -> Vec<Match<'a>> {
    let keys = [0, 1].map(|side| Vec::from_iter(whole.sides[side].iter().map(|region| key(side, region))));
    let sets = keys.each_ref().map(std::collections::BTreeSet::from_iter);
    if sets[0] != sets[1] && sets.iter().all(|set| !set.is_empty()) {
        return vec![whole];
    }
    let mut parts = BTreeMap::<K, Match>::new();
    for (side, (regions, keys)) in whole.sides.into_iter().zip(keys).enumerate() {
        for (region, key) in regions.into_iter().zip(keys) {
            let part = parts.entry(key).or_default();
            (part.is_interchanged, part.fused) = (whole.is_interchanged, whole.fused);
            part.sides[side].push(region);
        }
    }
    parts.into_values().collect()
}
