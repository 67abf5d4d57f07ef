//! Turns a profile into rows. Only executed code gets a row, and a value that was not measured is `None`.

mod call_tree;
mod callers;
mod calls;
mod excerpts;
mod files;
mod flame_graph;
mod flow_graph;
mod functions;
mod hot_path;
mod instruction_mix;
mod instructions;
mod labels;
mod libraries;
mod lines;
mod listing;
mod loop_versions;
mod loops;
mod ranks;
mod stack_totals;
mod tail_call_error;
mod target;
mod threads;
mod vectors;
mod weighted_samples;

pub use crate::estimate::{Clock, EventCount, MIN_SAMPLE_COUNT, Summary, Time};
pub use crate::source::ResolvedFile;
pub use call_tree::{CallTree, ExternalFunction, Node, NodeId, NodeLocation, NodeSamples};
pub use callers::{CallGraphNode, CallRow, StackRow};
pub use excerpts::Excerpt;
pub(crate) use files::get_reversed_components;
pub use flame_graph::{FlameNode, Frame, LoopIndex};
pub use flow_graph::{FlowGraph, FlowNode};
pub use functions::FunctionRow;
pub use hot_path::{HotPath, MIN_HOT_PATH_SHARE, NoHotPath};
pub use instruction_mix::InstructionMix;
pub use instructions::InstructionRow;
pub use labels::LabelRow;
pub use libraries::LibraryRow;
pub use lines::LineRow;
pub use listing::ListedInstruction;
pub use loop_versions::{LoopVersion, Role, VersionedLoop};
pub use loops::LoopRow;
pub use ranks::{Imbalance, MpiJob, RankRow};
pub use stack_totals::RowEvents;
pub use target::{Target, TargetError};
pub use threads::{ThreadGroup, ThreadRow};
pub use weighted_samples::{Metric, WeightedSample};

use crate::estimate::{self, Cost};
use crate::model::code::{DebugLocation, DebugLocationId, Unit};
use crate::model::{Count, Cycles, Function, Module, Profile};
use crate::names;
use calls::Calls;
use files::FileTable;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::sync::{Arc, OnceLock};

/// The costs, calls and stacks of a profile, from which all rows are computed.
pub struct Analysis<'p> {
    pub profile: &'p Profile,
    pub summary: Summary,
    analyzed_functions: Vec<AnalyzedFunction<'p>>,
    /// The source file of each of [`Profile::units`].
    unit_files: Vec<Arc<ResolvedFile>>,
    calls: OnceLock<Calls>,
    tree: OnceLock<CallTree>,
    user_lines: OnceLock<Vec<Option<stack_totals::UserLine>>>,
}

impl<'p> Analysis<'p> {
    pub fn new(profile: &'p Profile) -> Self {
        let (summary, file_table) = (Summary::new(profile), FileTable::new(profile));
        let unit_files: Vec<_> = profile.units.iter().map(|unit| file_table.get_file(unit, &unit.source)).collect();
        let analyzed_functions = profile.functions.iter().enumerate().map(|(index, function)| {
            let unit = &profile.units[function.unit];
            let (instructions, blocks) = estimate::compute_function_costs(function, unit, &summary);
            let mut files = vec![None; function.code.strings.len()];
            for file in function.code.debug_locations.iter().map(|debug_location| debug_location.file as usize) {
                files[file].get_or_insert_with(|| file_table.get_file(unit, &function.code.strings[file]));
            }
            AnalyzedFunction {
                index,
                function,
                unit,
                module: &profile.modules[function.module],
                name: names::demangle_symbol(&function.code.symbol),
                has_ambiguous_symbol: false,
                stack_scales: estimate::compute_stack_scales(function, &blocks, &summary),
                instructions,
                blocks,
                files,
                unit_file: Arc::clone(&unit_files[function.unit]),
            }
        });
        let mut analyzed_functions: Vec<_> = analyzed_functions.collect();
        mark_ambiguous_symbols(&mut analyzed_functions);
        Self {
            profile,
            analyzed_functions,
            unit_files,
            summary,
            calls: OnceLock::new(),
            tree: OnceLock::new(),
            user_lines: OnceLock::new(),
        }
    }

    /// The source file of the unit with this index. `None` for a unit that link-time optimization created.
    pub fn get_unit_file(&self, unit: usize) -> Option<&ResolvedFile> {
        self.profile.units[unit].get_source_file().map(|_| &*self.unit_files[unit])
    }

    /// Builds the tree on first use, which reads the symbols of the profile's libraries.
    pub fn get_call_tree(&self) -> &CallTree {
        self.tree.get_or_init(|| CallTree::new(&self.profile.stacks, &self.analyzed_functions, self.get_calls()))
    }

    fn get_calls(&self) -> &Calls {
        self.calls.get_or_init(|| Calls::new(&self.analyzed_functions))
    }

