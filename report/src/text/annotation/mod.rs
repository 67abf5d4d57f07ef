//! An annotation as text: a heading, the pipeline view, and the code.

mod file;
mod listing;
mod pipeline;
mod rows;

use super::loops::get_loop_site;
use super::names::{self, FunctionNames};
use super::numbers::{
    compute_percent, format_count, format_decimal, format_optional_value, format_plural, mark_if_imprecise,
};
use super::writer::ReportWriter;
use super::{histograms, locations};
use crate::annotation::Annotation;
use crate::options::{AnnotationOptions, SortKey};
use instrcc_profile::names::get_original_symbol;
use instrcc_profile::query::{Excerpt, LoopRow, Target, Time};
use instrcc_profile::source::{SourceCache, SourceState};
use std::io::{self, Write};

/// The maximum number of listed functions that a line or function was inlined into.
const MAX_COPIES: usize = 3;

pub fn write_annotation(
    annotation: &Annotation,
    options: &AnnotationOptions,
    output: &mut dyn Write,
) -> io::Result<()> {
    let mut annotation_writer = AnnotationWriter {
        annotation,
        show_all: options.show_all,
        writer: ReportWriter {
            analysis: annotation.analysis,
            output,
            sort: SortKey::default(),
            style: super::Style::from_terminal(options.terminal),
        },
        sources: SourceCache::from_profile(annotation.analysis.profile),
        has_folds: false,
    };
    match &annotation.target {
        Target::Loop(row) => annotation_writer.write_loop(row)?,
        Target::Function(_) => annotation_writer.write_function(&annotation.excerpts[0])?,
        Target::Source { file, line: None } => annotation_writer.write_file(file)?,
        Target::Source { .. } | Target::Inlined(_) => annotation_writer.write_inlined_copies()?,
    }
    if annotation_writer.has_folds {
        annotation_writer.writer.write_note("(cold code is folded; --all shows it)")?;
    }
    if annotation.excerpts.iter().any(|excerpt| excerpt.analyzed.has_inexact_counts()) {
        annotation_writer.writer.write_note("(these counts are inexact; `instrcc report` says why)")?;
    }
    annotation_writer
        .writer
        .warn_about_sources(&annotation_writer.sources, &[SourceState::Changed, SourceState::Missing])?;
    annotation_writer.writer.write_next_step(find_hotter_inner_loops(annotation), options.profile_path)
}

/// The loops within the target that have more self time than the target.
fn find_hotter_inner_loops<'a>(annotation: &'a Annotation) -> Vec<&'a LoopRow<'a>> {
    let loops = annotation.loops.iter();
    match annotation.target {
        Target::Loop(outer) => {
            let inner = loops.skip_while(|row| row.id != outer.id).skip(1).take_while(|row| row.depth > outer.depth);
            inner.filter(|row| row.get_hotness() < outer.get_hotness()).collect()
        }
        Target::Function(analyzed) => loops.filter(|row| std::ptr::eq(row.analyzed, analyzed)).collect(),
        Target::Inlined(_) | Target::Source { .. } => Vec::new(),
    }
}

struct AnnotationWriter<'a> {
    annotation: &'a Annotation<'a>,
    show_all: bool,
    writer: ReportWriter<'a>,
    sources: SourceCache,
    has_folds: bool,
}

impl<'a> AnnotationWriter<'a> {
    fn write_property(&mut self, name: &str, text: &str) -> io::Result<()> {
        self.writer.style.write_line(&format!("{name:9} "), text, self.writer.output)
    }

    fn format_share(&self, time: Option<Time>) -> Option<String> {
        let (time, total) = time.zip(self.annotation.analysis.summary.program_cycles)?;
        if time.is_too_short() {
            return Some("short".into());
        }
        let mark = if time.is_perturbed() { "!" } else { "" };
        Some(format!("{mark}~{:.1}% ± {:.1}", compute_percent(time.cycles, total), compute_percent(time.error, total)))
    }

    fn format_times(&self, self_time: Option<Time>, inclusive_time: Option<Time>) -> String {
        let has_callee_time = inclusive_time.map(|time| time.cycles) != self_time.map(|time| time.cycles);
        let times = [(self_time, "self"), (inclusive_time.filter(|_| has_callee_time), "total")];
        let shares: Vec<_> =
            times.iter().filter_map(|&(time, kind)| Some(format!("{} {kind}", self.format_share(time)?))).collect();
        if shares.is_empty() { "not measured".into() } else { shares.join(", ") }
    }

