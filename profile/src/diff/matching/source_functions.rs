//! Matches the source functions of two builds, and maps their line numbers.

use super::MIN_DISTINCTIVE_BODY_SIZE;
use super::pairing::Pairing;
use crate::model::code::{Code, Unit};
use crate::model::{Function, Profile};
use crate::names::get_base_name;
use crate::query::get_reversed_components;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use similar::{Algorithm, DiffOp, capture_diff_slices};
use std::collections::BTreeMap;
use std::hash::BuildHasher;

/// Alignment is quadratic. If the line counts have a larger product, only a uniform shift is tried.
const MAX_ALIGNMENT_CELLS: usize = 50_000_000;

/// A source line, identified in the same way in both builds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Line {
    pub source_function: u32,
    /// The line number in the later build. Negative for a deleted line.
    pub number: i64,
}

pub(super) struct FunctionLines {
    pub source_function: u32,
    /// Indexed by debug location id.
    pub lines: Vec<Line>,
}

/// Overloads and template instances share one entry, because clang gives inlined code only an unqualified name.
#[derive(Default)]
struct SourceFunction<'a> {
    name: String,
    /// The path components, from the file name upwards.
    path: Vec<&'a str>,
    /// The digest of the source file.
    digest: Option<u32>,
    /// For each line, a set of hash bits of its mnemonics and inlined callees. Duplicating code does not change it.
    signatures: BTreeMap<i64, u64>,
    /// For each line, the digest of its text, if the source could be read at the build.
    text_digests: BTreeMap<i64, u64>,
}

impl SourceFunction<'_> {
    fn get_signatures(&self) -> Vec<u64> {
        self.signatures.values().copied().collect()
    }
}

/// Returns the lines of each side's functions and, for each source function, whether its file is unchanged.
pub(super) fn align_source_functions(profiles: [&Profile; 2]) -> ([Vec<FunctionLines>; 2], Vec<bool>) {
    let [before, after] = super::map_sides([0, 1], |side| {
        let (profile, other) = (profiles[side], profiles[1 - side]);
        let known_files = other.units.iter().flat_map(|unit| unit.digests.values().copied()).collect();
        let mut collector = Collector { known_files, ..Collector::default() };
        let function_lines = Vec::from_iter(
            profile.functions.iter().map(|function| collector.add_function(function, &profile.units[function.unit])),
        );
        (function_lines, collector.source_functions)
    });
    let (mut function_lines, source_functions) = ([before.0, after.0], [before.1, after.1]);
    let mut common = source_functions.each_ref().map(|all| vec![0; all.len()]);
    let mut mappings: Vec<_> = source_functions[0].iter().map(|_| LineMapping::Shift(0)).collect();
    let mut is_unedited_by_function = Vec::new();
    for (pair, number) in pair_source_functions(&source_functions).into_iter().zip(0..) {
        common.iter_mut().zip(pair).for_each(|(numbers, id)| id.into_iter().for_each(|id| numbers[id] = number));
        let digests = [0, 1].map(|side| source_functions[side][pair[side]?].digest);
        let is_unedited = digests[0].is_some() && digests[0] == digests[1];
        is_unedited_by_function.push(is_unedited);
        if let ([Some(before), Some(after)], false) = (pair, is_unedited) {
            mappings[before] =
                LineMapping::from_source_functions([&source_functions[0][before], &source_functions[1][after]]);
        }
    }
    for line in function_lines[0].iter_mut().flat_map(|function| &mut function.lines) {
        line.number = mappings[line.source_function as usize].map_line(line.number);
    }
    for (functions, common) in function_lines.iter_mut().zip(common) {
        for function in functions {
            function.source_function = common[function.source_function as usize];
            function.lines.iter_mut().for_each(|line| line.source_function = common[line.source_function as usize]);
        }
    }
    (function_lines, is_unedited_by_function)
}

