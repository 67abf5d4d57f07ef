//! A profile as one HTML page. This makes its data, and the scripts in `web/src` draw the views from that.
//!
//! - `listings` has the instructions and the source, `graphs` the flow graphs, and `diff` a diff.
//! - `loop_selection` selects the loops that get a graph and a pipeline.
//! - `html` puts the data and the scripts into one file.
//!
//! `web/src/types.js` describes the same data for the scripts.

mod diff;
mod graphs;
mod html;
mod listings;
mod loop_selection;

use crate::data::fields::{self, Fields};
use crate::pipeline::{Mca, Pipeline};
use crate::text::loops::{collect_names, describe_loop_row};
use crate::text::names::{FunctionNames, format_short_name};
use crate::text::writer::format_source_line;
use crate::text::{header, locations, loop_versions};
use instrcc_profile::Profile;
use instrcc_profile::model::Cycles;
use instrcc_profile::model::Pass;
use instrcc_profile::query::{Analysis, Frame, FunctionRow, LibraryRow, LineRow, LoopIndex, LoopRow, Metric};
use instrcc_profile::source::SourceCache;
use serde::Serialize;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::thread::{self, ScopedJoinHandle};

/// Each costs two runs of llvm-mca.
const MAX_SIMULATED_LOOPS: usize = 8;
const MAX_HOT_LINES: usize = 8;

/// The options of `instrcc view`.
#[derive(Clone, Debug, Default)]
pub struct PageOptions<'a> {
    /// The earlier profile of a diff.
    pub baseline: Option<&'a Profile>,
    pub mca: Mca,
    /// The profile's path for suggested commands. `None` if they need no path.
    pub profile_path: Option<&'a str>,
}

#[derive(Serialize)]
struct Data<'a> {
    program: &'a str,
    path: Option<&'a str>,
    #[serde(rename = "facts")]
    properties: Vec<(&'static str, Vec<String>)>,
    exact: bool,
    /// False if all code was built with `--counters=none`.
    has_counts: bool,
    cpu_ns: u64,
    profiled_cycles: Option<Cycles>,
    instructions_executed: Option<u64>,
    loops: Fields<'a, LoopRow<'a>>,
    functions: Fields<'a, FunctionRow<'a>>,
    library_functions: Fields<'a, LibraryRow<'a>>,
    lines: Vec<Value>,
    #[serde(rename = "families")]
    versioned_loops: Vec<Value>,
    #[serde(rename = "untouched")]
    uninstrumented: Vec<[String; 2]>,
    #[serde(rename = "flames")]
    flame_graphs: Vec<Value>,
    #[serde(flatten)]
    code: listings::Code<'a>,
    graphs: BTreeMap<String, graphs::Graph>,
    pipelines: BTreeMap<&'a str, Result<Pipeline, String>>,
    #[serde(rename = "changes")]
    diff: Option<Value>,
}

