//! The tables of a report.

use super::locations;
use super::loops::{add_outer_loops, collect_names, describe_loop_row, select_hottest_loops, sort_by_hotness};
use super::names::{self, FunctionNames};
use super::numbers::{
    compute_percent, format_compact_number, format_count, format_decimal, format_optional_value, format_plural,
    format_thousands, get_inexact_suffix, mark_if_imprecise,
};
use super::table::{Style, Table, take_first_rows};
use crate::options::SortKey;
use instrcc_profile::model::Cycles;
use instrcc_profile::names::escape_unprintable;
use instrcc_profile::query::{Analysis, Clock, LineRow, LoopRow, ThreadGroup, Time};
use instrcc_profile::source::{SourceCache, SourceState};
use std::cell::RefCell;
use std::cmp::Reverse;
use std::io::{self, Write};

/// Deeper loops are not indented further.
const MAX_INDENT_DEPTH: usize = 6;
const MAX_SOURCE_LENGTH: usize = 60;
/// Interrupts charge a little kernel time to any code, which needs no column.
const MIN_KERNEL_PERCENT: f64 = 0.5;

pub struct ReportWriter<'a> {
    pub analysis: &'a Analysis<'a>,
    pub output: &'a mut dyn Write,
    pub sort: SortKey,
    pub style: Style,
}