fn pair_source_functions(source_functions: &[Vec<SourceFunction>; 2]) -> Vec<[Option<usize>; 2]> {
    let files = source_functions
        .each_ref()
        .map(|all| all.iter().map(|source_function| source_function.path.first()).collect::<FxHashSet<_>>());
    let is_renamed =
        |source_function: &SourceFunction| files.iter().any(|files| !files.contains(&source_function.path.first()));
    let mut pairing = Pairing::new(source_functions.each_ref().map(|all| all.iter().enumerate().collect()));
    for depth in [usize::MAX, 3, 2, 1] {
        pairing.pair_all(|&(_, function)| Some((&function.name, &function.path[..depth.min(function.path.len())])));
    }
    pairing.pair_all(|&(_, function)| Some((&function.name, function.digest?)));
    pairing.pair_all(|&(_, function)| {
        (!function.signatures.is_empty()).then(|| (&function.name, function.get_signatures()))
    });
    pairing.pair_equal_groups(|&(_, function)| is_renamed(function).then_some(&function.name));
    pairing.pair_by_unique_key(|(_, function)| {
        let size: u32 = function.signatures.values().map(|signatures| signatures.count_ones()).sum();
        (size as usize >= MIN_DISTINCTIVE_BODY_SIZE).then(|| function.get_signatures())
    });
    pairing.into_pairs().into_iter().map(|pair| pair.map(|side| side.map(|(id, _)| id))).collect()
}

