//! An annotation as JSON.

use super::fields::{self, Fields, LoopVersionRow};
use super::json;
use crate::annotation::Annotation;
use crate::pipeline::Pipeline;
use instrcc_profile::model::Cycles;
use instrcc_profile::query::{LineRow, ListedInstruction, LoopRow, Target};
use instrcc_profile::source::SourceCache;
use serde::Serialize;
use std::collections::BTreeMap;
use std::io::{self, Write};

#[derive(Serialize)]
struct Document<'a> {
    kind: &'static str,
    cycles: Option<Cycles>,
    loops: Fields<'a, &'a LoopRow<'a>>,
    #[serde(rename = "family")]
    versioned_loop: Fields<'a, LoopVersionRow<'a>>,
    pipeline: Option<&'a Pipeline>,
    no_pipeline: Option<&'a String>,
    instructions: Fields<'a, (ListedInstruction<'a>, bool)>,
    lines: Fields<'a, LineRow<'a>>,
    sources: Vec<Source>,
}

#[derive(Serialize)]
struct Source {
    path: String,
    state: &'static str,
    /// The text of each line that an instruction comes from.
    text: BTreeMap<u32, String>,
}

pub fn write_annotation(annotation: &Annotation, output: &mut dyn Write) -> io::Result<()> {
    let Annotation { analysis, target, .. } = annotation;
    let instructions: Vec<_> = annotation.excerpts.iter().flat_map(|excerpt| &excerpt.instructions).copied().collect();
    let mut sources = SourceCache::from_profile(analysis.profile);
    let mut files = BTreeMap::new();
    for (instruction, _) in &instructions {
        for location in instruction.iter_locations().take(1).chain(instruction.get_user_location()) {
            let file = sources.get_verified_file(location.resolved_file);
            let source = files.entry(&location.resolved_file.path).or_insert_with_key(|path| Source {
                path: path.to_string_lossy().into_owned(),
                state: file.state.as_str(),
                text: BTreeMap::new(),
            });
            source.text.extend(file.get_line(location.line).map(|text| (location.line, text.into())));
        }
    }
    let (loops, lines) = match target {
        Target::Loop(row) => (vec![*row], Vec::new()),
        Target::Function(analyzed) => {
            (annotation.loops.iter().filter(|row| std::ptr::eq(row.analyzed, *analyzed)).collect(), Vec::new())
        }
        Target::Inlined(_) => Default::default(),
        Target::Source { file, line } => {
            let mut lines = analysis.get_file_line_rows(&file.path);
            lines.retain(|row| line.is_none_or(|line| line == row.location.line));
            (Vec::new(), lines)
        }
    };
    let version_rows = fields::flatten_loop_versions(annotation.versioned_loop.as_slice());
    let document = Document {
        kind: match target {
            Target::Loop(_) => "loop",
            Target::Function(_) => "function",
            Target::Inlined(_) => "inlined",
            Target::Source { line: Some(_), .. } => "line",
            Target::Source { line: None, .. } => "file",
        },
        cycles: analysis.summary.program_cycles,
        loops: fields::get_loop_subset_fields(analysis, &loops, annotation.loops),
        versioned_loop: fields::get_loop_version_fields(&version_rows),
        pipeline: annotation.pipeline.as_ref().and_then(|result| result.as_ref().ok()),
        no_pipeline: annotation.pipeline.as_ref().and_then(|result| result.as_ref().err()),
        instructions: fields::get_listing_fields(&instructions),
        lines: fields::get_line_fields(analysis, &lines),
        sources: files.into_values().collect(),
    };
    json::write_json(&document, output)
}