impl ReportWriter<'_> {
    pub fn write_loops(&mut self, limit: usize) -> io::Result<()> {
        let all_rows = self.analysis.get_loop_rows();
        let mut hottest = sort_by_hotness(&all_rows);
        self.sort_rows(&mut hottest, |&id| all_rows[id].inclusive_time);
        let shown = add_outer_loops(&all_rows, take_first_rows(&hottest, limit));
        let names = collect_names(&shown);
        let untimed = shown.iter().any(|row| row.self_time.is_none());
        let table =
            Table::new(&shown).with_text("LOOPS", |row| "  ".repeat((row.depth - 1).min(MAX_INDENT_DEPTH)) + &row.id);
        let table = self
            .add_time_columns(table, |row| row.self_time, format_compact_number)
            .with_number("~total%", |row| self.format_inclusive_share(row.inclusive_time))
            .with_number("~kernel%", |row| self.format_kernel_share(row.inclusive_time.or(row.self_time)))
            .with_drop_priority(3)
            .with_number("entries", |row| format_count(row.entries))
            .with_drop_priority(3)
            .with_number("iterations", |row| format_count(row.iterations))
            .with_number("trips", |row| format_optional_value(row.get_mean_trips(), format_decimal))
            .with_drop_priority(2)
            .with_number("~cyc/it", |row| {
                mark_if_imprecise(
                    is_imprecise(row.get_inclusive_or_self_time()),
                    format_optional_value(row.get_cycles_per_iteration(), format_decimal),
                )
            })
            .with_number("instructions", |row| if untimed { format_count(row.instructions) } else { String::new() })
            .with_bar(|row| row.instructions.filter(|_| shown.iter().all(|row| row.self_time.is_none())))
            .with_text("clock", |row| format_clocks(row))
            .with_drop_priority(5)
            .with_text("where", |row| describe_loop_row(row, &names));
        self.write_table(table, shown.len(), all_rows.len(), "loop")
    }

    pub fn write_functions(&mut self, limit: usize) -> io::Result<()> {
        let mut all_rows = self.analysis.get_function_rows();
        self.sort_rows(&mut all_rows, |row| row.inclusive_time);
        let shown = take_first_rows(&all_rows, limit);
        let names = FunctionNames::new(shown.iter().map(|row| row.analyzed.get_symbol()));
        let table = self
            .add_time_columns(Table::new(shown), |row| row.self_time, format_compact_number)
            .with_number("~total%", |row| self.format_inclusive_share(row.inclusive_time))
            .with_number("~kernel%", |row| self.format_kernel_share(row.inclusive_time.or(row.self_time)))
            .with_drop_priority(3)
            .with_number("calls", |row| format_count(row.calls))
            .with_number("instructions", |row| format_count(row.instructions))
            .with_drop_priority(self.get_instructions_drop_priority())
            .with_text("FUNCTIONS", |row| match row.analyzed.get_location() {
                // The next column does not distinguish the copies of a static function from one header.
                Some(location) if Some(location.resolved_file) != row.analyzed.get_source_file() => {
                    names.qualify_function(row.analyzed)
                }
                _ => names.get_name(row.analyzed.get_symbol()),
            })
            .with_text("where", |row| {
                let get_file_name = || row.analyzed.get_file_display_name().to_owned();
                row.analyzed.get_location().map_or_else(get_file_name, locations::format_location)
                    + get_inexact_suffix(row.analyzed.has_inexact_counts())
            });
        self.write_table(table, shown.len(), all_rows.len(), "function")
    }

    pub fn write_labels(&mut self, limit: usize) -> io::Result<()> {
        let all_rows = self.analysis.get_label_rows();
        let shown = take_first_rows(&all_rows, limit);
        let names = FunctionNames::new(shown.iter().map(|row| row.analyzed.get_symbol()));
        let table = Table::new(shown)
            .with_text("LABELS", |row| row.label.into())
            .with_number("count", |row| format_count(row.count));
        let table = self
            .add_time_columns(table, |row| row.self_time, format_thousands)
            .with_number("instructions", |row| format_count(row.instructions))
            .with_drop_priority(self.get_instructions_drop_priority())
            .with_text("line", |row| format_optional_value(row.location, locations::format_location))
            .with_text("function", |row| {
                names.get_name(row.analyzed.get_symbol()) + get_inexact_suffix(row.analyzed.has_inexact_counts())
            });
        self.write_table(table, shown.len(), all_rows.len(), "label")
    }

    pub fn write_lines(&mut self, limit: usize) -> io::Result<()> {
        let mut all_rows = self.analysis.get_line_rows();
        self.sort_rows(&mut all_rows, |row| row.inclusive_time);
        let shown = take_first_rows(&all_rows, limit);
        let has_inlined_code = shown.iter().any(|row| row.inlined_instructions != row.instructions);
        let sources = RefCell::new(SourceCache::from_profile(self.analysis.profile));
        let get_cycles = |time: Option<Time>| time.map(|time| time.cycles.0);
        let uses_libraries = shown
            .iter()
            .any(|row| row.attributed_time.is_some() && get_cycles(row.attributed_time) != get_cycles(row.self_time));
        let table = Table::new(shown)
            .with_number("~+libs%", |row| {
                if uses_libraries { self.format_marked_share(row.attributed_time) } else { String::new() }
            })
            .with_bar(|row| get_cycles(row.attributed_time).filter(|_| uses_libraries))
            .with_number("±", |row| {
                if uses_libraries {
                    self.format_percent(row.attributed_time.map(|time| time.error))
                } else {
                    String::new()
                }
            });
        let table = match uses_libraries {
            true => table.with_number("~self%", |row| self.format_share(row.self_time)),
            false => self.add_time_columns(table, |row| row.self_time, format_compact_number),
        };
        let table = table
            .with_number("~total%", |row| self.format_inclusive_share(row.inclusive_time))
            .with_number("~kernel%", |row| self.format_kernel_share(row.inclusive_time.or(row.self_time)))
            .with_drop_priority(3)
            .with_number("count", |row| format_count(row.count))
            .with_number("instructions", |row| format_count(row.instructions))
            .with_drop_priority(self.get_instructions_drop_priority())
            .with_number("with inlined", |row| {
                if has_inlined_code { format_count(row.inlined_instructions) } else { String::new() }
            })
            .with_drop_priority(5)
            .with_text("LINES", |row| locations::format_location(row.location))
            .with_text("source", |row| {
                format_source_line(row, &mut sources.borrow_mut()) + get_inexact_suffix(row.has_inexact_counts)
            });
        self.write_table(table, shown.len(), all_rows.len(), "line")?;
        if uses_libraries {
            self.write_note("+libs is a line with the library and system-header code that it inlines and calls")?;
        }
        self.warn_about_sources(&sources.borrow(), &[SourceState::Changed])
    }

    pub fn write_instructions(&mut self, limit: usize) -> io::Result<()> {
        let mut all_rows = self.analysis.get_instruction_rows();
        self.sort_rows(&mut all_rows, |row| row.inclusive_time);
        let shown = take_first_rows(&all_rows, limit);
        let names = FunctionNames::new(shown.iter().map(|row| row.analyzed.get_symbol()));
        let table = self
            .add_time_columns(Table::new(shown), |row| row.self_time, format_compact_number)
            .with_number("~total%", |row| {
                if row.inclusive_time == row.self_time {
                    String::new()
                } else {
                    self.format_inclusive_share(row.inclusive_time)
                }
            })
            .with_number("count", |row| format_count(row.count))
            .with_text("INSTRUCTIONS", |row| row.text.into())
            .with_text("label", |row| row.label.into())
            .with_drop_priority(5)
            .with_text("line", |row| format_optional_value(row.location, locations::format_location))
            .with_text("function", |row| {
                names.get_name(row.analyzed.get_symbol()) + get_inexact_suffix(row.analyzed.has_inexact_counts())
            });
        self.write_table(table, shown.len(), all_rows.len(), "instruction")
    }

    pub fn write_threads(&mut self, limit: usize) -> io::Result<()> {
        let all_rows = self.analysis.get_loop_rows();
        let shown = select_hottest_loops(&all_rows, limit);
        let names = collect_names(&shown);
        let rows = self.analysis.get_thread_rows(shown.iter().copied());
        let by_loop = rows.chunk_by(|a, b| std::ptr::eq(a.loop_row, b.loop_row));
        // Only the first row of each loop names it.
        let rows: Vec<_> = by_loop
            .flat_map(|rows| rows.iter().enumerate().map(|(i, row)| (row, (i == 0).then_some(row.loop_row))))
            .collect();
        let has_several_processes = self.analysis.profile.processes.len() > 1;
        let table = Table::new(&rows)
            .with_text("THREADS", |(_, first_in_group)| first_in_group.map_or_else(String::new, |row| row.id.clone()))
            .with_text("thread", |(row, _)| match row.group {
                ThreadGroup::Others => "all others".into(),
                ThreadGroup::Rank(1) => "busiest of each run".into(),
                ThreadGroup::Rank(rank) => format!("no. {rank} of each run"),
                ThreadGroup::ThreadSlot { slot, .. } if slot.thread_count > 1 => {
                    format!("{} and {} before it", slot.tid, format_thousands(slot.thread_count - 1))
                }
                ThreadGroup::ThreadSlot { slot, .. } => slot.tid.to_string(),
            })
            .with_number("process", |(row, _)| match row.group {
                ThreadGroup::ThreadSlot { pid, .. } if has_several_processes => pid.to_string(),
                _ => String::new(),
            })
            .with_number("entries", |(row, _)| format_count(row.entries))
            .with_number("iterations", |(row, _)| format_count(row.iterations))
            .with_number("share%", |(row, _)| {
                format_optional_value(row.get_iteration_share(), |share| format!("{:.1}", 100.0 * share))
            })
            .with_number("~cycles", |(row, _)| format_optional_value(row.cycles.map(u64::from), format_compact_number))
            .with_bar(|(row, _)| row.cycles.map(u64::from))
            .with_number("~cyc/it", |(row, _)| {
                mark_if_imprecise(
                    is_imprecise(row.loop_row.get_inclusive_or_self_time()),
                    format_optional_value(row.get_cycles_per_iteration(), format_decimal),
                )
            })
            .with_drop_priority(2)
            .with_text("where", |(_, first_in_group)| {
                first_in_group.map_or_else(String::new, |row| describe_loop_row(row, &names))
            });
        self.write_table(table, shown.len(), all_rows.len(), "loop")
    }

    pub fn write_uninstrumented_table(&mut self, limit: usize) -> io::Result<()> {
        let profile = self.analysis.profile;
        if profile.uninstrumented.is_empty() {
            return Ok(());
        }
        let shown = take_first_rows(&profile.uninstrumented, limit);
        let names = FunctionNames::new(shown.iter().map(|(_, code)| code.symbol.as_str()));
        let table = Table::new(shown)
            .with_text("NOT INSTRUMENTED", |(_, code)| names.get_name(&code.symbol))
            .with_text("file", |(unit, _)| {
                format_optional_value(self.analysis.get_unit_file(*unit), |file| file.display_name.clone())
            })
            .with_text("reason", |(_, code)| code.reason.clone());
        self.write_table(table, shown.len(), profile.uninstrumented.len(), "uninstrumented function")
    }

    /// Without times, a narrow terminal drops the instruction count last.
    fn get_instructions_drop_priority(&self) -> u8 {
        if self.analysis.summary.is_sampled() { 3 } else { 0 }
    }

    pub(super) fn sort_rows<R>(&self, rows: &mut [R], inclusive_time: impl Fn(&R) -> Option<Time>) {
        if self.sort == SortKey::Total {
            rows.sort_by_key(|row| {
                Reverse(inclusive_time(row).map_or(Cycles::ZERO, |inclusive_time| inclusive_time.cycles))
            });
        }
    }

    pub(super) fn add_time_columns<'r, R>(
        &self,
        table: Table<'r, R>,
        get_time: fn(&R) -> Option<Time>,
        format_value: fn(u64) -> String,
    ) -> Table<'r, R> {
        table
            .with_number("~self%", |row| self.format_marked_share(get_time(row)))
            .with_bar(|row| get_time(row).map(|time| time.cycles.0))
            .with_number("±", |row| match get_time(row) {
                Some(time) if time.is_too_short() => "short".into(),
                time => self.format_percent(time.map(|time| time.error)),
            })
            .with_drop_priority(1)
            .with_number("~cycles", |row| format_optional_value(get_time(row), |time| format_value(time.cycles.0)))
            .with_drop_priority(4)
    }

    pub(super) fn format_inclusive_share(&self, inclusive_time: Option<Time>) -> String {
        match inclusive_time {
            Some(inclusive_time) if inclusive_time.is_too_short() => "short".into(),
            _ => mark_if_imprecise(is_imprecise(inclusive_time), self.format_marked_share(inclusive_time)),
        }
    }

    /// The mark for a time that probes may have changed is a prefix, so that the digits stay aligned.
    fn format_marked_share(&self, time: Option<Time>) -> String {
        let mark = if time.is_some_and(|time| time.is_perturbed()) { "!" } else { "" };
        format!("{mark}{}", self.format_share(time))
    }

    pub(super) fn format_kernel_share(&self, time: Option<Time>) -> String {
        let operands = time.map(|time| time.parts.kernel).zip(self.analysis.summary.program_cycles);
        let percent = operands.map(|(kernel, total)| compute_percent(kernel, total));
        percent
            .filter(|&percent| percent >= MIN_KERNEL_PERCENT)
            .map_or_else(String::new, |percent| format!("{percent:.1}"))
    }

    pub(super) fn format_share(&self, time: Option<Time>) -> String {
        self.format_percent(time.map(|time| time.cycles))
    }

    pub(super) fn format_percent(&self, cycles: Option<Cycles>) -> String {
        let operands = cycles.zip(self.analysis.summary.program_cycles);
        format_optional_value(operands, |(part, total)| format!("{:.1}", compute_percent(part, total)))
    }

    /// Suggests the command that annotates the hottest of `write_loops`.
    pub(super) fn write_next_step<'r>(
        &mut self,
        loops: impl IntoIterator<Item = &'r LoopRow<'r>>,
        path: Option<&str>,
    ) -> io::Result<()> {
        let Some(hottest) = loops.into_iter().min_by_key(|row| row.get_hotness()) else { return Ok(()) };
        let path = path.map_or_else(String::new, |path| format!("{} ", escape_unprintable(path)));
        writeln!(self.output, "\nnext: instrcc annotate {path}{}", hottest.id)
    }

    pub(super) fn write_note(&mut self, text: &str) -> io::Result<()> {
        self.style.write_line("", text, self.output)
    }

    /// Names the requested files that are in one of `states`.
    pub(super) fn warn_about_sources(&mut self, sources: &SourceCache, states: &[SourceState]) -> io::Result<()> {
        sources.iter_states().filter(|(_, state)| states.contains(state)).try_for_each(|(path, state)| {
            let problem = if state == SourceState::Changed { "has changed since the build" } else { "cannot be read" };
            self.write_note(&format!("({} {problem}, so its text is not shown)", path.display()))
        })
    }

    pub(super) fn write_table<R>(
        &mut self,
        table: Table<R>,
        shown: usize,
        all_rows: usize,
        noun: &str,
    ) -> io::Result<()> {
        writeln!(self.output)?;
        table.write_table(self.style, self.output)?;
        match all_rows - shown {
            _ if all_rows == 0 && noun == "line" => {
                writeln!(self.output, "no code with line information ran")
            }
            _ if all_rows == 0 => writeln!(self.output, "no {noun} ran"),
            0 => Ok(()),
            omitted_count => {
                let omitted_count = format_plural(omitted_count as u64, &format!("more {noun}"));
                self.write_note(&format!("({omitted_count}; `instrcc report --all` shows all)"))
            }
        }
    }
}

