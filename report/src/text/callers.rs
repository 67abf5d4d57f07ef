//! The call graph, the hottest stacks, and library functions.

use super::locations;
use super::names::FunctionNames;
use super::numbers::{
    UNMEASURED, format_compact_number, format_count, format_optional_value, format_plural, get_inexact_suffix,
};
use super::table::{Table, take_first_rows};
use super::writer::ReportWriter;
use instrcc_profile::model::Count;
use instrcc_profile::query::{CallGraphNode, CallRow, LibraryRow, Time};
use std::cmp::Reverse;
use std::collections::HashMap;
use std::io;

/// The overview omits library functions that take less than the run's time divided by this.
const MIN_SHARE_DIVISOR: u64 = 200;
/// The number of callers, and of callees, that a function shows without `--all`.
const DEFAULT_CALL_COUNT: usize = 6;
/// A longer stack is shown without its middle frames.
const MAX_STACK_LENGTH: usize = 12;

/// A function, or one of the calls listed under it.
#[derive(Default)]
struct GraphLine {
    inclusive_time: Option<Time>,
    time: Option<Time>,
    calls: String,
    name: String,
    location: String,
}

impl ReportWriter<'_> {
    pub fn write_library_functions(&mut self, limit: usize, only_significant: bool) -> io::Result<()> {
        let mut all_rows = self.analysis.get_library_rows();
        self.sort_rows(&mut all_rows, |row| row.inclusive_time);
        let min_cycles = self.analysis.summary.program_cycles.unwrap_or_default() / MIN_SHARE_DIVISOR;
        let is_significant = |row: &&LibraryRow| {
            [row.attributed_time, row.self_time].iter().flatten().any(|time| time.cycles > min_cycles)
        };
        let shown: Vec<_> =
            all_rows.iter().filter(|row| !only_significant || is_significant(row)).take(limit).collect();
        if only_significant && shown.is_empty() {
            return Ok(());
        }
        let names = FunctionNames::new(shown.iter().map(|row| row.symbol));
        let table = self
            .add_time_columns(Table::new(&shown), |row| row.self_time, format_compact_number)
            .with_number("~total%", |row| self.format_inclusive_share(row.inclusive_time))
            .with_number("~kernel%", |row| self.format_kernel_share(row.inclusive_time.or(row.self_time)))
            .with_drop_priority(3)
            .with_number("your calls", |row| format_direct_calls(row.calls))
            .with_text("LIBRARY FUNCTIONS", |row| names.get_name(row.symbol))
            .with_text("in", |row| format_optional_value(row.library, Into::into));
        self.write_table(table, shown.len(), all_rows.len(), "library function")
    }

    pub fn write_call_graph(&mut self, limit: usize) -> io::Result<()> {
        let analysis = self.analysis;
        let instrumented = analysis.get_function_rows().into_iter().map(|row| {
            let location = format_optional_value(row.analyzed.get_location(), locations::format_location)
                + get_inexact_suffix(row.analyzed.has_inexact_counts());
            let line = GraphLine {
                inclusive_time: row.inclusive_time,
                time: row.self_time,
                calls: format_count(row.calls),
                location,
                name: String::new(),
            };
            (CallGraphNode::Function(row.analyzed.index), line)
        });
        let libraries = analysis.get_library_rows().into_iter().map(|row| {
            let (calls, location) =
                (format_direct_calls(row.calls), row.library.unwrap_or("not instrumented").to_owned());
            (
                CallGraphNode::Library(row.symbol),
                GraphLine {
                    inclusive_time: row.inclusive_time,
                    time: row.self_time,
                    calls,
                    location,
                    name: String::new(),
                },
            )
        });
        let mut functions: Vec<_> = instrumented.chain(libraries).collect();
        functions.sort_by_key(|(_, line)| Reverse(line.inclusive_time.map(|inclusive_time| inclusive_time.cycles)));
        let function_count = functions.len();
        functions.truncate(limit);

        let graph = analysis.get_call_rows();
        let mut calls = HashMap::<CallGraphNode, [Vec<&CallRow>; 2]>::new();
        for call in &graph {
            calls.entry(call.callee).or_default()[0].push(call);
            call.caller.inspect(|&caller| calls.entry(caller).or_default()[1].push(call));
        }
        let names = FunctionNames::new(functions.iter().map(|&(node, _)| analysis.get_symbol(node)));
        let format_name = |node| names.qualify_node(analysis, node);
        let (shown, max_calls) = (functions.len(), if limit == usize::MAX { limit } else { DEFAULT_CALL_COUNT });
        let mut lines = Vec::new();
        for (node, line) in functions {
            lines.extend((!lines.is_empty()).then(GraphLine::default));
            lines.push(GraphLine { name: format_name(node), ..line });
            for (calls, is_caller) in calls.remove(&node).unwrap_or_default().into_iter().zip([true, false]) {
                lines.extend(take_first_rows(&calls, max_calls).iter().map(|call| GraphLine {
                    inclusive_time: call.inclusive_time,
                    time: None,
                    calls: format_direct_calls(call.calls),
                    name: match call.caller {
                        None => "  from pointers and libraries".into(),
                        Some(caller) if is_caller => format!("  from {}", format_name(caller)),
                        Some(_) => format!("  to {}", format_name(call.callee)),
                    },
                    location: call.location.map(locations::format_location).unwrap_or_default(),
                }));
                if let omitted_count @ 1.. = calls.len().saturating_sub(max_calls) {
                    let omitted_count =
                        format_plural(omitted_count as u64, if is_caller { "more caller" } else { "more callee" });
                    lines.push(GraphLine { name: format!("  and {omitted_count}"), ..GraphLine::default() });
                }
            }
        }
        let show_if_known = |time: Option<Time>, cell| if time.is_some() { cell } else { String::new() };
        let table = Table::new(&lines)
            .with_number("~total%", |line| {
                show_if_known(line.inclusive_time, self.format_inclusive_share(line.inclusive_time))
            })
            .with_number("±", |line| {
                show_if_known(
                    line.inclusive_time,
                    self.format_percent(line.inclusive_time.map(|inclusive_time| inclusive_time.error)),
                )
            })
            .with_number("~self%", |line| show_if_known(line.time, self.format_share(line.time)))
            .with_number("calls", |line| line.calls.clone())
            .with_text("CALL GRAPH", |line| line.name.clone())
            .with_text("where", |line| line.location.clone());
        self.write_table(table, shown, function_count, "function")
    }

    pub fn write_stacks(&mut self, limit: usize) -> io::Result<()> {
        let analysis = self.analysis;
        let (shown, stack_count) = analysis.get_hottest_stacks(limit);
        if stack_count == 0 {
            return Ok(());
        }
        let nodes = shown.iter().flat_map(|row| &row.frames).flatten();
        let names = FunctionNames::new(nodes.map(|&node| analysis.get_symbol(node)));
        let table = self.add_time_columns(Table::new(&shown), |row| row.self_time, format_compact_number).with_text(
            "STACKS",
            |row| {
                let format_name =
                    |frame: &Option<_>| frame.map_or("(lost)".into(), |node| names.qualify_node(analysis, node));
                let mut frames: Vec<_> = row.frames.iter().map(format_name).collect();
                if frames.len() > MAX_STACK_LENGTH + 1 && limit != usize::MAX {
                    let middle = MAX_STACK_LENGTH / 3..frames.len() - MAX_STACK_LENGTH * 2 / 3;
                    frames.splice(middle.clone(), [format!("({} more)", middle.len())]);
                }
                frames.join(" > ")
            },
        );
        self.write_table(table, shown.len(), stack_count, "stack")
    }
}

/// Without a direct call, the number is not known: only the stacks show that there were calls.
fn format_direct_calls(calls: Count) -> String {
    if calls == Some(0) { UNMEASURED.into() } else { format_count(calls) }
}
