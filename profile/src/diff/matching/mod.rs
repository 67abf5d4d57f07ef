//! Matches the functions and loops of two builds, using only their profiles.
//!
//! `functions` pairs symbols. `source_functions` pairs source functions, wherever they were inlined, and aligns their
//! lines. `source_loops` collects the machine code of each loop statement, and `loops` pairs those. For a loop without
//! a partner, `residual_code` finds the other build's code on its lines, and `fusions` detects loop fusion.
//!
//! Labels are not used, and no count of one profile is compared with the same count of the other.

mod functions;
mod fusions;
mod loops;
mod pairing;
mod residual_code;
mod source_functions;
mod source_loops;

pub(crate) use functions::{Clones, match_functions};
pub(crate) use loops::{Match, match_loops};
pub(crate) use pairing::Pair;
pub(crate) use residual_code::MIN_LOOP_TRIPS;
pub(crate) use source_loops::LoopRegion;

use crate::model::Count;
use crate::model::code::DebugLocationId;
use crate::query::{Analysis, AnalyzedFunction, LoopRow};
use source_functions::{FunctionLines, Line};

/// The relative difference up to which two trip counts are considered equal.
const TOLERANCE: f64 = 0.01;
/// The factors by which vectorization and unrolling divide a trip count.
const TRIP_DIVISORS: [f64; 12] = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0, 12.0, 16.0, 32.0, 64.0, 128.0];
/// Bodies with fewer instructions are often equal by chance.
const MIN_DISTINCTIVE_BODY_SIZE: usize = 8;
/// The maximum number of inlined calls that are followed outwards from an instruction.
const MAX_INLINE_DEPTH: usize = 64;

/// One side of a comparison.
pub(crate) struct Build<'a> {
    pub analysis: &'a Analysis<'a>,
    pub loops: &'a [LoopRow<'a>],
    /// Execution counts, indexed by function and instruction.
    counts: Vec<Vec<Count>>,
    /// Indexed by function.
    function_lines: Vec<FunctionLines>,
    /// For each source function, whether its file has the same digest in both builds.
    is_unedited_by_function: Vec<bool>,
}

impl<'a> Build<'a> {
    pub fn from_analyses(analyses: [&'a Analysis<'a>; 2], loops: &'a [Vec<LoopRow<'a>>; 2]) -> [Self; 2] {
        let ([before, after], is_unedited_by_function) =
            source_functions::align_source_functions(analyses.map(|analysis| analysis.profile));
        let function_lines = [(0, before), (1, after)];
        map_sides(function_lines, |(side, function_lines)| Self {
            analysis: analyses[side],
            loops: &loops[side],
            counts: analyses[side].profile.functions.iter().map(|function| function.get_instruction_counts()).collect(),
            function_lines,
            is_unedited_by_function: is_unedited_by_function.clone(),
        })
    }

    pub fn get_count(&self, analyzed: &AnalyzedFunction, instruction_index: usize) -> Count {
        self.counts[analyzed.index][instruction_index]
    }

    /// The indices of the executed instructions.
    pub fn iter_executed_instructions(&self, analyzed: &AnalyzedFunction) -> impl Iterator<Item = usize> + use<'_, 'a> {
        let counts = self.counts[analyzed.index].iter().enumerate();
        counts.filter(|&(_, &count)| crate::model::is_executed(count)).map(|(instruction_index, _)| instruction_index)
    }

    /// The id of the source function, which is the same in both builds.
    pub fn get_source_function(&self, analyzed: &AnalyzedFunction) -> u32 {
        self.function_lines[analyzed.index].source_function
    }

    pub fn get_line(&self, analyzed: &AnalyzedFunction, debug_location: DebugLocationId) -> Line {
        self.function_lines[analyzed.index].lines[debug_location as usize]
    }

    /// The instruction's count per run. A withheld count is taken as 1.
    fn get_weight(&self, analyzed: &AnalyzedFunction, instruction_index: usize) -> f64 {
        self.divide_by_runs(self.get_count(analyzed, instruction_index))
    }

    fn divide_by_runs(&self, count: Count) -> f64 {
        count.unwrap_or(1) as f64 / self.analysis.summary.run_count as f64
    }
}

/// An instruction's debug location, and then the calls through which it was inlined.
pub(crate) fn iter_inline_frames<'a>(
    analyzed: &AnalyzedFunction<'a>,
    instruction_index: usize,
) -> impl Iterator<Item = DebugLocationId> + use<'a> {
    let code = &analyzed.function.code;
    code.iter_debug_location_ids(code.instructions[instruction_index].debug_location).take(MAX_INLINE_DEPTH)
}

/// Whether `a` and `b` can result from one source trip count through vectorization and unrolling.
pub(crate) fn are_trips_compatible(a: f64, b: f64) -> bool {
    let (smaller, larger) = (a.min(b), a.max(b));
    TRIP_DIVISORS.iter().any(|divisor| (larger / divisor - smaller).abs() <= 1.0 + TOLERANCE * smaller)
}

/// Applies `transform` to both sides in parallel.
pub(crate) fn map_sides<T: Send, U: Send>([before, after]: [T; 2], transform: impl Fn(T) -> U + Sync) -> [U; 2] {
    rayon::join(|| transform(before), || transform(after)).into()
}
