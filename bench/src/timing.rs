//! Measures run time with instrcc and with other profilers, relative to the plain build.
//!
//! On a shared machine, the median of a few long runs has an error of 5%. The mean of the fastest of many short runs,
//! in shuffled order on one core, is reproducible to about 1%.

use crate::cache::BuildConfig;
use crate::process::{self, Outcome};
use crate::toolchain::Compiler::{Clang, Clang22, Gcc};
use crate::toolchain::Probes;
use crate::workload::Workload;
use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use instrcc_profile::model::code::Level;
use rayon::prelude::*;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fmt, io, mem};

const MAX_FASTEST_RUNS: usize = 4;
const RUN_TIMEOUT: Duration = Duration::from_secs(600);

/// A column of the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Variant {
    /// Plain gcc
    Gcc,
    /// Plain gcc again: its deviation from 1 measures the noise
    Control,
    /// instrcc --time=off gcc
    Off,
    /// instrcc gcc
    Auto,
    /// gcc -fprofile-arcs
    Gcov,
    /// The plain gcc build under valgrind --tool=callgrind
    Callgrind,
    /// Plain clang
    Clang,
    /// clang -fprofile-generate -mllvm -disable-vp
    ClangPgo,
    /// instrcc --time=off clang
    ClangOff,
    /// Plain clang-22
    Clang22,
    /// clang-22 -fprofile-generate -mllvm -disable-vp
    Clang22Pgo,
    /// instrcc --level=ir --time=off clang-22
    IrOff,
    /// instrcc --level=ir clang-22
    IrAuto,
    /// instrcc --level=source --time=off clang-22
    SourceOff,
}

impl Variant {
    fn get_build_config(self) -> BuildConfig {
        match self {
            Self::Gcc | Self::Control | Self::Callgrind => BuildConfig::new(Gcc, Probes::None),
            Self::Off => BuildConfig::new(Gcc, Probes::TimeOff),
            Self::Auto => BuildConfig::new(Gcc, Probes::TimeAuto),
            Self::Gcov => BuildConfig::with_compiler_counters(Gcc),
            Self::Clang => BuildConfig::new(Clang, Probes::None),
            Self::ClangPgo => BuildConfig::with_compiler_counters(Clang),
            Self::ClangOff => BuildConfig::new(Clang, Probes::TimeOff),
            Self::Clang22 => BuildConfig::new(Clang22, Probes::None),
            Self::Clang22Pgo => BuildConfig::with_compiler_counters(Clang22),
            Self::IrOff => {
                BuildConfig { instrumentation_level: Level::Ir, ..BuildConfig::new(Clang22, Probes::TimeOff) }
            }
            Self::IrAuto => {
                BuildConfig { instrumentation_level: Level::Ir, ..BuildConfig::new(Clang22, Probes::TimeAuto) }
            }
            Self::SourceOff => {
                BuildConfig { instrumentation_level: Level::Source, ..BuildConfig::new(Clang22, Probes::TimeOff) }
            }
        }
    }

    fn create_command(self, program: &Path) -> Command {
        if self != Self::Callgrind {
            return Command::new(program);
        }
        let mut command = Command::new("valgrind");
        command.args(["--quiet", "--tool=callgrind"]).arg(program);
        command
    }

    fn get_baseline(self) -> Self {
        match self.get_build_config().compiler {
            Gcc => Self::Gcc,
            Clang => Self::Clang,
            Clang22 => Self::Clang22,
        }
    }

    fn get_heading(self) -> &'static str {
        match self {
            Self::Gcc => "gcc",
            Self::Control => "gcc again",
            Self::Off => "instrcc `--time=off`",
            Self::Auto => "instrcc",
            Self::Gcov => "`-fprofile-arcs`",
            Self::Callgrind => "callgrind",
            Self::Clang => "clang",
            Self::ClangPgo | Self::Clang22Pgo => "`-fprofile-generate`",
            Self::Clang22 => "clang 22",
            Self::IrOff => "`--level=ir --time=off`",
            Self::IrAuto => "`--level=ir`",
            Self::SourceOff => "`--level=source --time=off`",
            Self::ClangOff => "instrcc `--time=off` clang",
        }
    }
}

