//! Sums profiles. Memory use grows only by one record for each process.
//!
//! Three modules keep the variation that a sum would lose: `batches` between runs, `rank_statistics` between MPI ranks,
//! and `thread_slots` between threads. `runs` groups processes into runs, and `join` combines two passes.

pub(crate) mod batches;
mod builds;
mod histograms;
mod join;
mod rank_statistics;
mod runs;
mod stacks;
mod thread_slots;

pub use builds::find_conflicting_modules;
pub use join::{JoinError, join_passes};
pub use runs::{Merger, RunClassifier};

use crate::model::code::{UninstrumentedCode, Unit};
use crate::model::stacks::Stacks;
use crate::model::{Count, Function, LoopCounts, Module, Profile, TimestampEstimate, add_counts};
use rustc_hash::{FxHashMap, FxHashSet};

impl Profile {
    /// Adds `other` to this profile. Equal functions of the same build are summed, and all others are appended. For
    /// many profiles, use a [`Merger`].
    pub fn merge_profile(&mut self, other: Profile) {
        let mut builder = ProfileBuilder::default();
        builder.add_profile(std::mem::take(self));
        builder.add_profile(other);
        *self = builder.into_profile();
    }
}

/// Builds a profile in which no module, unit or function appears twice.
#[derive(Default)]
pub(crate) struct ProfileBuilder {
    pub profile: Profile,
    modules: FxHashMap<String, usize>,
    units: FxHashMap<Unit, usize>,
    functions: FxHashMap<(usize, String, String), Vec<usize>>,
    uninstrumented: FxHashSet<(usize, UninstrumentedCode)>,
    stacks: stacks::Index,
    thread_slots: u32,
    runs: FxHashSet<u32>,
    last_run: u32,
}

impl ProfileBuilder {
    fn add_profile(&mut self, mut other: Profile) {
        batches::initialize_batches(&mut other);
        rank_statistics::initialize_statistics(&mut other);
        self.count_runs(&other);
        let first_slot = self.thread_slots;
        self.thread_slots = first_slot.saturating_add(other.iter_thread_slots().count() as u32);
        self.profile.processes.extend(other.processes);
        let modules: Vec<_> = other.modules.into_iter().map(|module| self.add_module(module)).collect();
        let units: Vec<_> = other.units.into_iter().map(|unit| self.add_unit(unit)).collect();
        let mut functions = Vec::with_capacity(other.functions.len());
        for mut function in other.functions {
            function.module = modules[function.module];
            function.unit = units[function.unit];
            thread_slots::renumber_slots(&mut function.thread_slots, first_slot, self.runs.len() > 1);
            batches::regroup_batches(&mut function, self.last_run);
            functions.push(self.add_function(function));
        }
        self.add_stacks(other.stacks, &functions);
        for (unit, uninstrumented) in other.uninstrumented {
            self.add_uninstrumented_code(units[unit], uninstrumented);
        }
    }

    fn count_runs(&mut self, other: &Profile) {
        let width = batches::get_batch_size(self.last_run);
        for process in &other.processes {
            self.runs.insert(process.repetition);
            self.last_run = self.last_run.max(process.repetition);
        }
        if batches::get_batch_size(self.last_run) != width {
            self.profile.functions.iter_mut().for_each(|function| batches::regroup_batches(function, self.last_run));
        }
    }

    /// Drops the batches and statistics that are redundant with a single run or process.
    fn into_profile(mut self) -> Profile {
        for function in &mut self.profile.functions {
            if self.runs.len() <= 1 {
                (function.block_batches, function.loop_batches) = Default::default();
            }
            if self.profile.processes.len() == 1 {
                function.rank_statistics.clear();
            } else {
                function.thread_slots.iter_mut().for_each(|slot| slot.blocks = Vec::new());
            }
        }
        self.profile
    }

    /// Returns the module's index. Modules with the same build hash are one module, whatever their paths.
    pub fn add_module(&mut self, module: Module) -> usize {
        *self.modules.entry(module.build.clone()).or_insert_with(|| {
            self.profile.modules.push(module);
            self.profile.modules.len() - 1
        })
    }

    pub fn add_unit(&mut self, unit: Unit) -> usize {
        *self.units.entry(unit).or_insert_with_key(|unit| {
            self.profile.units.push(unit.clone());
            self.profile.units.len() - 1
        })
    }

