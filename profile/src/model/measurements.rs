//! What the runtime measured. The times of code are in core cycles, so that profiles merge by addition.

use super::counts::Count;
use super::samples::{MAX_VARIANCE, Samples, TimeParts};
use super::stacks::Stacks;
use super::units::{Cycles, Nanoseconds};
use crate::model::code::{Code, InstructionId, LoopId, UninstrumentedCode, Unit};
use serde::{Deserialize, Serialize};
use serde_tuple::{Deserialize_tuple, Serialize_tuple};

/// The validated contents of a profile file, or the sum of several.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    /// One for each process that was added into this profile.
    pub processes: Vec<Process>,
    pub modules: Vec<Module>,
    pub units: Vec<Unit>,
    /// The functions that ran.
    pub functions: Vec<Function>,
    /// The functions without probes, each with its index into `units`.
    pub uninstrumented: Vec<(usize, UninstrumentedCode)>,
    pub stacks: Stacks,
}

/// The environment and the totals of one process.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Process {
    pub command: Vec<String>,
    pub pid: u32,
    pub host: String,
    pub processor: String,
    /// The processor's family, model and stepping: `eax` of `cpuid` leaf 1.
    #[serde(default)]
    pub cpuid: u32,
    /// Which run of `--repeat` the process belongs to, from 0.
    #[serde(default)]
    pub repetition: u32,
    /// An id that a process shares only with the processes that it forks.
    #[serde(rename = "lineage", default)]
    pub fork_group_id: u64,
    /// The process's MPI rank. `None` outside MPI, and for a forked child of a rank.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rank: Option<Rank>,
    /// Such as `exit 0`, `exec or daemon`, `signal 11 (SIGSEGV)` or `still running`.
    #[serde(rename = "ending")]
    pub termination: String,
    /// Whether the process was still running when it wrote the profile.
    pub partial: bool,
    /// In the first process of a run of `instrcc run`: `exit N` or `signal N`, if its command failed and `termination`
    /// does not say so.
    #[serde(rename = "command_ending", default, skip_serializing_if = "Option::is_none")]
    pub command_termination: Option<String>,
    /// Likewise: the number of processes that ran instrumented code and left no complete profile.
    #[serde(rename = "missing_processes", default, skip_serializing_if = "is_zero")]
    pub missing_process_count: u32,
    /// Whether the process loaded code that was built with `--counters=none`.
    #[serde(rename = "probe_free", default, skip_serializing_if = "std::ops::Not::not")]
    pub is_probe_free: bool,
    /// In the first process of a joined profile: the number of runs with probes that its counts come from.
    #[serde(rename = "counted_runs", default, skip_serializing_if = "is_zero")]
    pub counted_run_count: u32,
    pub wall_ns: Nanoseconds,
    /// CPU time of all threads, the kernel's work for them included.
    pub cpu_ns: Nanoseconds,
    /// The part of `cpu_ns` that the kernel accounts as system time.
    pub kernel_ns: Nanoseconds,
    /// The source of timestamps: `rdtsc`, `cntvct_el0` or `rdtime`.
    pub clock: String,
    /// The frequency of `clock`.
    pub tsc_hz: u64,
    /// The frequency of the core, or 0 if nothing was timed.
    pub core_hz: u64,
    /// Whether `core_hz` comes from the hardware cycle counter instead of calibration.
    #[serde(default)]
    pub counted_cycles: bool,
    pub sampler: Sampler,
    /// The cost of one timestamp probe. It has been subtracted from all times.
    pub probe_cycles: Cycles,
    /// The estimated time of all inline probes, which has been subtracted from the times of code.
    #[serde(default)]
    pub probe_effect: Cycles,
    /// A bound on the error of `probe_effect`.
    #[serde(default)]
    pub probe_error: Cycles,
    /// The samples a second that `INSTRCC_RATE` asked for, or 0.
    #[serde(rename = "rate", default, skip_serializing_if = "is_zero")]
    pub requested_rate: u32,
    /// Samples that fell outside instrumented code.
    pub library_samples: Samples,
    /// Samples that fell in instrcc's own runtime.
    pub runtime_samples: Samples,
    /// CPU time that no sample represents, such as that of threads that ran no instrumented code.
    #[serde(default)]
    pub unsampled_cycles: Cycles,
    /// Time outside instrumented code under `--time=labels`.
    pub library_cycles: Cycles,
    #[serde(rename = "lanes")]
    pub thread_slots: Vec<ThreadSlot>,
    /// Why some counts are not exact, as sentences. Empty when all are.
    #[serde(rename = "doubts")]
    pub inexact_reasons: Vec<String>,
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}