    fn write_loop(&mut self, row: &LoopRow) -> io::Result<()> {
        let (site, symbol) = (get_loop_site(row), row.analyzed.get_symbol());
        let mut title = site.format_site(&FunctionNames::new(site.iter_symbols()));
        if site.iter_symbols().all(|shown| get_original_symbol(shown) != get_original_symbol(symbol)) {
            title += &format!(", inlined into {}", names::format_short_name(symbol));
        }
        self.write_property(&row.id, &title)?;
        let (entries, iterations, trips) = (
            format_count(row.entries),
            format_count(row.iterations),
            format_optional_value(row.get_mean_trips(), format_decimal),
        );
        self.write_property("counts", &format!("entries {entries}, iterations {iterations}, trips {trips}"))?;

        let format_rate = |value: Option<f64>, time: Option<Time>, unit: &str| {
            let value = mark_if_imprecise(time.is_some_and(|time| time.is_imprecise()), format_decimal(value?));
            Some(format!("; ~{value} {unit}"))
        };
        let get_cycles = |time: Option<Time>| time.map(|time| time.cycles);
        let unit = if get_cycles(row.get_inclusive_or_self_time()) == get_cycles(row.self_time) {
            "cycles/iteration"
        } else {
            "total cycles/iteration"
        };
        let rates = [
            format_rate(row.get_cycles_per_iteration(), row.get_inclusive_or_self_time(), unit),
            format_rate(row.get_instructions_per_cycle(), row.self_time, "instructions/cycle"),
        ];
        self.write_property(
            "time",
            &(self.format_times(row.self_time, row.inclusive_time) + &rates.into_iter().flatten().collect::<String>()),
        )?;
        let mix = [
            (row.get_instructions_per_iteration(), "instruction"),
            (row.get_loads_per_iteration(), "load"),
            (row.get_stores_per_iteration(), "store"),
            (row.get_calls_per_iteration(), "call"),
        ];
        let mix = mix.map(|(value, kind)| match format_optional_value(value, format_decimal).trim_end_matches(".00") {
            "1" => format!("1 {kind}"),
            value => format!("{value} {kind}s"),
        });
        let width = row.vector_bits.map_or_else(|| "scalar".into(), |bits| format!("{bits}-bit vectors"));
        self.write_property("iteration", &format!("{}; {width}", mix.join(", ")))?;

        self.write_pipeline(row)?;
        if row.histograms.is_some_and(|histograms| histograms.timed_entries > 1) {
            writeln!(self.writer.output)?;
            histograms::write_histograms(row, self.writer.style, self.writer.output)?;
        }
        if self.annotation.versioned_loop.as_ref().is_some_and(|versioned_loop| versioned_loop.is_split()) {
            self.writer.write_versioned_loops(self.annotation.versioned_loop.as_slice())?;
        }
        self.write_listing(&self.annotation.excerpts[0])
    }

    fn write_function(&mut self, excerpt: &Excerpt<'a>) -> io::Result<()> {
        let analyzed = excerpt.analyzed;
        let location =
            analyzed.get_location().map_or_else(|| analyzed.get_file_display_name().into(), locations::format_location);
        self.write_property("function", &format!("{} {location}", names::format_short_name(analyzed.get_symbol())))?;
        let (calls, executed) =
            (format_count(analyzed.function.get_call_count()), format_count(excerpt.instruction_count));
        self.write_property("counts", &format!("calls {calls}, instructions {executed}"))?;
        let rows = self.annotation.analysis.get_function_rows();
        let inclusive_time =
            rows.iter().find(|row| std::ptr::eq(row.analyzed, analyzed)).and_then(|row| row.inclusive_time);
        self.write_property("time", &self.format_times(excerpt.self_time, inclusive_time))?;
        self.write_listing(excerpt)
    }

    fn write_inlined_copies(&mut self) -> io::Result<()> {
        let excerpts = &self.annotation.excerpts;
        if excerpts.is_empty() {
            return writeln!(self.writer.output, "no instruction comes from there");
        }
        let shown = &excerpts[..if self.show_all { excerpts.len() } else { MAX_COPIES.min(excerpts.len()) }];
        let names = FunctionNames::new(shown.iter().map(|excerpt| excerpt.analyzed.get_symbol()));
        for (index, excerpt) in shown.iter().enumerate() {
            self.writer.output.write_all(if index > 0 { b"\n" } else { b"" })?;
            self.write_property("within", &names.get_name(excerpt.analyzed.get_symbol()))?;
            self.write_property("counts", &format!("instructions {}", format_count(excerpt.instruction_count)))?;
            self.write_property("time", &self.format_times(excerpt.self_time, None))?;
            self.write_listing(excerpt)?;
        }
        match excerpts.len() - shown.len() {
            0 => Ok(()),
            more => writeln!(
                self.writer.output,
                "(also in {}; --all shows all)",
                format_plural(more as u64, "more function")
            ),
        }
    }
}