    /// Returns the function's index in the profile.
    pub fn add_function(&mut self, mut function: Function) -> usize {
        let (all, units) = (&mut self.profile.functions, &self.profile.units);
        // The key omits the directory, since the same build may have been made in another one.
        let key = (function.module, units[function.unit].source.clone(), function.code.symbol.clone());
        let same_name = self.functions.entry(key).or_default();
        match same_name.iter().find(|&&index| {
            all[index].code == function.code && is_same_unit(&units[all[index].unit], &units[function.unit])
        }) {
            Some(&same) => {
                all[same].merge_function(function, self.runs.len() > 1);
                same
            }
            None => {
                histograms::normalize_histograms(&mut function.histograms);
                same_name.push(all.len());
                all.push(function);
                all.len() - 1
            }
        }
    }

    /// `functions` maps the function indices in `stacks` to indices in the profile.
    pub fn add_stacks(&mut self, stacks: Stacks, functions: &[usize]) {
        self.stacks.merge_stacks(&mut self.profile.stacks, stacks, functions);
    }

    pub fn add_uninstrumented_code(&mut self, unit: usize, uninstrumented: UninstrumentedCode) {
        if self.uninstrumented.insert((unit, uninstrumented.clone())) {
            self.profile.uninstrumented.push((unit, uninstrumented));
        }
    }
}

/// Whether two units with one source name are one file, built in one mode. In different directories they are
/// copies of one file only if their contents match.
fn is_same_unit(a: &Unit, b: &Unit) -> bool {
    (a.time_mode, a.is_probe_free) == (b.time_mode, b.is_probe_free)
        && (a.directory == b.directory || a.digests.values().eq(b.digests.values()))
}

impl Function {
    fn merge_function(&mut self, other: Function, is_repeated: bool) {
        self.timestamp_estimates = self.merge_timestamps(&other);
        self.histograms = histograms::merge_histograms(self, &other);
        self.exact &= other.exact;
        add_count_slices(&mut self.blocks, &other.blocks);
        add_count_slices(&mut self.edges, &other.edges);
        add_loop_counts(&mut self.loops, &other.loops);

        // Drops block times that only one side has, since they would not cover the summed counts.
        self.block_cycles.truncate(other.block_cycles.len());
        for (sum, addend) in self.block_cycles.iter_mut().zip(other.block_cycles) {
            *sum += addend;
        }
        self.partial_blocks.extend(other.partial_blocks);
        coalesce_by_key(
            &mut self.partial_blocks,
            |partial_block| partial_block.instruction,
            |sum, addend| sum.interruption_count = sum.interruption_count.saturating_add(addend.interruption_count),
        );
        self.samples.extend(other.samples);
        coalesce_by_key(&mut self.samples, |entry| entry.0, |sum, addend| sum.1.add_values(&addend.1));
        thread_slots::merge_slots(&mut self.thread_slots, other.thread_slots, is_repeated);
        batches::merge_batches(&mut self.block_batches, other.block_batches);
        batches::merge_batches(&mut self.loop_batches, other.loop_batches);
        rank_statistics::merge_statistics(&mut self.rank_statistics, other.rank_statistics);
    }

    /// An estimate must cover all entries of its loop, so it is dropped if one side executed the loop and has none.
    fn merge_timestamps(&self, other: &Function) -> Vec<TimestampEstimate> {
        let mut untimed = vec![false; self.loops.len()];
        for side in [self, other] {
            let loops = side.mark_executed_loops().into_iter().zip(side.get_timestamps_by_loop());
            for (untimed, (ran, timestamps)) in untimed.iter_mut().zip(loops) {
                *untimed |= ran && timestamps.is_none();
            }
        }
        let mut timestamp_estimates = [&self.timestamp_estimates[..], &other.timestamp_estimates].concat();
        timestamp_estimates.retain(|timestamps| !untimed[timestamps.loop_id]);
        coalesce_by_key(&mut timestamp_estimates, |timestamps| timestamps.loop_id, TimestampEstimate::add_values);
        timestamp_estimates
    }
}

fn add_count_slices(sums: &mut [Count], addend: &[Count]) {
    for (sum, &addend) in sums.iter_mut().zip(addend) {
        *sum = add_counts(*sum, addend);
    }
}

fn add_loop_counts(sums: &mut [LoopCounts], addend: &[LoopCounts]) {
    for (sum, addend) in sums.iter_mut().zip(addend) {
        sum.entries = add_counts(sum.entries, addend.entries);
        sum.iterations = add_counts(sum.iterations, addend.iterations);
    }
}

/// Sorts by `key`, and adds up the items that share one.
fn coalesce_by_key<T, K: Ord>(items: &mut Vec<T>, key: impl Fn(&T) -> K, add: impl Fn(&mut T, &T)) {
    items.sort_by_key(&key);
    items.dedup_by(|later, first| {
        let same = key(later) == key(first);
        if same {
            add(first, later);
        }
        same
    });
}
