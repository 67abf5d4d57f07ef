//! Writes a source file in line order, with the instructions of the hottest lines under them.

use super::super::names::FunctionNames;
use super::super::numbers::format_plural;
use super::AnnotationWriter;
use super::rows::Row;
use instrcc_profile::query::{ListedInstruction, ResolvedFile};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;
use std::path::Path;

/// A line with this share of the file's cost is shown, with the lines around it.
const MIN_SHOWN_SHARE: f64 = 0.01;
const CONTEXT_LINES: u32 = 3;
/// With this share, its hot instructions are shown too.
const MIN_HOT_SHARE: f64 = 0.1;
const MAX_INSTRUCTIONS: usize = 12;
/// A file of no more lines than this is shown whole.
const MAX_UNFOLDED_LINES: u32 = 100;
const INDENTATION: usize = 12;

type Listed<'a> = (ListedInstruction<'a>, bool);

impl<'a> AnnotationWriter<'a> {
    pub(super) fn write_file(&mut self, resolved_file: &ResolvedFile) -> io::Result<()> {
        let path = resolved_file.path.as_path();
        let line_rows = self.annotation.analysis.get_file_line_rows(path);
        let line_rows: HashMap<_, _> = line_rows.iter().map(|row| (row.location.line, row)).collect();
        let by_line = self.group_instructions_by_line(path);
        let get_cycles = |(listed, _): &Listed| listed.self_time.map_or(0.0, |time| time.cycles.to_f64());
        let is_timed = by_line.values().flatten().any(|listed| get_cycles(listed) > 0.0);
        let get_cost = |listed: &Listed| if is_timed { get_cycles(listed) } else { listed.0.count.unwrap_or(0) as f64 };
        let total_cost: f64 = by_line.values().flatten().map(get_cost).sum();
        let get_share =
            |line: u32| by_line.get(&line).into_iter().flatten().map(get_cost).sum::<f64>() / total_cost.max(1.0);

        self.write_property("file", &path.to_string_lossy())?;
        let file = self.sources.get_verified_file(resolved_file);
        let last = file.get_line_count();
        let mut shown = BTreeSet::new();
        if self.show_all || last <= MAX_UNFOLDED_LINES {
            shown.extend((1..=last).chain(line_rows.keys().chain(by_line.keys()).copied()));
        }
        let program_cycles =
            self.annotation.analysis.summary.program_cycles.map_or(f64::MAX, |get_cycles| get_cycles.to_f64());
        let is_hot_caller = |line| {
            line_rows[line]
                .inclusive_time
                .is_some_and(|inclusive_time| inclusive_time.cycles.to_f64() >= MIN_SHOWN_SHARE * program_cycles)
        };
        for &line in line_rows.keys().filter(|&line| get_share(*line) >= MIN_SHOWN_SHARE || is_hot_caller(line)) {
            let context = line.saturating_sub(CONTEXT_LINES).max(1)..=line.saturating_add(CONTEXT_LINES).min(last);
            shown.extend(context.chain([line]));
        }

        let names = FunctionNames::new(by_line.values().flatten().map(|(listed, _)| listed.analyzed.get_symbol()));
        let create_gap_row = |lines: u32| Row::from_text(format!("… {}", format_plural(lines.into(), "line")));
        let (mut rows, mut previous) = (Vec::new(), 0_u32);
        for &line in &shown {
            if line.saturating_sub(previous) > 1 && line <= last {
                rows.push(create_gap_row(line - previous - 1));
            }
            previous = line;
            let row = line_rows.get(&line);
            rows.push(Row {
                count: row.map(|row| row.count),
                time: row.and_then(|row| row.self_time),
                inclusive_time: row.and_then(|row| row.inclusive_time),
                ..Row::from_source_line(line.to_string(), file.get_line(line).unwrap_or_default())
            });
            let mut instructions: Vec<_> = by_line.get(&line).into_iter().flatten().collect();
            if !self.show_all {
                let is_hot = get_share(line) >= MIN_HOT_SHARE;
                instructions.retain(|listed| listed.1 && is_hot);
                let mut costliest: Vec<_> = (0..instructions.len()).collect();
                costliest.sort_by(|&a, &b| get_cost(instructions[b]).total_cmp(&get_cost(instructions[a])));
                costliest.truncate(MAX_INSTRUCTIONS);
                costliest.sort_unstable();
                instructions = costliest.into_iter().map(|index| instructions[index]).collect();
            }
            for copy in instructions.chunk_by(|a, b| std::ptr::eq(a.0.analyzed, b.0.analyzed)) {
                let function_note = [format!("in {}", names.get_name(copy[0].0.analyzed.get_symbol()))];
                let get_notes = |index| if index == 0 { &function_note[..] } else { &[] };
                let numbered = copy.iter().enumerate();
                rows.extend(
                    numbered.map(|(index, (listed, _))| Row::from_instruction(listed, INDENTATION, get_notes(index))),
                );
            }
        }
        rows.extend((last > previous).then(|| create_gap_row(last - previous)));
        self.has_folds = !self.show_all;
        self.write_rows(&rows, None)
    }

    /// Assigns each instruction to the innermost frame of its inline chain that is in `path`.
    fn group_instructions_by_line(&self, path: &Path) -> BTreeMap<u32, Vec<Listed<'a>>> {
        let mut by_line = BTreeMap::<_, Vec<_>>::new();
        for &(listed, is_hot) in self.annotation.excerpts.iter().flat_map(|excerpt| &excerpt.instructions) {
            if let Some(location) = listed.iter_locations().find(|location| location.resolved_file.path == path) {
                by_line.entry(location.line).or_default().push((listed, is_hot));
            }
        }
        by_line
    }
}
