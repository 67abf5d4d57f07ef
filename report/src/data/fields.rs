//! The named fields of each kind of row.

use instrcc_profile::model::{Bin, Cycles};
use instrcc_profile::query::{
    Analysis, AnalyzedFunction, CallGraphNode, CallRow, FunctionRow, Imbalance, InstructionRow, LabelRow, LibraryRow,
    LineRow, ListedInstruction, LoopRow, LoopVersion, RankRow, RowEvents, SourceLocation, ThreadGroup, ThreadRow, Time,
    VersionedLoop,
};
use serde::Serialize;

#[derive(Clone, Copy, Serialize)]
#[serde(untagged)]
pub enum Value<'a> {
    Null,
    Boolean(bool),
    Integer(u64),
    Float(f64),
    Text(&'a str),
    Bins(&'a [Bin]),
}

macro_rules! value_from {
    ($($from:ty => $make:expr),*) => {$(
        impl<'a> From<$from> for Value<'a> {
            fn from(value: $from) -> Self {
                $make(value)
            }
        }
    )*};
}
value_from!(
    bool => Value::Boolean,
    u64 => Value::Integer,
    Cycles => |cycles: Cycles| Value::Integer(cycles.into()),
    u32 => |n| Value::Integer(u64::from(n)),
    usize => |n| Value::Integer(n as u64),
    f64 => Value::Float,
    &'a str => Value::Text,
    &'a [Bin] => Value::Bins
);

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Value::Null, Into::into)
    }
}

type Getter<'a, R> = Box<dyn Fn(&'a R) -> Value<'a> + 'a>;

/// Rows, and how to get each field from one.
pub struct Fields<'a, R> {
    pub rows: &'a [R],
    pub getters: Vec<(String, Getter<'a, R>)>,
    /// How many getters stay at the end, so that the earlier columns of a CSV file keep their positions.
    trailing_count: usize,
}

impl<'a, R> Fields<'a, R> {
    fn new(rows: &'a [R]) -> Self {
        Self { rows, getters: Vec::new(), trailing_count: 0 }
    }

