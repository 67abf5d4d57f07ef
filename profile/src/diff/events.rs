//! Detects the compiler transformations that distinguish two versions of a function or loop.

use super::LoopSide;
use super::matching::{Build, LoopRegion, MIN_LOOP_TRIPS, Match, are_trips_compatible, iter_inline_frames};
use crate::names::{get_base_name, shorten_symbol};
use crate::query::LoopRow;
use rustc_hash::FxHashMap;
use serde::Serialize;
use std::collections::BTreeSet;
use std::fmt;

/// Smaller trip counts are compatible with almost any other, so they are no evidence of an interchange.
const MIN_DISTINCTIVE_TRIPS: f64 = 8.0;
/// Unrolling must multiply the occurrences of the most frequent mnemonic by at least this factor.
const MIN_UNROLL_GROWTH: f64 = 1.4;

/// A transformation that the later build has, relative to the earlier.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "what", rename_all = "snake_case")]
pub enum Event {
    Vectorized {
        bits: u32,
    },
    NoLongerVectorized,
    VectorWidth {
        before: u32,
        after: u32,
    },
    /// One iteration now does the work of `times` earlier iterations.
    Unrolled {
        times: u32,
    },
    /// One earlier iteration did the work of `times` current iterations.
    LessUnrolled {
        times: u32,
    },
    FullyUnrolled,
    NoLongerLoop,
    /// The loop was replaced with a call of `by`, such as `memset`.
    Replaced {
        by: String,
    },
    /// The earlier build has straight-line code or a call instead.
    BecameLoop,
    Interchanged,
    /// `loops` earlier loops were fused into this one.
    Fused {
        loops: usize,
    },
    /// The loop was distributed into `loops` loops.
    Split {
        loops: usize,
    },
    Inlined {
        into: String,
    },
    NoLongerInlined,
    /// A call in the loop was inlined.
    Inlines {
        callee: String,
    },
    /// The loop now calls `callee`, which was inlined before.
    Calls {
        callee: String,
    },
    Cloned,
    Renamed {
        from: String,
    },
    /// The instructions differ, and no other event explains it.
    CodeChanged,
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Vectorized { bits } => write!(f, "vectorized, {bits}-bit"),
            Self::NoLongerVectorized => write!(f, "no longer vectorized"),
            Self::VectorWidth { before, after } => write!(f, "{before} -> {after}-bit"),
            Self::Unrolled { times } => write!(f, "unrolled {times}x"),
            Self::LessUnrolled { times } => write!(f, "was unrolled {times}x"),
            Self::FullyUnrolled => write!(f, "fully unrolled"),
            Self::NoLongerLoop => write!(f, "no longer a loop"),
            Self::Replaced { by } => write!(f, "replaced by {by}"),
            Self::BecameLoop => write!(f, "was no loop"),
            Self::Interchanged => write!(f, "interchanged"),
            Self::Fused { loops } => write!(f, "{loops} loops fused"),
            Self::Split { loops } => write!(f, "split into {loops} loops"),
            Self::Inlined { into } => write!(f, "inlined into {}", shorten_symbol(into)),
            Self::NoLongerInlined => write!(f, "no longer inlined"),
            Self::Inlines { callee } => write!(f, "inlines {callee}"),
            Self::Calls { callee } => write!(f, "now calls {callee}"),
            Self::Cloned => write!(f, "cloned"),
            Self::Renamed { from } => write!(f, "was {}", shorten_symbol(from)),
            Self::CodeChanged => write!(f, "code changed"),
        }
    }
}

pub(super) fn detect_loop_events(loop_match: &Match, sides: &[Option<LoopSide>; 2], builds: &[Build; 2]) -> Vec<Event> {
    let [Some(before), Some(after)] = sides else { return Vec::new() };
    let main = loop_match.sides.each_ref().map(|regions| regions.iter().find(|region| region.row.is_some()));
    let (main, rows) = match main.map(|region| region.and_then(|region| Some((region, region.row?)))) {
        [Some(before), Some(after)] => ([before.0, after.0], [before.1, after.1]),
        [None, _] => return vec![Event::BecameLoop],
        [_, None] => {
            let call = loop_match.sides[1].iter().find_map(LoopRegion::find_string_function);
            let is_new = |callee: &&str| {
                !loop_match.sides[0].iter().flat_map(LoopRegion::iter_callees).any(|old| old == *callee)
            };
            let straight_line = if before.get_mean_trips() >= Some(MIN_LOOP_TRIPS) {
                Event::FullyUnrolled
            } else {
                Event::NoLongerLoop
            };
            return vec![call.filter(is_new).map_or(straight_line, |by| Event::Replaced { by: by.into() })];
        }
    };
    let mnemonic_hashes = loop_match
        .sides
        .each_ref()
        .map(|regions| BTreeSet::from_iter(regions.iter().filter_map(|region| Some(region.row?.mnemonic_hash))));
    // Within one build, different instructions only mean that different paths were executed.
    let is_rebuilt = rows[0].analyzed.module.build != rows[1].analyzed.module.build;
    let is_changed =
        is_rebuilt && (mnemonic_hashes[0] != mnemonic_hashes[1] || before.vector_bits != after.vector_bits);

    let mut events = Vec::new();
    if loop_match.is_interchanged || has_swapped_trips(rows, builds) {
        events.push(Event::Interchanged);
    }
    match loop_match.fused {
        [loops @ (2..), 0 | 1] => events.push(Event::Fused { loops }),
        [0 | 1, loops @ (2..)] => events.push(Event::Split { loops }),
        _ => {}
    }
    if is_changed {
        events.extend(match [before.vector_bits, after.vector_bits] {
            [None, Some(bits)] => Some(Event::Vectorized { bits }),
            [Some(_), None] => Some(Event::NoLongerVectorized),
            [Some(before), Some(after)] if before != after => Some(Event::VectorWidth { before, after }),
            _ => detect_unrolling(main),
        });
        let inlined = find_newly_inlined_functions(&loop_match.sides[0], &loop_match.sides[1])
            .map(|callee| Event::Inlines { callee });
        events.extend(
            inlined.chain(
                find_newly_inlined_functions(&loop_match.sides[1], &loop_match.sides[0])
                    .map(|callee| Event::Calls { callee }),
            ),
        );
    }
    match [0, 1].map(|side| is_inlined(rows[side], &builds[side])) {
        _ if builds[0].get_source_function(rows[0].analyzed) == builds[1].get_source_function(rows[1].analyzed) => {}
        [Some(false), Some(true)] => events.push(Event::Inlined { into: rows[1].analyzed.get_symbol().into() }),
        [Some(true), Some(false)] => events.push(Event::NoLongerInlined),
        _ => {}
    }
    if is_changed && events.is_empty() {
        events.push(Event::CodeChanged);
    }
    events
}