#[derive(Default)]
struct Collector<'a> {
    source_functions: Vec<SourceFunction<'a>>,
    /// The digests of the other build's files. Lines in these cannot have moved, so they need no signatures.
    known_files: FxHashSet<u32>,
    by_spelling: FxHashMap<[&'a str; 3], u32>,
    by_identity: FxHashMap<(String, Vec<&'a str>), u32>,
}

impl<'a> Collector<'a> {
    fn add_function(&mut self, function: &'a Function, unit: &'a Unit) -> FunctionLines {
        let code = &function.code;
        let get_string = |id: u32| code.strings[id as usize].as_str();
        let mut known = FxHashMap::default();
        let lines = code.debug_locations.iter().map(|debug_location| {
            let source_function = known.entry((debug_location.file, debug_location.function));
            let source_function = *source_function.or_insert_with(|| {
                self.intern_source_function(unit, get_string(debug_location.file), get_string(debug_location.function))
            });
            Line { source_function, number: debug_location.line.into() }
        });
        let lines: Vec<_> = lines.collect();

        let is_known = |line: &Line| {
            self.source_functions[line.source_function as usize]
                .digest
                .is_some_and(|digest| self.known_files.contains(&digest))
        };
        if !lines.iter().all(is_known) {
            self.add_signatures(code, &lines);
        }
        let outermost = code.debug_locations.iter().position(|debug_location| debug_location.caller.is_none());
        let source_function = outermost.map_or_else(
            || self.intern_source_function(unit, "", &code.symbol),
            |debug_location_id| lines[debug_location_id].source_function,
        );
        FunctionLines { source_function, lines }
    }

    fn add_signatures(&mut self, code: &Code, lines: &[Line]) {
        let hash_to_bit = |text: &str| 1_u64 << (FxBuildHasher.hash_one(text) % 64);
        let mut signatures = vec![0; lines.len()];
        for instruction in &code.instructions {
            instruction.debug_location.into_iter().for_each(|debug_location_id| {
                signatures[debug_location_id as usize] |= hash_to_bit(instruction.get_mnemonic())
            });
        }
        for (debug_location, line) in code.debug_locations.iter().zip(lines) {
            let Some(debug_location_id) = debug_location.caller else { continue };
            signatures[debug_location_id as usize] |=
                hash_to_bit(&self.source_functions[line.source_function as usize].name);
        }
        for ((line, signatures), debug_location_id) in
            lines.iter().zip(signatures).zip(0..).filter(|((line, _), _)| line.number > 0)
        {
            let source_function = &mut self.source_functions[line.source_function as usize];
            *source_function.signatures.entry(line.number).or_default() |= signatures;
            source_function
                .text_digests
                .extend(code.get_line_digest(debug_location_id).map(|digest| (line.number, digest.into())));
        }
    }

    fn intern_source_function(&mut self, unit: &'a Unit, file: &'a str, function: &'a str) -> u32 {
        let directory = if file.is_empty() { "" } else { &unit.directory };
        *self.by_spelling.entry([directory, file, function]).or_insert_with(|| {
            let identity = (get_base_name(function), get_reversed_components(directory, file));
            *self.by_identity.entry(identity).or_insert_with_key(|(name, path)| {
                let digest = unit.digests.get(file).copied();
                self.source_functions.push(SourceFunction {
                    name: name.clone(),
                    path: path.clone(),
                    digest,
                    ..SourceFunction::default()
                });
                self.source_functions.len() as u32 - 1
            })
        })
    }
}

/// Maps the line numbers of a function from the earlier build to the later.
enum LineMapping {
    Shift(i64),
    /// Pairs of matching lines, as `[before, after]`. Any other line moves with the preceding anchor.
    Anchors(Vec<[i64; 2]>),
}

impl LineMapping {
    /// The mapping under which most lines match. It must clearly beat the identity, since another compiler emits code
    /// for slightly different lines.
    fn from_source_functions(source_functions: [&SourceFunction; 2]) -> Self {
        let has_texts = source_functions.iter().all(|source_function| !source_function.text_digests.is_empty());
        let [before, after] = source_functions
            .map(|source_function| if has_texts { &source_function.text_digests } else { &source_function.signatures });
        if before.values().eq(after.values()) {
            return Self::Anchors(before.keys().zip(after.keys()).map(|(&from, &to)| [from, to]).collect());
        }
        let ends =
            [before.keys().next().zip(after.keys().next()), before.keys().next_back().zip(after.keys().next_back())];
        let shifts = ends.map(|end| end.map(|(from, to)| to - from));
        let aligned = find_anchors([before, after]);
        // Most signatures match only with the same compiler, and then even a small gain is significant.
        let is_mostly_equal = 2 * aligned.len() > before.len().min(after.len()).max(2);
        let is_confident = has_texts || is_mostly_equal || shifts[0] == shifts[1] && shifts[0] != Some(0);

        let count_matches = |mapping: &Self| -> usize {
            let mapped = before.iter().filter_map(|(&line, own)| Some(after.get(&mapping.map_line(line))? == own));
            // Signatures may differ for the same text, so without text digests a line scores merely by existing.
            mapped.map(|is_equal| usize::from(!has_texts) + usize::from(is_equal)).sum()
        };
        let identity_score = count_matches(&Self::Shift(0));
        let min_score = identity_score + if is_confident { 1 } else { identity_score / 4 + 2 };
        let mappings = shifts.into_iter().flatten().map(Self::Shift).chain([Self::Anchors(aligned)]);
        let better =
            mappings.map(|mapping| (count_matches(&mapping), mapping)).filter(|(score, _)| *score >= min_score);
        better.max_by_key(|(score, _)| *score).map_or(Self::Shift(0), |(_, best)| best)
    }

    fn map_line(&self, line: i64) -> i64 {
        match self {
            _ if line == 0 => 0,
            Self::Shift(shift) => line + shift,
            Self::Anchors(anchors) => {
                let next = anchors.partition_point(|[from, _]| *from <= line);
                let Some([from, to]) = anchors.get(next.saturating_sub(1)) else { return line };
                let moved = line - from + to;
                if anchors.get(next).is_some_and(|[_, limit]| moved >= *limit) { -line } else { moved }
            }
        }
    }
}

fn find_anchors(signatures: [&BTreeMap<i64, u64>; 2]) -> Vec<[i64; 2]> {
    let [(old_lines, old), (new_lines, new)]: [(Vec<i64>, Vec<u64>); 2] = signatures.map(|side| side.iter().unzip());
    if old.len() * new.len() > MAX_ALIGNMENT_CELLS {
        return Vec::new();
    }
    let operations = capture_diff_slices(Algorithm::Myers, &old, &new).into_iter();
    let equal = operations.filter(|operation| matches!(operation, DiffOp::Equal { .. }));
    let indices = equal.flat_map(|operation| operation.old_range().zip(operation.new_range()));
    indices.map(|(from, to)| [old_lines[from], new_lines[to]]).collect()
}
