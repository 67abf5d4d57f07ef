//! Pairs the values that profiles report for a phase with the plain build's.

use super::phase_times::{PhaseTime, PhaseTimes};
use super::statistics::{compute_mean, compute_median};
use anyhow::{Context, Result};
use instrcc_bench::report::Report;

pub struct ProfiledRun {
    pub report: Report,
    /// The program's own measurement in the profiled run, if the profile has only one run.
    pub instrumented_times: Option<PhaseTimes>,
}

/// A reported share and its 95% margin of error, in percent.
#[derive(Clone, Copy)]
pub struct Interval {
    pub share: f64,
    pub half_width: f64,
}

/// What one profile reports for one phase. A value is `None` if its row has no time.
pub struct Estimate {
    pub function_interval: Option<Interval>,
    pub loop_interval: Option<Interval>,
    pub cycles_per_iteration: Option<f64>,
    /// The plain build's nanoseconds per iteration, times this profile's core frequency.
    pub true_cycles_per_iteration: f64,
}

pub struct PhaseComparison {
    pub name: String,
    /// The median of the plain runs, in percent.
    pub true_share: f64,
    /// Each plain run's share minus `true_share`.
    pub plain_share_errors: Vec<f64>,
    /// The relative error of each plain run's time against the median, in percent.
    pub plain_time_errors: Vec<f64>,
    /// One per profile.
    pub estimates: Vec<Estimate>,
    /// The median time in the instrumented runs over that in the plain runs.
    pub slowdown: Option<f64>,
}

impl PhaseComparison {
    pub fn new(phase_index: usize, plain_runs: &[PhaseTimes], profiled_runs: &[ProfiledRun]) -> Result<Self> {
        let plain_shares = plain_runs.iter().map(|run| run.get_share(phase_index));
        let plain_ns = plain_runs.iter().map(|run| run.get_ns_per_call(phase_index));
        let medians = compute_median(plain_shares.clone()).zip(compute_median(plain_ns.clone()));
        let (true_share, true_ns) = medians.context("expected at least one plain run")?;
        let phase = &plain_runs[0].phases[phase_index];
        let estimates = profiled_runs.iter().map(|run| Estimate::new(&run.report, phase, true_ns));
        let instrumented_runs = profiled_runs.iter().filter_map(|run| run.instrumented_times.as_ref());
        Ok(Self {
            name: phase.name.clone(),
            true_share,
            plain_share_errors: plain_shares.map(|share| share - true_share).collect(),
            plain_time_errors: plain_ns.map(|ns| compute_relative_error(ns, true_ns)).collect(),
            estimates: estimates.collect::<Result<_>>().with_context(|| format!("in phase {}", phase.name))?,
            slowdown: compute_median(instrumented_runs.map(|run| run.get_ns_per_call(phase_index) / true_ns)),
        })
    }
}

impl Estimate {
    fn new(report: &Report, phase: &PhaseTime, true_ns_per_call: f64) -> Result<Self> {
        let cycles_per_percent = report.profiled_cycles.context("expected `profiled_cycles` in the report")? / 100.0;
        let frequencies = report.processes.iter().map(|process| process.core_hz as f64).filter(|&hz| hz > 0.0);
        let core_hz = compute_mean(frequencies).context("expected a process with `core_hz` above 0")?;
        let function = report.functions.iter().find(|row| row.symbol == phase.name);
        let function = function.context("expected a row in `functions`")?;
        // An unrolled or vectorized loop can have a remainder loop at the same depth.
        let candidates = report.get_loops(&phase.name).filter(|row| row.depth == phase.loop_depth);
        let hot_loop = (candidates.max_by_key(|row| row.iterations))
            .with_context(|| format!("expected a loop of depth {}", phase.loop_depth))?;
        let (iterations, calls) = hot_loop.iterations.zip(function.calls).context("expected exact counts")?;
        let create_interval = |cycles: Option<f64>, error: Option<f64>| {
            Some(Interval { share: cycles? / cycles_per_percent, half_width: error? / cycles_per_percent })
        };
        Ok(Self {
            function_interval: create_interval(function.total_cycles, function.total_error),
            loop_interval: create_interval(hot_loop.total_cycles, hot_loop.total_error),
            cycles_per_iteration: hot_loop.cycles_per_iteration,
            true_cycles_per_iteration: true_ns_per_call * calls as f64 / iterations as f64 * core_hz / 1e9,
        })
    }

    /// The relative error of `cycles_per_iteration`, in percent.
    pub fn get_cycles_error(&self) -> Option<f64> {
        self.cycles_per_iteration.map(|cycles| compute_relative_error(cycles, self.true_cycles_per_iteration))
    }
}

/// In percent.
fn compute_relative_error(value: f64, true_value: f64) -> f64 {
    100.0 * (value / true_value - 1.0)
}