/// Writes `profile` as one self-contained HTML file.
pub fn write_page(profile: &Profile, options: &PageOptions, output: &mut dyn Write) -> io::Result<()> {
    let analysis = &Analysis::new(profile);
    let (loops, functions) = (&analysis.get_loop_rows(), &analysis.get_function_rows());
    let selection = &loop_selection::LoopSelection::new(analysis, loops);
    let index = &LoopIndex::new(analysis, loops);
    thread::scope(|scope| {
        let spawn_simulation = |row| scope.spawn(move || Pipeline::analyze_loop(analysis, row, &options.mca));
        let pipelines: Vec<_> =
            selection.iter_loops(MAX_SIMULATED_LOOPS).map(|row| (row.id.as_str(), spawn_simulation(row))).collect();
        let graphs = scope.spawn(|| graphs::build_hottest_graphs(analysis, functions, loops, selection, index));
        let diff = options.baseline.map(|before| scope.spawn(move || diff::build_diff_data([before, profile])));

        let (lines, libraries) = (analysis.get_line_rows(), analysis.get_library_rows());
        let mut sources = SourceCache::from_profile(profile);
        let names = collect_names(&Vec::from_iter(loops));
        let descriptions: BTreeMap<_, _> = loops.iter().map(|row| (&row.id, describe_loop_row(row, &names))).collect();
        let names = FunctionNames::new(functions.iter().map(|row| row.analyzed.get_symbol()));
        let names: Vec<_> =
            analysis.get_analyzed_functions().iter().map(|analyzed| names.get_name(analyzed.get_symbol())).collect();
        let library_names: BTreeMap<_, _> =
            libraries.iter().map(|row| (row.symbol, format_short_name(row.symbol))).collect();
        let program = profile.processes.first().and_then(|process| process.command.first());
        let data = Data {
            program: program.map_or("profile", |program| locations::get_file_name(program)),
            path: options.profile_path,
            properties: header::collect_properties(analysis),
            exact: analysis.summary.exact,
            has_counts: analysis.summary.pass != Pass::ProbeFree,
            cpu_ns: analysis.summary.cpu_ns.0,
            profiled_cycles: analysis.summary.program_cycles,
            instructions_executed: analysis.count_executed_instructions(),
            loops: fields::get_loop_fields(analysis, loops)
                .with_field("function_index", |row| row.analyzed.index)
                .with_field("where", |row| descriptions[&row.id].as_str()),
            functions: fields::get_function_fields(analysis, functions)
                .with_field("index", |row| row.analyzed.index)
                .with_field("short_name", |row| names[row.analyzed.index].as_str()),
            library_functions: fields::get_library_fields(analysis, &libraries)
                .with_field("short_name", |row| library_names[row.symbol].as_str()),
            lines: encode_hot_lines(&lines, &mut sources),
            versioned_loops: encode_split_loops(analysis, loops),
            uninstrumented: profile
                .uninstrumented
                .iter()
                .map(|(_, code)| [format_short_name(&code.symbol), code.reason.clone()])
                .collect(),
            flame_graphs: analysis
                .get_metrics()
                .into_iter()
                .map(|metric| encode_flame_graph(analysis, loops, metric))
                .collect(),
            code: listings::Code::new(analysis, index, &lines, &mut sources),
            graphs: join_thread(graphs),
            pipelines: pipelines.into_iter().map(|(id, pipeline)| (id, join_thread(pipeline))).collect(),
            diff: diff.map(join_thread).transpose()?,
        };
        html::write_html(&data, output)
    })
}

fn join_thread<T>(thread: ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn encode_hot_lines(lines: &[LineRow], sources: &mut SourceCache) -> Vec<Value> {
    let encode_line = |row: &LineRow| {
        json!({
            "path": listings::format_path(row.location.resolved_file),
            "line": row.location.line,
            "text": format_source_line(row, sources),
            "count": row.count,
            "cycles": row.attributed_time.or(row.self_time).map(|time| time.cycles),
            "instructions": if row.location.is_system() { row.instructions } else { row.inlined_instructions },
        })
    };
    lines.iter().take(MAX_HOT_LINES).map(encode_line).collect()
}

fn encode_split_loops(analysis: &Analysis, loops: &[LoopRow]) -> Vec<Value> {
    let split = analysis.get_versioned_loops(loops).into_iter().filter(|versioned_loop| versioned_loop.is_split());
    let versions = split.map(|versioned_loop| {
        Value::from_iter(versioned_loop.versions.iter().map(|version| {
            json!({
                "name": loop_versions::describe_version(version),
                "loop": version.row.map(|row| &row.id),
                "cycles": version.self_time.map(|time| time.cycles),
                "instructions": version.instructions,
            })
        }))
    });
    versions.collect()
}

fn encode_flame_graph(analysis: &Analysis, loops: &[LoopRow], metric: Metric) -> Value {
    let flame_nodes = analysis.build_flame_graph(loops, metric);
    let (frames, names): (Vec<_>, Vec<_>) =
        BTreeMap::from_iter(crate::frames::collect_frame_names(analysis, loops, &flame_nodes)).into_iter().unzip();
    let described = frames.iter().zip(names).map(|(&frame, name)| match frame {
        Frame::Function(index) => json!({ "name": name, "kind": "function", "index": index }),
        Frame::Loop(index) => json!({ "name": name, "kind": "loop", "index": index }),
        Frame::Library(_) => json!({ "name": name, "kind": "library" }),
        Frame::Lost | Frame::Unattributed => json!({ "name": name, "kind": "other" }),
    });
    let weighted = flame_nodes.iter().enumerate().filter(|(_, flame_node)| flame_node.inclusive_weight > 0);
    let nodes = weighted.map(|(id, flame_node)| {
        json!([id, flame_node.parent, frames.binary_search(&flame_node.frame).ok(), flame_node.inclusive_weight])
    });
    json!({
        "measure": analysis.get_metric_name(metric),
        "has_stacks": analysis.has_stacks(metric),
        "frames": Value::from_iter(described),
        "nodes": Value::from_iter(nodes),
    })
}