    /// One for each of [`Profile::functions`].
    pub fn get_analyzed_functions(&self) -> &[AnalyzedFunction<'p>] {
        &self.analyzed_functions
    }
}

fn mark_ambiguous_symbols(analyzed_functions: &mut [AnalyzedFunction]) {
    let mut symbols = FxHashMap::default();
    for analyzed in &*analyzed_functions {
        let (first_file, is_ambiguous) =
            symbols.entry(analyzed.get_symbol()).or_insert((analyzed.get_source_file(), false));
        *is_ambiguous |= *first_file != analyzed.get_source_file();
    }
    let flags: Vec<_> = analyzed_functions.iter().map(|analyzed| symbols[analyzed.get_symbol()].1).collect();
    analyzed_functions.iter_mut().zip(flags).for_each(|(analyzed, flag)| analyzed.has_ambiguous_symbol = flag);
}

/// A function of the profile, with the cost of each instruction and block.
pub struct AnalyzedFunction<'p> {
    /// The index into [`Profile::functions`].
    pub index: usize,
    pub function: &'p Function,
    pub unit: &'p Unit,
    pub module: &'p Module,
    /// The demangled symbol.
    pub name: String,
    /// Whether a function of another source file has the same symbol, as static functions may.
    pub has_ambiguous_symbol: bool,
    instructions: Vec<Cost>,
    blocks: Vec<Cost>,
    /// The blocks whose sampled stacks need another weight.
    stack_scales: FxHashMap<usize, f64>,
    /// Indexed like [`Code::strings`](crate::model::code::Code::strings). `Some` for each file that a debug
    /// location refers to.
    files: Vec<Option<Arc<ResolvedFile>>>,
    unit_file: Arc<ResolvedFile>,
}

impl AnalyzedFunction<'_> {
    /// Whether the function has counts, and they may be wrong.
    pub fn has_inexact_counts(&self) -> bool {
        !self.function.exact && !self.unit.is_probe_free
    }

    pub fn get_symbol(&self) -> &str {
        &self.function.code.symbol
    }

    /// The unit's source file, or after link-time optimization the function's own.
    pub fn get_source_name(&self) -> Option<&str> {
        self.unit.get_source_file().or_else(|| Some(self.get_location()?.file))
    }

    /// The resolved form of [`Self::get_source_name`].
    pub fn get_source_file(&self) -> Option<&ResolvedFile> {
        self.unit.get_source_file().map(|_| &*self.unit_file).or_else(|| Some(self.get_location()?.resolved_file))
    }

    /// The display name of the source file or, if that is unknown, the file name of the module.
    pub fn get_file_display_name(&self) -> &str {
        self.get_source_file().map_or_else(|| self.module.get_file_name(), |file| &file.display_name)
    }

    /// The line of the first instruction that has one, or of the call through which that was inlined.
    pub fn get_location(&self) -> Option<SourceLocation<'_>> {
        let code = &self.function.code;
        let first = code.instructions.iter().find_map(|instruction| instruction.debug_location);
        let outermost = code.iter_inline_chain(first).last()?;
        Some(SourceLocation::new(self, outermost))
    }
}

/// A source line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SourceLocation<'a> {
    /// The file name as the unit spells it.
    pub file: &'a str,
    pub resolved_file: &'a ResolvedFile,
    pub line: u32,
    /// The symbol of the function whose source this is.
    pub function: &'a str,
}

impl<'a> SourceLocation<'a> {
    fn new(analyzed: &'a AnalyzedFunction, debug_location: &DebugLocation) -> Self {
        let code = &analyzed.function.code;
        Self {
            resolved_file: analyzed.files[debug_location.file as usize]
                .as_ref()
                .expect("the file of each debug location is resolved"),
            file: &code.strings[debug_location.file as usize],
            line: debug_location.line,
            function: &code.strings[debug_location.function as usize],
        }
    }

    fn from_debug_location_id(analyzed: &'a AnalyzedFunction, debug_location: Option<DebugLocationId>) -> Option<Self> {
        debug_location.map(|id| Self::new(analyzed, &analyzed.function.code.debug_locations[id as usize]))
    }

    /// Whether the line is in a system or compiler header, or in Rust's standard library.
    pub fn is_system(&self) -> bool {
        crate::source::is_system_file(self.file)
    }

    /// Whether the location has a line number and is outside system headers.
    pub fn is_user_code(&self) -> bool {
        self.line != 0 && !self.is_system()
    }
}

/// The sort key of rows: most cycles first, then most instructions.
type Hotness = Reverse<(Cycles, u64)>;

fn get_hotness(time: Option<Time>, instructions: Count) -> Hotness {
    Reverse((time.map_or(Cycles::ZERO, |time| time.cycles), instructions.unwrap_or(0)))
}
