//! Writes instructions in listing order, with each source line above its first instruction.

use super::super::loop_versions::describe_version;
use super::super::numbers::format_plural;
use super::super::{locations, names};
use super::AnnotationWriter;
use super::rows::Row;
use crate::pipeline::{DependencyKind, HintKind};
use instrcc_profile::names::demangle_symbol;
use instrcc_profile::query::{Excerpt, ListedInstruction, Role, SourceLocation, Target};
use std::collections::{HashMap, HashSet};
use std::io;

const INDENTATION: usize = 4;
/// Folding fewer cold instructions than this saves no space.
const MIN_FOLD_LENGTH: usize = 3;

impl<'a> AnnotationWriter<'a> {
    pub(super) fn write_listing(&mut self, excerpt: &Excerpt<'a>) -> io::Result<()> {
        let loop_row = if let Target::Loop(row) = self.annotation.target { Some(row) } else { None };
        let primary_location = match loop_row {
            Some(row) => row.user_location.or(row.location),
            None => excerpt.instructions.iter().find_map(|(instruction, _)| instruction.get_user_location()),
        };
        let format_line_label = |location: SourceLocation| match primary_location
            .is_some_and(|primary_location| primary_location.resolved_file == location.resolved_file)
        {
            true => location.line.to_string(),
            false => locations::format_location(location),
        };
        let (headings, dependency_notes) = (self.collect_headings(excerpt), self.collect_dependency_notes());
        let mut rows = Vec::new();
        let (mut quoted, mut last_location, mut last_library) = (HashSet::new(), None, None);
        for run in excerpt.instructions.chunk_by(|a, b| a.1 == b.1) {
            if !(self.show_all || run[0].1 || run.len() < MIN_FOLD_LENGTH) {
                rows.push(self.create_fold_row(excerpt, run, primary_location));
                (last_location, last_library) = (None, None);
                continue;
            }
            for (instruction, _) in run {
                let heading = headings.get(&instruction.instruction_index);
                // Labels such as `.L3+1` are synthetic, and no branch refers to them.
                let label = instruction
                    .label
                    .filter(|label| !label.contains(['+', '%']) && *label != excerpt.analyzed.get_symbol());
                if heading.is_some() || label.is_some() {
                    let label = label.map(|label| format!("{label}:"));
                    let parts = label.into_iter().chain(heading.map(|heading| format!("# {heading}")));
                    rows.push(Row::from_text(parts.collect::<Vec<_>>().join("  ")));
                }
                let location = instruction.get_user_location();
                if let Some(location) =
                    location.filter(|location| quoted.insert((&location.resolved_file.path, location.line)))
                {
                    let text = self.sources.get_verified_file(location.resolved_file).get_line(location.line);
                    if let Some(text) = text.map(str::trim).filter(|text| !is_same_code(text, instruction.text)) {
                        rows.push(Row::from_source_line(format_line_label(location), text));
                        last_location = Some(location);
                    }
                }
                let library = find_inlined_library_function(instruction);
                let notes = [
                    dependency_notes.get(&instruction.instruction_index).map(|&note| note.to_owned()),
                    instruction
                        .callee
                        .filter(|callee| demangle_symbol(callee) != *callee)
                        .map(names::format_short_name),
                    library
                        .filter(|_| library != last_library)
                        .map(|symbol| format!("in {}", names::format_short_name(symbol))),
                ];
                let notes: Vec<_> = notes.into_iter().flatten().collect();
                let line = location.filter(|_| location != last_location).map_or_else(String::new, format_line_label);
                rows.push(Row { line, ..Row::from_instruction(instruction, INDENTATION, &notes) });
                (last_location, last_library) = (location, library);
            }
        }
        self.write_rows(&rows, loop_row)
    }

    /// The headings of loops and loop versions, keyed by the index of their first instruction.
    fn collect_headings(&self, excerpt: &Excerpt) -> HashMap<usize, String> {
        let code = &excerpt.analyzed.function.code;
        let get_start = |index: usize| code.get_block_range(code.loops[index].header.to_index()).start;
        let loops = self.annotation.loops.iter().filter(|row| std::ptr::eq(row.analyzed, excerpt.analyzed));
        let mut headings: HashMap<_, _> = loops.map(|row| (get_start(row.index), format!("loop {}", row.id))).collect();
        let split = self.annotation.versioned_loop.iter().filter(|versioned_loop| versioned_loop.is_split());
        for version in
            split.flat_map(|versioned_loop| &versioned_loop.versions).filter(|version| version.role != Role::Setup)
        {
            headings.extend(match version.row {
                Some(row) => Some((get_start(row.index), format!("loop {}: {}", row.id, describe_version(version)))),
                None => version.instruction_indices.first().map(|&first| (first, describe_version(version))),
            });
        }
        headings
    }

    /// The notes for the instructions on the dependency chain, keyed by instruction index.
    fn collect_dependency_notes(&self) -> HashMap<usize, &'static str> {
        let chains = self.annotation.pipeline.iter().flatten().filter_map(|pipeline| pipeline.chain.as_ref());
        let get_note = |dependency| match dependency {
            DependencyKind::Value => "chain",
            DependencyKind::Address => "chain, by its address",
            DependencyKind::Store => "chain, by the last store",
        };
        let hints = self.annotation.pipeline.iter().flatten().flat_map(|pipeline| &pipeline.hint);
        let chased = hints.filter(|hint| hint.kind == HintKind::PointerChase).filter_map(|hint| hint.instruction_index);
        let links =
            chains.flat_map(|chain| &chain.links).map(|link| (link.instruction_index, get_note(link.dependency)));
        links.chain(chased.map(|instruction_index| (instruction_index, "feeds its own next address"))).collect()
    }

    fn create_fold_row(
        &mut self,
        excerpt: &Excerpt,
        run: &[(ListedInstruction, bool)],
        primary_location: Option<SourceLocation>,
    ) -> Row {
        self.has_folds = true;
        let instruction_indices: Vec<_> = run.iter().map(|(instruction, _)| instruction.instruction_index).collect();
        let locations = run.iter().filter_map(|(instruction, _)| instruction.get_user_location());
        let lines: Vec<_> = locations
            .filter(|location| {
                primary_location
                    .is_some_and(|primary_location| primary_location.resolved_file == location.resolved_file)
            })
            .map(|location| location.line)
            .collect();
        let from = match lines.iter().min().zip(lines.iter().max()) {
            Some((first, last)) if first == last => format!(" from line {first}"),
            Some((first, last)) => format!(" from lines {first}-{last}"),
            None => String::new(),
        };
        Row {
            count: run.iter().map(|(instruction, _)| instruction.count).max(),
            time: self.annotation.analysis.estimate_self_time(excerpt.analyzed, &instruction_indices),
            ..Row::from_text(format!("{:INDENTATION$}… {}{from}", "", format_plural(run.len() as u64, "instruction")))
        }
    }
}

/// In an assembly file, the source is the instruction.
fn is_same_code(source: &str, instruction: &str) -> bool {
    source.split_whitespace().eq(instruction.split(' '))
}

/// The system header function that the line of user code calls.
fn find_inlined_library_function<'a>(instruction: &ListedInstruction<'a>) -> Option<&'a str> {
    let outermost = instruction.iter_locations().take_while(SourceLocation::is_system).last()?;
    instruction.get_user_location().filter(|location| !location.is_system()).map(|_| outermost.function)
}