fn is_imprecise(time: Option<Time>) -> bool {
    time.is_some_and(|time| time.is_imprecise())
}

/// The clock of the self time, and that of the inclusive time if it differs.
fn format_clocks(row: &LoopRow) -> String {
    match [row.self_time, row.inclusive_time].map(|time| time.map(|time| time.clock)) {
        [Some(Clock::Samples), Some(Clock::Timestamps)] => "samp/stamp".into(),
        [Some(Clock::Timestamps), Some(Clock::Samples)] => "stamp/samp".into(),
        [self_clock, inclusive_time] => {
            format_optional_value(self_clock.or(inclusive_time), |clock| clock.as_str().into())
        }
    }
}

/// The text of the row's line. For a system header, the function name is more informative.
pub fn format_source_line(row: &LineRow, sources: &mut SourceCache) -> String {
    let file = (!row.location.is_system()).then(|| sources.get_verified_file(row.location.resolved_file));
    match file.and_then(|file| file.get_line(row.location.line)).filter(|text| !text.trim().is_empty()) {
        Some(text) => {
            locations::truncate_text(text.split_whitespace().collect::<Vec<_>>().join(" "), MAX_SOURCE_LENGTH)
        }
        None => format!("in {}", names::format_short_name(row.location.function)),
    }
}
