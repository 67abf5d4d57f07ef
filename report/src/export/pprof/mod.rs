//! pprof's format: a compressed protocol buffer. A sample's innermost loop is its tag `loop`.

mod messages;

use crate::frames::UNKNOWN_CALLERS;
use crate::text::header;
use flate2::Compression;
use flate2::write::GzEncoder;
use indexmap::{IndexMap, IndexSet};
use instrcc_profile::model::code::DebugLocationId;
use instrcc_profile::model::stacks::WAIT;
use instrcc_profile::names::{demangle_symbol, escape_unprintable};
use instrcc_profile::query::{Analysis, LoopIndex, Metric, NodeLocation};
use messages::{Function, Label, Line, Location, Mapping, Profile, Sample, ValueType};
use prost::Message;
use rustc_hash::FxBuildHasher;
use std::io::{self, Write};
use std::path::Path;

type Set<T> = IndexSet<T, FxBuildHasher>;

/// The instructions with one debug location share a pprof location.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum LocationKey {
    Code(usize, Option<DebugLocationId>),
    Library(usize),
    Lost,
    Unattributed,
}

/// Tables whose ids count from 1, except that of the strings.
struct Tables<'a> {
    analysis: &'a Analysis<'a>,
    strings: Set<String>,
    location_keys: Set<LocationKey>,
    /// Each is a symbol, a directory and a file.
    functions: Set<(&'a str, &'a str, &'a str)>,
    mappings: Set<&'a str>,
}

pub fn write_pprof(analysis: &Analysis, output: &mut dyn Write) -> io::Result<()> {
    let mut tables = Tables {
        analysis,
        strings: Set::from_iter([String::new()]),
        location_keys: Set::default(),
        functions: Set::default(),
        mappings: analysis.profile.modules.iter().map(|module| module.path.as_str()).collect(),
    };
    let metrics = analysis.get_metrics();
    let sample_types = metrics.iter().map(|&metric| {
        let name = analysis.get_metric_name(metric);
        ValueType {
            name: tables.intern_string(name),
            unit: tables.intern_string(if name == WAIT { "nanoseconds" } else { "count" }),
        }
    });
    let sample_types: Vec<_> = sample_types.collect();
    let properties = header::collect_properties(analysis).into_iter().flat_map(|(_, lines)| lines);
    let profile = Profile {
        default_sample_type: sample_types[0].name,
        sample_types,
        comments: properties.map(|line| tables.intern_string(&line)).collect(),
        samples: tables.build_samples(&metrics),
        locations: (1..)
            .zip(std::mem::take(&mut tables.location_keys))
            .map(|(id, location_key)| tables.build_location(id, location_key))
            .collect(),
        functions: tables.build_functions(),
        mappings: tables.build_mappings(),
        strings: tables.strings.into_iter().collect(),
    };
    let mut encoder = GzEncoder::new(output, Compression::fast());
    encoder.write_all(&profile.encode_to_vec())?;
    encoder.try_finish()
}

impl<'a> Tables<'a> {
    fn intern_string(&mut self, text: &str) -> u64 {
        self.strings.insert_full(escape_unprintable(text).into_owned()).0 as u64
    }

    fn intern_location(&mut self, location: Option<NodeLocation>) -> u64 {
        let location_key = match location {
            Some(NodeLocation::Code { function, instruction }) => {
                let code = &self.analysis.get_analyzed_function(function).function.code;
                LocationKey::Code(
                    function,
                    instruction.and_then(|instruction_index| code.instructions[instruction_index].debug_location),
                )
            }
            Some(NodeLocation::Library(external_function)) => LocationKey::Library(external_function),
            Some(NodeLocation::Lost) => LocationKey::Lost,
            None => LocationKey::Unattributed,
        };
        self.location_keys.insert_full(location_key).0 as u64 + 1
    }