    pub fn with_field<V: Into<Value<'a>>>(mut self, name: &str, get_value: impl Fn(&'a R) -> V + 'a) -> Self {
        let index = self.getters.len() - self.trailing_count;
        self.getters.insert(index, (name.to_owned(), Box::new(move |row| get_value(row).into())));
        self
    }

    fn with_trailing_field<V: Into<Value<'a>>>(mut self, name: &str, get_value: impl Fn(&'a R) -> V + 'a) -> Self {
        self.getters.push((name.to_owned(), Box::new(move |row| get_value(row).into())));
        self.trailing_count += 1;
        self
    }

    fn with_function(self, name: &'static str, get_value: fn(&'a R) -> &'a AnalyzedFunction<'a>) -> Self {
        self.with_field(name, move |row| get_value(row).name.as_str())
            .with_field("symbol", move |row| get_value(row).get_symbol())
            .with_field("module", move |row| get_value(row).module.path.as_str())
            .with_field("source", move |row| get_value(row).get_source_name())
            .with_field("exact", move |row| get_value(row).function.exact)
    }

    fn with_location(self, get_value: fn(&'a R) -> Option<SourceLocation<'a>>) -> Self {
        self.with_field("file", move |row| get_value(row).map(|location| location.file))
            .with_field("line", move |row| get_value(row).map(|location| location.line))
    }

    fn with_self_time(self, get_value: fn(&R) -> Option<Time>) -> Self {
        self.with_time(["cycles", "error", "clock", "kernel_cycles", "probe_cycles", "perturbed"], get_value)
    }

    fn with_inclusive_time(self, get_value: fn(&R) -> Option<Time>) -> Self {
        self.with_time(
            [
                "total_cycles",
                "total_error",
                "total_clock",
                "total_kernel_cycles",
                "total_probe_cycles",
                "total_perturbed",
            ],
            get_value,
        )
    }

    fn with_imbalance(
        self,
        [min, mean, max, max_rank, ratio]: [&'static str; 5],
        get_value: fn(&R) -> Option<Imbalance>,
    ) -> Self {
        self.with_field(min, move |row| get_value(row).map(|imbalance| imbalance.min))
            .with_field(mean, move |row| get_value(row).map(|imbalance| imbalance.mean))
            .with_field(max, move |row| get_value(row).map(|imbalance| imbalance.max))
            .with_field(max_rank, move |row| get_value(row).map(|imbalance| imbalance.max_rank))
            .with_field(ratio, move |row| get_value(row).and_then(|imbalance| imbalance.get_max_over_mean()))
    }

    /// Four fields for each event that the profile has.
    fn with_events(mut self, analysis: &Analysis, get_value: fn(&R) -> &[RowEvents]) -> Self {
        for (index, event) in analysis.get_call_tree().events.iter().enumerate() {
            let name = format!("event_{}", event.name.replace(|c: char| !c.is_ascii_alphanumeric(), "_"));
            self = self
                .with_field(&name, move |row| get_value(row)[index].exclusive.value)
                .with_field(&format!("{name}_error"), move |row| get_value(row)[index].exclusive.error)
                .with_field(&format!("total_{name}"), move |row| get_value(row)[index].inclusive.value)
                .with_field(&format!("total_{name}_error"), move |row| get_value(row)[index].inclusive.error);
        }
        self
    }

    fn with_attributed_time(self, get_value: fn(&R) -> Option<Time>) -> Self {
        self.with_field("charged_cycles", move |row| get_value(row).map(|time| time.cycles))
            .with_field("charged_error", move |row| get_value(row).map(|time| time.error))
    }

    fn with_time(
        self,
        [cycles, error, clock, kernel, probes, perturbed]: [&'static str; 6],
        get_value: fn(&R) -> Option<Time>,
    ) -> Self {
        self.with_field(cycles, move |row| get_value(row).map(|time| time.cycles))
            .with_field(error, move |row| get_value(row).map(|time| time.error))
            .with_field(clock, move |row| get_value(row).map(|time| time.clock.as_str()))
            .with_trailing_field(kernel, move |row| get_value(row).map(|time| time.parts.kernel))
            .with_trailing_field(probes, move |row| get_value(row).map(|time| time.parts.probe_effect))
            .with_trailing_field(perturbed, move |row| get_value(row).map(|time| time.is_perturbed()))
    }
}

pub fn get_function_fields<'a>(analysis: &Analysis, rows: &'a [FunctionRow<'a>]) -> Fields<'a, FunctionRow<'a>> {
    Fields::new(rows)
        .with_function("name", |row| row.analyzed)
        .with_location(|row| row.analyzed.get_location())
        .with_field("calls", |row| row.calls)
        .with_field("instructions", |row| row.instructions)
        .with_self_time(|row| row.self_time)
        .with_inclusive_time(|row| row.inclusive_time)
        .with_events(analysis, |row| &row.events)
}

pub fn get_label_fields<'a>(rows: &'a [LabelRow<'a>]) -> Fields<'a, LabelRow<'a>> {
    Fields::new(rows)
        .with_function("function", |row| row.analyzed)
        .with_field("label", |row| row.label)
        .with_location(|row| row.location)
        .with_field("count", |row| row.count)
        .with_field("instructions", |row| row.instructions)
        .with_self_time(|row| row.self_time)
}

pub fn get_loop_fields<'a>(analysis: &Analysis, rows: &'a [LoopRow<'a>]) -> Fields<'a, LoopRow<'a>> {
    Fields::new(rows)
        .with_field("id", |row| row.id.as_str())
        .with_field("parent", |row| row.parent.map(|parent| rows[parent].id.as_str()))
        .with_field("depth", |row| row.depth)
        .with_function("function", |row| row.analyzed)
        .with_field("label", |row| row.label)
        .with_location(|row| row.location)
        .with_field("irreducible", |row| row.irreducible)
        .with_field("vector_bits", |row| row.vector_bits)
        .with_field("entries", |row| row.entries)
        .with_field("iterations", |row| row.iterations)
        .with_field("trips", LoopRow::get_mean_trips)
        .with_field("instructions", |row| row.instructions)
        .with_self_time(|row| row.self_time)
        .with_inclusive_time(|row| row.inclusive_time)
        .with_field("cycles_per_iteration", LoopRow::get_cycles_per_iteration)
        .with_field("instructions_per_iteration", LoopRow::get_instructions_per_iteration)
        .with_field("loads_per_iteration", LoopRow::get_loads_per_iteration)
        .with_field("stores_per_iteration", LoopRow::get_stores_per_iteration)
        .with_field("calls_per_iteration", LoopRow::get_calls_per_iteration)
        .with_field("instructions_per_cycle", LoopRow::get_instructions_per_cycle)
        .with_field("observed_entries", |row| row.histograms.map(|histograms| histograms.timed_entries))
        .with_field("trips_histogram", |row| {
            row.histograms.map(|histograms| &histograms.trips[..]).filter(|bins| !bins.is_empty())
        })
        .with_field("cycles_histogram", |row| row.histograms.map(|histograms| &histograms.cycles[..]))
        .with_events(analysis, |row| &row.events)
}

/// A loop version, with its source loop and that loop's 1-based number.
pub type LoopVersionRow<'a> = (usize, &'a VersionedLoop<'a>, &'a LoopVersion<'a>);

pub fn flatten_loop_versions<'a>(versioned_loops: &'a [VersionedLoop<'a>]) -> Vec<LoopVersionRow<'a>> {
    let numbered = (1..).zip(versioned_loops);
    numbered
        .flat_map(|(number, versioned_loop)| {
            versioned_loop.versions.iter().map(move |version| (number, versioned_loop, version))
        })
        .collect()
}

pub fn get_loop_version_fields<'a>(rows: &'a [LoopVersionRow<'a>]) -> Fields<'a, LoopVersionRow<'a>> {
    Fields::new(rows)
        .with_field("family", |(number, ..)| *number)
        .with_function("function", |(_, versioned_loop, _)| versioned_loop.analyzed)
        .with_location(|(_, versioned_loop, _)| Some(versioned_loop.location))
        .with_field("role", |(.., version)| version.role.as_str())
        .with_field("loop", |(.., version)| version.row.map(|row| row.id.as_str()))
        .with_field("vector_bits", |(.., version)| version.vector_bits)
        .with_field("entries", |(.., version)| version.entries)
        .with_field("iterations", |(.., version)| version.row.and_then(|row| row.iterations))
        .with_field("instructions", |(.., version)| version.instructions)
        .with_self_time(|(.., version)| version.self_time)
}

pub fn get_line_fields<'a>(analysis: &Analysis, rows: &'a [LineRow<'a>]) -> Fields<'a, LineRow<'a>> {
    Fields::new(rows)
        .with_location(|row| Some(row.location))
        .with_field("directory", |row| row.directory)
        .with_field("exact", |row| row.exact)
        .with_field("count", |row| row.count)
        .with_field("instructions", |row| row.instructions)
        .with_self_time(|row| row.self_time)
        .with_inclusive_time(|row| row.inclusive_time)
        .with_attributed_time(|row| row.attributed_time)
        .with_events(analysis, |row| &row.events)
}

pub fn get_instruction_fields<'a>(rows: &'a [InstructionRow<'a>]) -> Fields<'a, InstructionRow<'a>> {
    Fields::new(rows)
        .with_function("function", |row| row.analyzed)
        .with_field("ordinal", |row| row.instruction_index)
        .with_field("label", |row| row.label)
        .with_field("text", |row| row.text)
        .with_location(|row| row.location)
        .with_field("count", |row| row.count)
        .with_self_time(|row| row.self_time)
        .with_inclusive_time(|row| row.inclusive_time)
}

pub fn get_library_fields<'a>(analysis: &Analysis, rows: &'a [LibraryRow<'a>]) -> Fields<'a, LibraryRow<'a>> {
    Fields::new(rows)
        .with_field("name", |row| row.name.as_str())
        .with_field("symbol", |row| row.symbol)
        .with_field("library", |row| row.library)
        .with_field("calls", |row| row.calls)
        .with_self_time(|row| row.self_time)
        .with_inclusive_time(|row| row.inclusive_time)
        .with_attributed_time(|row| row.attributed_time)
        .with_events(analysis, |row| &row.events)
}

pub fn get_call_fields<'a>(analysis: &'a Analysis, rows: &'a [CallRow<'a>]) -> Fields<'a, CallRow<'a>> {
    let get_source = |node| {
        if let CallGraphNode::Function(id) = node { analysis.get_analyzed_function(id).get_source_name() } else { None }
    };
    Fields::new(rows)
        .with_field("caller", |row| row.caller.map(|node| analysis.get_symbol(node)))
        .with_field("caller_source", move |row| row.caller.and_then(get_source))
        .with_field("callee", |row| analysis.get_symbol(row.callee))
        .with_field("callee_source", move |row| get_source(row.callee))
        .with_location(|row| row.location)
        .with_field("calls", |row| row.calls)
        .with_inclusive_time(|row| row.inclusive_time)
}

pub fn get_thread_fields<'a>(rows: &'a [ThreadRow<'a>]) -> Fields<'a, ThreadRow<'a>> {
    let get_slot = |row: &ThreadRow| match row.group {
        ThreadGroup::ThreadSlot { number, pid, slot } => Some((number, pid, slot)),
        ThreadGroup::Rank(_) | ThreadGroup::Others => None,
    };
    Fields::new(rows)
        .with_field("loop", |row| row.loop_row.id.as_str())
        .with_function("function", |row| row.loop_row.analyzed)
        .with_location(|row| row.loop_row.location)
        .with_field("lane", move |row| get_slot(row).map(|(number, _, _)| number))
        .with_field("pid", move |row| get_slot(row).map(|(_, pid, _)| pid))
        .with_field("tid", move |row| get_slot(row).map(|(_, _, slot)| slot.tid))
        .with_field("threads", move |row| get_slot(row).map(|(_, _, slot)| slot.thread_count))
        .with_field("rank", |row| if let ThreadGroup::Rank(rank) = row.group { Some(rank) } else { None })
        .with_field("entries", |row| row.entries)
        .with_field("iterations", |row| row.iterations)
        .with_field("share", ThreadRow::get_iteration_share)
        .with_field("cycles", |row| row.cycles)
        .with_field("cycles_per_iteration", ThreadRow::get_cycles_per_iteration)
}

pub fn get_rank_fields<'a>(rows: &'a [RankRow<'a>]) -> Fields<'a, RankRow<'a>> {
    Fields::new(rows)
        .with_field("loop", |row| row.loop_row.id.as_str())
        .with_function("function", |row| row.loop_row.analyzed)
        .with_location(|row| row.loop_row.location)
        .with_imbalance(["least", "mean", "most", "busiest", "imbalance"], |row| row.iterations)
        .with_imbalance(["least_cycles", "mean_cycles", "most_cycles", "slowest", "cycles_imbalance"], |row| row.cycles)
}

/// The fields of `rows`, a subset of `all_rows`.
pub fn get_loop_subset_fields<'a>(
    analysis: &Analysis,
    rows: &'a [&'a LoopRow<'a>],
    all_rows: &'a [LoopRow<'a>],
) -> Fields<'a, &'a LoopRow<'a>> {
    let fields = get_loop_fields(analysis, all_rows).getters.into_iter();
    fields.fold(Fields::new(rows), |subset, (name, get_value)| subset.with_field(&name, move |row| get_value(row)))
}

pub fn get_listing_fields<'a>(rows: &'a [(ListedInstruction<'a>, bool)]) -> Fields<'a, (ListedInstruction<'a>, bool)> {
    Fields::new(rows)
        .with_function("function", |(row, _)| row.analyzed)
        .with_field("ordinal", |(row, _)| row.instruction_index)
        .with_field("label", |(row, _)| row.label)
        .with_field("text", |(row, _)| row.text)
        .with_location(|(row, _)| row.iter_locations().next())
        .with_field("user_file", |(row, _)| row.get_user_location().map(|location| location.file))
        .with_field("user_line", |(row, _)| row.get_user_location().map(|location| location.line))
        .with_field("count", |(row, _)| row.count)
        .with_self_time(|(row, _)| row.self_time)
        .with_inclusive_time(|(row, _)| row.inclusive_time)
        .with_field("taken", |(row, _)| row.taken)
        .with_field("loads", |(row, _)| row.loads)
        .with_field("stores", |(row, _)| row.stores)
        .with_field("callee", |(row, _)| row.callee)
        .with_field("hot", |(_, is_hot)| *is_hot)
}
