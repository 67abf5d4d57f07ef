//! The instructions of every function that ran, and the source lines that they come from.

use crate::text::locations::truncate_text;
use crate::text::names::format_short_name;
use indexmap::IndexMap;
use instrcc_profile::model::{Count, Cycles};
use instrcc_profile::names::{demangle_symbol, get_original_symbol};
use instrcc_profile::query::{Analysis, AnalyzedFunction, CallGraphNode, LineRow, LoopIndex, ResolvedFile, Time};
use instrcc_profile::source::SourceCache;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// How many lines are shown above and below one that has code.
const CONTEXT_LINES: u32 = 4;
const MAX_LINE_LENGTH: usize = 400;

#[derive(Serialize)]
pub struct Code<'a> {
    /// One for each of the profile's functions.
    listings: Vec<Listing<'a>>,
    files: Vec<File>,
}

/// Columns, which compress far better than rows. Sparse columns are keyed by instruction index.
#[derive(Default, Serialize)]
struct Listing<'a> {
    text: Vec<&'a str>,
    count: Vec<Count>,
    /// An index into the files, for the innermost line of user code.
    file: Vec<Option<usize>>,
    line: Vec<u32>,
    /// The row of the innermost loop.
    #[serde(rename = "in_loop")]
    innermost_loop: Vec<Option<usize>>,
    label: BTreeMap<usize, &'a str>,
    cycles: BTreeMap<usize, Cycles>,
    total_cycles: BTreeMap<usize, Cycles>,
    taken: BTreeMap<usize, f32>,
    /// The function that is called, if it is one of the profile's.
    callee: BTreeMap<usize, usize>,
    /// The name of the function that is called, if its symbol is mangled.
    callee_name: BTreeMap<usize, String>,
    /// The inlined function, where it differs from that of the previous instruction.
    inlined: BTreeMap<usize, String>,
}

#[derive(Serialize)]
struct File {
    path: String,
    state: &'static str,
    text: BTreeMap<u32, String>,
    count: BTreeMap<u32, Count>,
}

pub fn format_path(file: &ResolvedFile) -> String {
    PathBuf::from_iter(file.path.components()).to_string_lossy().into_owned()
}

/// Assigns an index to each file, and records which of its lines have code.
#[derive(Default)]
struct FileTable<'a> {
    by_path: IndexMap<&'a Path, &'a ResolvedFile>,
    lines: BTreeMap<usize, BTreeSet<u32>>,
}

impl<'a> FileTable<'a> {
    fn intern_file(&mut self, file: &'a ResolvedFile) -> usize {
        self.by_path.insert_full(&file.path, file).0
    }
}

impl<'a> Code<'a> {
    pub fn new(analysis: &'a Analysis, index: &LoopIndex, lines: &[LineRow<'a>], sources: &mut SourceCache) -> Self {
        let (mut file_table, get_inclusive_time) = (FileTable::default(), analysis.build_inclusive_time_lookup());
        let build_listing = |analyzed| Listing::new(analysis, analyzed, index, &get_inclusive_time, &mut file_table);
        let mut listings: Vec<_> = analysis.get_analyzed_functions().iter().map(build_listing).collect();
        for (caller, instruction, callee, _) in analysis.iter_direct_calls() {
            if let CallGraphNode::Function(callee) = callee {
                listings[caller].callee.insert(instruction, callee);
            }
        }

        let files = file_table.by_path.values().zip(file_table.lines.values()).map(|(file, lines)| {
            let source = sources.get_verified_file(file);
            let mut text = BTreeMap::new();
            for number in
                lines.iter().flat_map(|line| line.saturating_sub(CONTEXT_LINES)..=line.saturating_add(CONTEXT_LINES))
            {
                if let Some(line) = source.get_line(number) {
                    text.entry(number).or_insert_with(|| truncate_text(line.into(), MAX_LINE_LENGTH));
                }
            }
            File { path: format_path(file), state: source.state.as_str(), text, count: BTreeMap::new() }
        });
        let mut files: Vec<_> = files.collect();
        for row in lines {
            if let Some(file) = files.get_mut(file_table.intern_file(row.location.resolved_file)) {
                file.count.insert(row.location.line, row.count);
            }
        }
        Self { listings, files }
    }
}

impl<'a> Listing<'a> {
    fn new(
        analysis: &Analysis,
        analyzed: &'a AnalyzedFunction,
        index: &LoopIndex,
        get_inclusive_time: impl Fn(&AnalyzedFunction, usize) -> Option<Time>,
        files: &mut FileTable<'a>,
    ) -> Self {
        let (mut listing, mut last_function) = (Self::default(), None);
        let original_symbol = get_original_symbol(analyzed.get_symbol());
        for instruction in analysis.list_instructions(analyzed) {
            let location = instruction.get_user_location().filter(|location| location.line != 0);
            let file = location.map(|location| files.intern_file(location.resolved_file));
            if let Some((file, location)) = file.zip(location) {
                files.lines.entry(file).or_default().insert(location.line);
            }
            listing.text.push(instruction.text);
            listing.count.push(instruction.count);
            listing.file.push(file);
            listing.line.push(location.map_or(0, |location| location.line));
            listing
                .innermost_loop
                .push(index.iter_enclosing_rows(analyzed.index, instruction.instruction_index).next());

            let instruction_index = instruction.instruction_index;
            let get_cycles_entry = |time: Option<Time>| {
                time.filter(|time| time.cycles > Cycles::ZERO).map(|time| (instruction_index, time.cycles))
            };
            listing.label.extend(instruction.label.map(|label| (instruction_index, label)));
            listing.cycles.extend(get_cycles_entry(instruction.self_time));
            listing.taken.extend(instruction.taken.map(|share| (instruction_index, share as f32)));
            let mangled = instruction.callee.filter(|&symbol| demangle_symbol(symbol) != symbol);
            listing.callee_name.extend(mangled.map(|symbol| (instruction_index, format_short_name(symbol))));
            if instruction.calls || instruction.callee.is_some() {
                listing.total_cycles.extend(get_cycles_entry(get_inclusive_time(analyzed, instruction_index)));
            }
            let function = instruction.iter_locations().next().map(|location| location.function);
            if function != std::mem::replace(&mut last_function, function) {
                let inlined = function.filter(|&symbol| symbol != analyzed.get_symbol() && symbol != original_symbol);
                listing.inlined.extend(inlined.map(|symbol| (instruction_index, format_short_name(symbol))));
            }
        }
        listing
    }
}