    fn build_samples(&mut self, metrics: &[Metric]) -> Vec<Sample> {
        let (tree, loops) = (self.analysis.get_call_tree(), self.analysis.get_loop_rows());
        let index = LoopIndex::new(self.analysis, &loops);
        let mut sums = IndexMap::<_, Vec<i64>, FxBuildHasher>::default();
        for (column, &metric) in metrics.iter().enumerate() {
            for sample in self.analysis.get_weighted_samples(metric) {
                let innermost_loop = match sample.location {
                    Some(NodeLocation::Code { function, instruction: Some(location) }) => {
                        index.iter_enclosing_rows(function, location).next()
                    }
                    _ => None,
                };
                let key = (sample.caller, self.intern_location(sample.location), innermost_loop);
                let sum = &mut sums.entry(key).or_insert_with(|| vec![0; metrics.len()])[column];
                *sum = sum.saturating_add_unsigned(sample.value);
            }
        }
        let key = self.intern_string("loop");
        let samples = sums.into_iter().map(|((caller, location_key, innermost_loop), values)| {
            let callers = caller.into_iter().flat_map(|caller| tree.iter_stack(caller));
            Sample {
                locations: [location_key]
                    .into_iter()
                    .chain(callers.map(|node| self.intern_location(Some(tree.nodes[node].location))))
                    .collect(),
                values,
                labels: innermost_loop
                    .map(|row| Label { key, text: self.intern_string(&loops[row].id) })
                    .into_iter()
                    .collect(),
            }
        });
        samples.collect()
    }

    fn build_line(&mut self, function: (&'a str, &'a str, &'a str), line: u32) -> Line {
        Line { function: self.functions.insert_full(function).0 as u64 + 1, line }
    }

    fn build_location(&mut self, id: u64, location_key: LocationKey) -> Location {
        let (file, name) = match location_key {
            LocationKey::Code(function, debug_location) => {
                return self.build_code_location(id, function, debug_location);
            }
            LocationKey::Library(external_function) => {
                let external_function = &self.analysis.get_call_tree().external_functions[external_function];
                (external_function.library.as_deref(), external_function.symbol.as_str())
            }
            LocationKey::Lost => (None, UNKNOWN_CALLERS),
            LocationKey::Unattributed => (None, self.analysis.get_unattributed_name()),
        };
        Location {
            id,
            mapping: file.map_or(0, |file| self.intern_mapping(file)),
            lines: vec![self.build_line((name, "", ""), 0)],
        }
    }

    fn build_code_location(&mut self, id: u64, function: usize, debug_location: Option<DebugLocationId>) -> Location {
        let analyzed = self.analysis.get_analyzed_function(function);
        let (code, directory) = (&analyzed.function.code, analyzed.unit.directory.as_str());
        let chain = code.iter_inline_chain(debug_location).map(|location| {
            // Debug information names a clone as the function that it was made from.
            let symbol =
                if location.caller.is_none() { &code.symbol } else { &code.strings[location.function as usize] };
            self.build_line((symbol, directory, &code.strings[location.file as usize]), location.line)
        });
        let mut lines: Vec<_> = chain.collect();
        if lines.is_empty() {
            lines.push(self.build_line(
                (&code.symbol, directory, analyzed.get_location().map_or("", |location| location.file)),
                0,
            ));
        }
        Location { id, mapping: self.intern_mapping(&analyzed.module.path), lines }
    }

    fn intern_mapping(&mut self, file: &'a str) -> u64 {
        self.mappings.insert_full(file).0 as u64 + 1
    }

    fn build_functions(&mut self) -> Vec<Function> {
        let entries = (1..).zip(std::mem::take(&mut self.functions));
        let functions = entries.map(|(id, (symbol, directory, file))| Function {
            id,
            name: self.intern_string(&demangle_symbol(symbol)),
            symbol: self.intern_string(symbol),
            file: if file.is_empty() {
                0
            } else {
                self.intern_string(&Path::new(directory).join(file).to_string_lossy())
            },
        });
        functions.collect()
    }

    fn build_mappings(&mut self) -> Vec<Mapping> {
        let entries = (1..).zip(std::mem::take(&mut self.mappings));
        entries.map(|(id, file)| Mapping { id, file: self.intern_string(file), has_functions: true }).collect()
    }
}