impl Process {
    /// `termination`, followed by that of the command if it failed.
    pub fn describe_termination(&self) -> String {
        match &self.command_termination {
            Some(command) => format!("{} (the command: {command})", self.termination),
            None => self.termination.clone(),
        }
    }
}

/// The identity of a process in an MPI job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize_tuple, Deserialize_tuple)]
pub struct Rank {
    pub number: u32,
    /// The number of ranks in the job, or 0 if the launcher does not provide it.
    pub world_size: u32,
}

/// The mechanism that generated the time samples.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Sampler {
    #[default]
    None,
    /// A CPU-time timer, which fires at the kernel's tick.
    Timer,
    /// A software `perf_event`.
    Perf,
}

/// One thread's copy of the counters. A new thread reuses the slot of a terminated one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize_tuple, Deserialize_tuple)]
pub struct ThreadSlot {
    /// The last thread that used it.
    pub tid: u32,
    /// How many threads have used it.
    pub thread_count: u64,
}

/// The executable, or a shared library.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Module {
    pub path: String,
    /// A hash of all its instrumented code: equal only for the same build.
    pub build: String,
}

/// The code of an executed function, with all its measurements.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Function {
    /// An index into [`Profile::modules`]. In the file it is the last module before the function.
    #[serde(skip)]
    pub module: usize,
    /// An index into [`Profile::units`]. In the file it is the last unit before the function.
    #[serde(skip)]
    pub unit: usize,
    pub code: Code,
    pub exact: bool,
    /// How often each of [`Code::blocks`] was reached.
    pub blocks: Vec<Count>,
    /// How often each of [`Code::edges`] was followed.
    pub edges: Vec<Count>,
    /// One for each of [`Code::loops`].
    pub loops: Vec<LoopCounts>,
    #[serde(rename = "cuts", default, skip_serializing_if = "Vec::is_empty")]
    pub partial_blocks: Vec<PartialBlock>,
    /// Keyed by the instruction that was about to run, which follows the one that took the time.
    /// An instruction may appear more than once.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub samples: Vec<(InstructionId, Samples)>,
    #[serde(rename = "brackets", default, skip_serializing_if = "Vec::is_empty")]
    pub timestamp_estimates: Vec<TimestampEstimate>,
    /// In the order of the loops.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub histograms: Vec<Histograms>,
    /// Under `--time=labels`, the self time of each block. Otherwise empty.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub block_cycles: Vec<Cycles>,
    /// The counts of each thread slot, if the process had several. Later slots may be omitted.
    #[serde(rename = "lanes", default, skip_serializing_if = "Vec::is_empty")]
    pub thread_slots: Vec<SlotCounts>,
    /// In a profile of several runs, the time of blocks from samples or labels.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub block_batches: Vec<BatchTime>,
    /// In a profile of several runs, the time in the [`TimestampEstimate`]s of loops.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub loop_batches: Vec<BatchTime>,
    /// In a profile of several MPI ranks, the distribution of each loop's work across them.
    #[serde(rename = "spreads", default, skip_serializing_if = "Vec::is_empty")]
    pub rank_statistics: Vec<LoopRankStatistics>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize_tuple, Deserialize_tuple)]