/// Displays as Markdown: plain builds in milliseconds, and the other variants as ratios to them.
pub struct Table {
    variants: Vec<Variant>,
    /// For each program, the run time of each variant in seconds.
    rows: Vec<(&'static str, Vec<f64>)>,
}

/// Times `variants` and their baselines. With `two_threads`, each workload runs on two threads concurrently.
pub fn measure_run_times(
    workloads: &[&Workload],
    variants: &[Variant],
    scale: u32,
    rounds: u32,
    two_threads: bool,
) -> Result<Table> {
    let with_baseline = |&variant: &Variant| [variant.get_baseline(), variant];
    let mut variants: Vec<_> = variants.iter().flat_map(with_baseline).collect();
    variants.sort();
    variants.dedup();

    eprintln!("building");
    // The variants of one workload are built sequentially, because `Control` and `Gcc` share a build directory.
    let build_variants = |workload: &&Workload| -> Result<Vec<PathBuf>> {
        let build_variant = |variant: &Variant| {
            Ok(BuildConfig { two_threads, ..variant.get_build_config() }.build_workload(workload)?.program)
        };
        variants.iter().map(build_variant).collect()
    };
    let programs: Vec<_> = workloads.par_iter().map(build_variants).collect::<Result<_>>()?;

    if !two_threads {
        pin_to_current_core()?;
    }
    let mut rows = Vec::new();
    for (workload, programs) in workloads.iter().zip(&programs) {
        eprintln!("timing {}", workload.name);
        rows.push((workload.name, time_programs(programs, &variants, scale, rounds)?));
    }
    Ok(Table { variants, rows })
}

/// Returns the run time of each of `programs` in seconds. All must have the status and output of the first.
fn time_programs(programs: &[PathBuf], variants: &[Variant], scale: u32, rounds: u32) -> Result<Vec<f64>> {
    let temporary_directory = tempfile::tempdir()?;
    let run_program = |index: usize| -> Result<Outcome> {
        let mut command = variants[index].create_command(&programs[index]);
        command.arg(scale.to_string()).current_dir(&temporary_directory);
        let outcome = process::run_with_timeout(&mut command, RUN_TIMEOUT)?;
        // Threads print in any order.
        let mut lines: Vec<_> = outcome.stdout.lines().collect();
        lines.sort_unstable();
        Ok(Outcome { stdout: lines.join("\n"), ..outcome })
    };
    let plain = run_program(0)?;
    plain.clone().into_stdout()?;

    let mut seconds = vec![Vec::new(); programs.len()];
    let mut order: Vec<_> = (0..programs.len()).collect();
    for _ in 0..rounds {
        fastrand::shuffle(&mut order);
        for &index in &order {
            let start_time = Instant::now();
            let outcome = run_program(index)?;
            seconds[index].push(start_time.elapsed().as_secs_f64());
            (outcome.ensure_same_as(&plain)).with_context(|| programs[index].display().to_string())?;
        }
    }
    Ok(seconds.into_iter().map(average_fastest_runs).collect())
}

fn average_fastest_runs(mut seconds: Vec<f64>) -> f64 {
    seconds.sort_by(f64::total_cmp);
    seconds.truncate((seconds.len() / 4).clamp(1, MAX_FASTEST_RUNS));
    seconds.iter().sum::<f64>() / seconds.len() as f64
}

/// Pins this thread, and therefore its child processes, to its current core.
fn pin_to_current_core() -> Result<()> {
    // SAFETY: an all-zero `cpu_set_t` is the empty set, and the size argument is that of `cores`.
    let status = unsafe {
        let mut cores: libc::cpu_set_t = mem::zeroed();
        libc::CPU_SET(libc::sched_getcpu().try_into()?, &mut cores);
        libc::sched_setaffinity(0, size_of_val(&cores), &cores)
    };
    ensure!(status == 0, "sched_setaffinity failed: {}", io::Error::last_os_error());
    Ok(())
}

impl Table {
    fn write_row(&self, formatter: &mut fmt::Formatter, name: &str, seconds: &[f64]) -> fmt::Result {
        write!(formatter, "| {name} |")?;
        let mut baseline_seconds = f64::NAN;
        // `Variant` orders each baseline directly before the variants that are compared with it.
        for (&variant, &seconds) in self.variants.iter().zip(seconds) {
            if variant == variant.get_baseline() {
                baseline_seconds = seconds;
                write!(formatter, " {:.0} ms |", seconds * 1e3)?;
            } else {
                write!(formatter, " {:.3} |", seconds / baseline_seconds)?;
            }
        }
        writeln!(formatter)
    }

    fn compute_geometric_mean(&self, column: usize) -> f64 {
        let logarithms = self.rows.iter().map(|(_, seconds)| seconds[column].ln());
        (logarithms.sum::<f64>() / self.rows.len() as f64).exp()
    }
}

impl fmt::Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let headings: Vec<_> = self.variants.iter().map(|variant| variant.get_heading()).collect();
        writeln!(formatter, "| Program | {} |", headings.join(" | "))?;
        writeln!(formatter, "|---|{}", "---:|".repeat(headings.len()))?;
        for (name, seconds) in &self.rows {
            self.write_row(formatter, name, seconds)?;
        }
        let means: Vec<_> = (0..headings.len()).map(|column| self.compute_geometric_mean(column)).collect();
        self.write_row(formatter, "**geometric mean**", &means)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ignores_slow_runs() {
        assert_eq!(average_fastest_runs(vec![9.0, 1.0, 4.0, 3.0, 50.0, 5.0, 6.0, 7.0]), 2.0);
    }

    #[test]
    fn compares_variant_with_same_compiler() {
        use Variant::{ClangOff, Off};
        let table = Table {
            variants: vec![Variant::Gcc, Off, Variant::Clang, ClangOff],
            rows: vec![("a", vec![0.1, 0.1, 0.2, 0.4]), ("b", vec![0.1, 0.4, 0.2, 0.1])],
        };
        let means = "| **geometric mean** | 100 ms | 2.000 | 200 ms | 1.000 |\n";
        assert!(table.to_string().ends_with(means), "{table}");
    }
}
