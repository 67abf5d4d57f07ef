//! The command line of the benchmarks and of the long-running checks.

mod accuracy;
mod costs;
mod diffs;
mod soak;

use anyhow::Result;
use clap::{Args, Parser, Subcommand, ValueEnum, value_parser};
use instrcc_bench::oracle;
use instrcc_bench::timing::{self, Variant};
use instrcc_bench::toolchain::Compiler;
use instrcc_bench::workload::{WORKLOADS, Workload};
use instrcc_profile::model::code::Level;
use rayon::prelude::*;
use std::process::ExitCode;

#[derive(Parser)]
#[command(about)]
struct Options {
    #[command(subcommand)]
    task: Task,
    /// The number of builds or checks that run in parallel
    #[arg(short, long, global = true, default_value_t = 2)]
    jobs: usize,
}

#[derive(Subcommand)]
enum Task {
    /// Measure run time without instrumentation, with instrcc, and with the compilers' profiling counters
    Time {
        #[command(flatten)]
        selection: Selection,
        /// The builds to time; their baselines are added [default: all but callgrind]
        #[arg(long, value_delimiter = ',')]
        variants: Vec<Variant>,
        /// The number of runs of each build
        #[arg(long, default_value_t = 19, value_parser = value_parser!(u32).range(1..))]
        rounds: u32,
        /// Run each program on two threads concurrently. sqlite, stencil, nbody and sparse are not thread-safe
        #[arg(long)]
        twice: bool,
    },
    /// Compare instrcc's time shares with those that the plain build of a program measures with its own CPU clocks
    Accuracy {
        /// The ways of profiling to measure, one after another
        #[arg(long = "mode", value_name = "MODE", value_delimiter = ',', default_value = "default")]
        modes: Vec<accuracy::Mode>,
        #[arg(long, value_enum, default_value = "gcc")]
        compiler: Compiler,
        /// The number of profiles per mode. Each takes about 2.5 s, or ten times that with labels or repetitions
        #[arg(long, default_value_t = 30, value_parser = value_parser!(u32).range(1..))]
        runs: u32,
    },
    /// Compare every instruction's count with callgrind's
    Oracle {
        #[command(flatten)]
        selection: Selection,
        #[arg(long, value_delimiter = ',', default_value = "gcc,clang")]
        compilers: Vec<Compiler>,
        /// `ir` and `source` require clang, and compare with a counter in every block instead of callgrind
        #[arg(long, default_value = "asm")]
        level: Level,
    },
    /// Compare random programs with their plain builds and with a counter in every block
    Soak {
        /// The number of programs to compare. Those that do not terminate within a second are not counted
        #[arg(default_value_t = 2000, value_parser = value_parser!(u32).range(1..))]
        count: u32,
        /// The first seed. A seed also selects the compiler, optimization level and time mode
        #[arg(long, default_value_t = 1)]
        first_seed: u32,
    },
    /// Check `instrcc diff` on edited, rebuilt and unchanged programs
    Diff {
        #[command(flatten)]
        selection: Selection,
        #[command(subcommand)]
        check: diffs::Check,
    },
    /// Measure the time and memory of builds, profile writing and reports
    Costs { part: costs::CostCategory },
    /// Print each driver's source and flags on a line, for linters
    Drivers,
}

#[derive(Args)]
struct Selection {
    /// The programs to use [default: all but wren, pcre2 and lz4]
    #[arg(long, value_delimiter = ',', value_parser = Workload::from_name)]
    programs: Vec<&'static Workload>,
    /// The amount of work in percent; 100 takes about 0.1 s
    #[arg(long, default_value_t = 100, value_parser = value_parser!(u32).range(1..))]
    scale: u32,
}

impl Selection {
    fn get_workloads(&self) -> Vec<&'static Workload> {
        if self.programs.is_empty() { WORKLOADS.iter().collect() } else { self.programs.clone() }
    }
}

fn main() -> Result<ExitCode> {
    let options = Options::parse();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(options.jobs);
    pool.build_global()?;
    let passed = match options.task {
        Task::Time { selection, mut variants, rounds, twice } => {
            if variants.is_empty() {
                variants.extend(Variant::value_variants().iter().filter(|&&variant| variant != Variant::Callgrind));
            }
            let selected_workloads = selection.get_workloads();
            let table = timing::measure_run_times(&selected_workloads, &variants, selection.scale, rounds, twice)?;
            print!("{table}");
            true
        }
        Task::Accuracy { modes, compiler, runs } => {
            modes.into_iter().try_for_each(|mode| accuracy::measure_accuracy(mode, compiler, runs))?;
            true
        }
        Task::Oracle { selection, compilers, level } => run_oracle(&selection, &compilers, level),
        Task::Soak { count, first_seed } => soak::run_soak_test(first_seed, count)?,
        Task::Diff { selection, check } => check.run_check(&selection.get_workloads(), selection.scale)?,
        Task::Costs { part } => part.measure_costs().map(|()| true)?,
        Task::Drivers => {
            for workload in Workload::iter_all() {
                let flags = workload.get_flags()?.into_iter();
                let flags: String = flags.map(|flag| format!("\t{flag}")).collect();
                println!("{}{flags}", workload.get_driver().display());
            }
            true
        }
    };
    Ok(ExitCode::from(u8::from(!passed)))
}

/// Prints a Markdown table of the compared counts, and returns whether all were equal.
fn run_oracle(selection: &Selection, compilers: &[Compiler], level: Level) -> bool {
    let checks: Vec<_> = (selection.get_workloads().into_iter())
        .flat_map(|workload| compilers.iter().map(move |&compiler| (workload, compiler)))
        .collect();
    let run_check = |&(workload, compiler): &(&Workload, Compiler)| match level {
        Level::Asm => oracle::check_workload(workload, compiler, selection.scale),
        Level::Ir | Level::Source => oracle::ir::check_workload(workload, compiler, level, selection.scale),
    };
    let results: Vec<_> = checks.par_iter().map(run_check).collect();

    println!("| Program | Compiler | Functions | Instructions | Executions |");
    println!("|---|---|---:|---:|---:|");
    for ((workload, compiler), result) in checks.iter().zip(&results) {
        let (name, compiler) = (workload.name, compiler.get_name());
        match result {
            Ok(summary) => println!(
                "| {name} | {compiler} | {} | {} | {} |",
                summary.functions, summary.instructions, summary.executions
            ),
            Err(error) => eprintln!("{name} built with {compiler}: {error:#}"),
        }
    }
    results.iter().all(Result::is_ok)
}