pub struct LoopCounts {
    pub entries: Count,
    pub iterations: Count,
}

/// A block that a signal interrupted. `instruction` and the rest of its block ran `interruption_count` times less than
/// the block was entered. The count is negative in a child that a signal handler forked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize_tuple, Deserialize_tuple)]
pub struct PartialBlock {
    pub instruction: InstructionId,
    pub interruption_count: i64,
}

/// The inclusive time of a loop, from timestamps at its entries and exits.
#[derive(Clone, Copy, Debug, PartialEq, Serialize_tuple, Deserialize_tuple)]
pub struct TimestampEstimate {
    pub loop_id: LoopId,
    /// How many entries were timed.
    pub timed_entries: u64,
    /// The estimate for all entries.
    pub cycles: Cycles,
    /// The variance of `cycles` that results from the entries that were not timed.
    pub variance: f64,
    /// A bound on the error that the timestamps themselves cause.
    pub bias: Cycles,
    /// Timestamps cannot tell the kernel's part.
    #[serde(default, skip_serializing_if = "TimeParts::is_zero")]
    pub parts: TimeParts,
}

impl TimestampEstimate {
    pub(crate) fn add_values(&mut self, other: &TimestampEstimate) {
        self.timed_entries = self.timed_entries.saturating_add(other.timed_entries);
        self.cycles += other.cycles;
        self.variance = (self.variance + other.variance).min(MAX_VARIANCE);
        self.bias += other.bias;
        self.parts.add_values(&other.parts);
    }
}

/// The distributions of trip count and time over the timed entries of a loop.
#[derive(Clone, Debug, PartialEq, Eq, Serialize_tuple, Deserialize_tuple)]
pub struct Histograms {
    pub loop_id: LoopId,
    /// How many entries were timed.
    pub timed_entries: u64,
    /// Empty if the trip count of a single entry is unknown, as in a loop with several headers.
    pub trips: Vec<Bin>,
    /// Inclusive time, including time in the kernel.
    pub cycles: Vec<Bin>,
}

/// The entries whose values lie within about one power of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize_tuple, Deserialize_tuple)]
pub struct Bin {
    /// Each timed entry is weighted with the untimed entries before it.
    pub entries: u64,
    pub sum: u64,
    pub min: u64,
    pub max: u64,
}

/// The counts and times of one function in one thread slot.
#[derive(Clone, Debug, PartialEq, Eq, Serialize_tuple, Deserialize_tuple)]
pub struct SlotCounts {
    /// An index into the concatenated thread slots of [`Profile::processes`]. With several runs, slot 0 has each loop's
    /// counts from the thread with most iterations in each run, and so on.
    pub slot: u32,
    /// Empty in a merged profile.
    pub blocks: Vec<Count>,
    pub loops: Vec<LoopCounts>,
    /// The inclusive time of each loop. Empty if it is unknown.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub loop_cycles: Vec<Cycles>,
}

/// The time of a block or loop in one batch of consecutive runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize_tuple, Deserialize_tuple)]
pub struct BatchTime {
    /// The id of the block or loop.
    pub id: u32,
    /// The [`Process::repetition`] of a run in the batch.
    pub run: u32,
    pub cycles: Cycles,
}

/// The distribution of a loop's work across the ranks that executed it, in constant space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize_tuple, Deserialize_tuple)]
pub struct LoopRankStatistics {
    pub loop_id: LoopId,
    /// How many processes ran it.
    pub process_count: u64,
    /// `None` if a rank's count is withheld.
    pub iterations: Option<RankStatistics>,
    /// Self time. `None` if a rank has none for the loop.
    pub cycles: Option<RankStatistics>,
}

/// One value, aggregated across MPI ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize_tuple, Deserialize_tuple)]
pub struct RankStatistics {
    pub sum: u64,
    pub min: u64,
    pub max: u64,
    /// The rank whose value is `max`.
    pub max_rank: u32,
}
