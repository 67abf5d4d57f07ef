//! Totals of a whole profile.

use crate::model::code::TimeMode;
use crate::model::{Cycles, Function, Nanoseconds, Pass, Process, Profile, Sampler, Samples, sum_saturating};
use rustc_hash::FxHashSet;

/// The samples of a profile are ignored if it has fewer than this.
pub const MIN_SAMPLE_COUNT: u64 = 20;

/// Sums over all processes and runs of a profile.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    pub pass: Pass,
    pub exact: bool,
    /// Why some counts are not exact, without duplicates.
    pub inexact_reasons: Vec<String>,
    /// How many runs of `--repeat` were added up.
    pub run_count: u64,
    pub thread_count: u64,
    pub wall_ns: Nanoseconds,
    pub cpu_ns: Nanoseconds,
    pub kernel_ns: Nanoseconds,
    /// The CPU time of all processes, or `None` if nothing was timed.
    pub cpu_cycles: Option<Cycles>,
    /// The denominator of all time shares: `cpu_cycles` without the time in instrcc's runtime and probes.
    pub program_cycles: Option<Cycles>,
    /// All samples, including `library_samples` and `runtime_samples`.
    pub samples: Samples,
    /// Whether there are enough samples, and all are from the timer.
    pub is_sampled_by_timer: bool,
    pub library_samples: Samples,
    pub runtime_samples: Samples,
    /// The estimated time of all inline probes, and a bound on its error.
    pub probe_effect: Cycles,
    pub probe_error: Cycles,
    /// Time that no sample represents. It is in no row, and in no row's error.
    pub unsampled_cycles: Cycles,
    /// Time outside instrumented code under `--time=labels`.
    pub library_cycles: Cycles,
    /// The highest cost of a timestamp probe in any process.
    pub probe_cycles: Cycles,
    /// The largest resolution of the timestamp clock in any process, in cycles.
    pub step_cycles: f64,
    /// The time modes of the code that ran.
    pub modes: Vec<TimeMode>,
}

impl Summary {
    pub(crate) fn new(profile: &Profile) -> Self {
        let iter_processes = || profile.processes.iter();
        let iter_functions = || profile.functions.iter();

        let get_time_mode = |function: &Function| profile.units[function.unit].time_mode;

        let mut seen = FxHashSet::default();
        let inexact_reasons = iter_processes().flat_map(|process| &process.inexact_reasons);
        let mut inexact_reasons: Vec<_> = inexact_reasons.filter(|reason| seen.insert(*reason)).cloned().collect();
        match iter_processes().map(|process| u64::from(process.missing_process_count)).sum::<u64>() {
            0 => {}
            1 => inexact_reasons.insert(0, "Work is MISSING: 1 process left no complete profile.".into()),
            count => inexact_reasons.insert(0, format!("Work is MISSING: {count} processes left no complete profile.")),
        }
        let runs: FxHashSet<_> = iter_processes().map(|process| process.repetition).collect();
        let timed = iter_processes().any(|process| process.core_hz > 0);
        let pass = profile.get_pass();
        let mut summary = Self {
            pass,
            exact: pass.has_counts() && inexact_reasons.is_empty() && iter_functions().all(|function| function.exact),
            inexact_reasons,
            run_count: runs.len().max(1) as u64,
            thread_count: sum_saturating(profile.iter_thread_slots().map(|(_, slot)| slot.thread_count)),
            wall_ns: iter_processes().map(|process| process.wall_ns).sum(),
            cpu_ns: iter_processes().map(|process| process.cpu_ns).sum(),
            kernel_ns: iter_processes().map(|process| process.kernel_ns).sum(),
            cpu_cycles: timed.then(|| iter_processes().map(Process::get_cpu_cycles).sum()),
            unsampled_cycles: iter_processes().map(|process| process.unsampled_cycles).sum(),
            probe_effect: iter_processes().map(|process| process.probe_effect).sum(),
            probe_error: iter_processes().map(|process| process.probe_error).sum(),
            library_cycles: iter_processes().map(|process| process.library_cycles).sum(),
            probe_cycles: iter_processes().map(|process| process.probe_cycles).max().unwrap_or_default(),
            step_cycles: iter_processes()
                .map(|process| process.core_hz as f64 / process.tsc_hz.max(1) as f64)
                .fold(0.0, f64::max),
            modes: [TimeMode::Auto, TimeMode::Labels, TimeMode::Off]
                .into_iter()
                .filter(|&mode| iter_functions().any(|function| get_time_mode(function) == mode))
                .collect(),
            ..Self::default()
        };
        for process in iter_processes() {
            summary.library_samples.add_values(&process.library_samples);
            summary.runtime_samples.add_values(&process.runtime_samples);
        }
        let in_code = iter_functions().flat_map(|function| &function.samples);
        let outside_code = [&summary.library_samples, &summary.runtime_samples];
        for samples in in_code.map(|(_, samples)| samples).chain(outside_code) {
            summary.samples.add_values(samples);
        }
        summary.is_sampled_by_timer =
            summary.is_sampled() && iter_processes().all(|process| process.sampler == Sampler::Timer);
        summary.program_cycles = if summary.modes == [TimeMode::Labels] {
            let in_code = iter_functions().flat_map(|function| &function.block_cycles);
            Some(in_code.copied().chain([summary.library_cycles]).sum())
        } else {
            summary.cpu_cycles.map(|cycles| cycles - summary.runtime_samples.to_cycles() - summary.probe_effect)
        };
        summary
    }

    /// Whether the profile has at least [`MIN_SAMPLE_COUNT`] samples.
    pub fn is_sampled(&self) -> bool {
        self.samples.count >= MIN_SAMPLE_COUNT
    }

    /// The part of `program_cycles` that was spent in the kernel. The kernel's own account includes instrcc's system
    /// calls, so it counts only for time that is neither sampled in user mode nor known to be unsampled.
    pub fn estimate_kernel_cycles(&self) -> Option<Cycles> {
        let total = self.program_cycles?;
        let sampled = self.samples.parts.kernel - self.runtime_samples.parts.kernel;
        let user = self.samples.to_cycles() - self.runtime_samples.to_cycles() - sampled;
        let accounted = total.to_f64() * self.kernel_ns.0 as f64 / self.cpu_ns.0.max(1) as f64;
        Some(sampled.max(Cycles(accounted as u64).min(total - user - self.unsampled_cycles)))
    }

    /// `samples`, scaled up to include the unsampled time.
    pub(crate) fn extrapolate_samples(&self) -> Samples {
        let cycles = self.samples.weight.max(self.cpu_cycles.map_or(0, |cycles| (cycles - self.probe_effect).0));
        let variance = self.samples.variance * cycles as f64 / self.samples.weight.max(1) as f64;
        Samples { weight: cycles, variance, ..self.samples }
    }

    pub(crate) fn get_mean_period(&self) -> f64 {
        self.samples.weight as f64 / self.samples.count.max(1) as f64
    }
}

impl Process {
    pub(crate) fn get_cpu_cycles(&self) -> Cycles {
        self.cpu_ns.to_cycles(self.core_hz)
    }
}
