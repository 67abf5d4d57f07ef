//! A whole report as JSON.

use super::fields::{self, Fields};
use crate::options::{GroupBy, ReportOptions};
use instrcc_profile::model::code::Unit;
use instrcc_profile::model::stacks::TIME;
use instrcc_profile::model::{Cycles, Module, Process};
use instrcc_profile::names::{demangle_symbol, is_unprintable};

use instrcc_profile::query::{
    Analysis, CallRow, FunctionRow, InstructionRow, LabelRow, LibraryRow, LineRow, LoopRow, RankRow, ThreadRow,
};
use serde::{Serialize, Serializer};
use serde_json::ser::Formatter;
use std::io::{self, BufWriter, Write};

#[derive(Serialize)]
struct Report<'a> {
    exact: bool,
    cycles: Option<Cycles>,
    profiled_cycles: Option<Cycles>,
    kernel_share: f64,
    instructions_executed: Option<u64>,
    samples: u64,
    runs: u64,
    #[serde(rename = "doubts")]
    inexact_reasons: &'a [String],
    #[serde(rename = "untouched")]
    uninstrumented: Vec<UninstrumentedRow<'a>>,
    events: Vec<Event<'a>>,
    processes: &'a [Process],
    modules: &'a [Module],
    units: &'a [Unit],
    functions: Fields<'a, FunctionRow<'a>>,
    library_functions: Fields<'a, LibraryRow<'a>>,
    labels: Fields<'a, LabelRow<'a>>,
    loops: Fields<'a, LoopRow<'a>>,
    #[serde(rename = "families")]
    versioned_loops: Fields<'a, fields::LoopVersionRow<'a>>,
    lines: Fields<'a, LineRow<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    instructions: Option<Fields<'a, InstructionRow<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    threads: Option<Fields<'a, ThreadRow<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    calls: Option<Fields<'a, CallRow<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stacks: Option<Vec<Stack<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ranks: Option<Fields<'a, RankRow<'a>>>,
}

#[derive(Serialize)]
struct UninstrumentedRow<'a> {
    name: String,
    symbol: &'a str,
    source: Option<&'a str>,
    reason: &'a str,
}

#[derive(Serialize)]
struct Event<'a> {
    name: &'a str,
    unavailable: Option<&'a str>,
    samples: u64,
    total: Option<u64>,
}

#[derive(Serialize)]
struct Stack<'a> {
    symbols: Vec<Option<&'a str>>,
    cycles: Option<Cycles>,
    error: Option<Cycles>,
}

fn collect_events<'a>(analysis: &'a Analysis) -> Vec<Event<'a>> {
    let requested = analysis.profile.stacks.events.iter().filter(|sampled| sampled.name != TIME);
    let events = requested.map(|sampled| {
        let sum =
            analysis.get_call_tree().events.iter().find(|event| event.name == sampled.name).map(|event| event.sum);
        Event {
            name: &sampled.name,
            unavailable: sampled.unavailable_reason.as_deref(),
            samples: sum.map_or(0, |sum| sum.count),
            total: sum.map(|sum| sum.weight),
        }
    });
    events.collect()
}

fn collect_stacks<'a>(analysis: &'a Analysis) -> Vec<Stack<'a>> {
    let stacks = analysis.get_hottest_stacks(usize::MAX).0.into_iter().map(|row| Stack {
        symbols: row.frames.iter().map(|frame| frame.map(|node| analysis.get_symbol(node))).collect(),
        cycles: row.self_time.map(|time| time.cycles),
        error: row.self_time.map(|time| time.error),
    });
    stacks.collect()
}

pub fn write_report(analysis: &Analysis, options: ReportOptions, output: &mut dyn Write) -> io::Result<()> {
    let (profile, summary) = (analysis.profile, &analysis.summary);
    let (functions, labels) = (analysis.get_function_rows(), analysis.get_label_rows());
    let (loops, lines) = (analysis.get_loop_rows(), analysis.get_line_rows());
    let versioned_loops = analysis.get_versioned_loops(&loops);
    let version_rows = fields::flatten_loop_versions(&versioned_loops);
    let instructions = (options.group_by == Some(GroupBy::Instruction)).then(|| analysis.get_instruction_rows());
    let threads = options.show_threads.then(|| analysis.get_thread_rows(&loops));
    let ranks = analysis.get_rank_rows(&loops);
    let (libraries, calls) = (analysis.get_library_rows(), options.show_callers.then(|| analysis.get_call_rows()));
    let uninstrumented = profile.uninstrumented.iter().map(|(unit, code)| UninstrumentedRow {
        name: demangle_symbol(&code.symbol),
        symbol: &code.symbol,
        source: profile.units[*unit].get_source_file(),
        reason: &code.reason,
    });
    let report = Report {
        exact: summary.exact,
        cycles: summary.cpu_cycles,
        profiled_cycles: summary.program_cycles,
        kernel_share: summary.kernel_ns.0 as f64 / summary.cpu_ns.0.max(1) as f64,
        instructions_executed: analysis.count_executed_instructions(),
        samples: summary.samples.count,
        runs: summary.run_count,
        inexact_reasons: &summary.inexact_reasons,
        uninstrumented: uninstrumented.collect(),
        events: collect_events(analysis),
        processes: &profile.processes,
        modules: &profile.modules,
        units: &profile.units,
        functions: fields::get_function_fields(analysis, &functions),
        library_functions: fields::get_library_fields(analysis, &libraries),
        labels: fields::get_label_fields(&labels),
        loops: fields::get_loop_fields(analysis, &loops),
        versioned_loops: fields::get_loop_version_fields(&version_rows),
        lines: fields::get_line_fields(analysis, &lines),
        instructions: instructions.as_deref().map(fields::get_instruction_fields),
        threads: threads.as_deref().map(fields::get_thread_fields),
        calls: calls.as_deref().map(|rows| fields::get_call_fields(analysis, rows)),
        stacks: options.show_callers.then(|| collect_stacks(analysis)),
        ranks: (!ranks.is_empty()).then(|| fields::get_rank_fields(&ranks)),
    };
    write_json(&report, output)
}

pub fn write_json(value: &impl Serialize, output: &mut dyn Write) -> io::Result<()> {
    // The serializer makes many tiny writes, which are slow through a trait object.
    let mut output = BufWriter::new(output);
    value.serialize(&mut serde_json::Serializer::with_formatter(&mut output, TerminalSafe))?;
    writeln!(output)?;
    output.flush()
}

impl<R> Serialize for Fields<'_, R> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.rows.iter().map(|row| Object(self, row)))
    }
}

struct Object<'f, 'a, R>(&'f Fields<'a, R>, &'a R);

impl<R> Serialize for Object<'_, '_, R> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(table, row) = self;
        serializer.collect_map(table.getters.iter().map(|(name, get)| (name, get(row))))
    }
}

/// Compact JSON that also escapes the control characters which JSON itself allows.
struct TerminalSafe;

impl Formatter for TerminalSafe {
    fn write_string_fragment<W: ?Sized + Write>(&mut self, output: &mut W, text: &str) -> io::Result<()> {
        if text.is_ascii() && !text.contains('\x7f') {
            return output.write_all(text.as_bytes());
        }
        text.chars().try_for_each(|c| match is_unprintable(c) {
            true => write!(output, "\\u{:04x}", u32::from(c)),
            false => write!(output, "{c}"),
        })
    }
}