/// Whether the loop and its parent have exchanged their trip counts, as after an interchange in the source.
fn has_swapped_trips(rows: [&LoopRow; 2], builds: &[Build; 2]) -> bool {
    let check_swapped = || {
        let get_outer_trips = |side: usize| builds[side].loops[rows[side].parent?].get_mean_trips();
        let (inner, outer) =
            ([rows[0].get_mean_trips()?, rows[1].get_mean_trips()?], [get_outer_trips(0)?, get_outer_trips(1)?]);
        let is_exact = inner[0] != outer[0] && [inner[1], outer[1]] == [outer[0], inner[0]];
        let is_kept = are_trips_compatible(outer[0], outer[1]) && are_trips_compatible(inner[0], inner[1]);
        let is_distinctive = inner.iter().chain(&outer).all(|&trips| trips >= MIN_DISTINCTIVE_TRIPS);
        Some(
            is_exact
                || is_distinctive
                    && !is_kept
                    && are_trips_compatible(inner[0], outer[1])
                    && are_trips_compatible(outer[0], inner[1]),
        )
    };
    // Within one build, exchanged trip counts can only come from the input.
    let [before, after] = rows.map(|row| &row.analyzed.module.build);
    before != after && check_swapped().unwrap_or(false)
}

/// A lower trip count alone may come from the input, so the body must also contain more copies of its instructions.
fn detect_unrolling(main: [&LoopRegion; 2]) -> Option<Event> {
    let count_copies = |region: &LoopRegion| {
        let mut counts = FxHashMap::<_, u32>::default();
        let instructions = &region.analyzed.function.code.instructions;
        region.instruction_indices.iter().for_each(|&instruction_index| {
            *counts.entry(instructions[instruction_index].get_mnemonic()).or_default() += 1
        });
        f64::from(counts.into_values().max().unwrap_or(0))
    };
    let get_unroll_factor = |rolled: &LoopRegion, unrolled: &LoopRegion| {
        let times = (rolled.row?.get_mean_trips()? / unrolled.row?.get_mean_trips()?).round();
        let growth = unrolled.instruction_indices.len() as f64 / rolled.instruction_indices.len() as f64;
        (times >= 2.0 && times <= 4.0 * growth && count_copies(unrolled) >= MIN_UNROLL_GROWTH * count_copies(rolled))
            .then_some(times as u32)
    };
    let unrolled = get_unroll_factor(main[0], main[1]).map(|times| Event::Unrolled { times });
    unrolled.or_else(|| get_unroll_factor(main[1], main[0]).map(|times| Event::LessUnrolled { times }))
}

/// The functions that `calling` calls, and that `inlining` contains only as inlined code.
fn find_newly_inlined_functions(
    calling: &[LoopRegion],
    inlining: &[LoopRegion],
) -> impl Iterator<Item = String> + use<> {
    let collect_callees = |regions: &[LoopRegion]| -> BTreeSet<String> {
        BTreeSet::from_iter(regions.iter().flat_map(LoopRegion::iter_callees)).into_iter().map(get_base_name).collect()
    };
    let mut dropped = &collect_callees(calling) - &collect_callees(inlining);
    if !dropped.is_empty() {
        let mut symbols = BTreeSet::new();
        for LoopRegion { analyzed, instruction_indices, .. } in inlining {
            let code = &analyzed.function.code;
            let debug_locations = instruction_indices
                .iter()
                .flat_map(|&instruction_index| iter_inline_frames(analyzed, instruction_index))
                .map(|debug_location| code.debug_locations[debug_location as usize]);
            symbols.extend(
                debug_locations
                    .filter(|debug_location| debug_location.caller.is_some())
                    .map(|debug_location| code.strings[debug_location.function as usize].as_str()),
            );
        }
        dropped = &dropped & &symbols.into_iter().map(get_base_name).collect();
    }
    dropped.into_iter()
}

fn is_inlined(row: &LoopRow, build: &Build) -> Option<bool> {
    let code = &row.analyzed.function.code;
    let debug_location = code.loops[row.index].debug_location?;
    Some(
        code.debug_locations[debug_location as usize].caller.is_some()
            && build.get_line(row.analyzed, debug_location).source_function != build.get_source_function(row.analyzed),
    )
}
