//! Measures costs other than probe overhead: build time, startup and exit, memory, and the subcommands.

mod generated;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use generated::ProgramShape;
use instrcc_bench::process::run_checked;
use instrcc_bench::workload::Workload;
use instrcc_bench::workspace;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Instant;

const RUN_COUNT: usize = 21;
const SHAPES: [ProgramShape; 6] = [
    ProgramShape::Functions(2_500),
    ProgramShape::Functions(25_000),
    ProgramShape::Blocks(10_000),
    ProgramShape::Blocks(100_000),
    ProgramShape::Depth(20),
    ProgramShape::Depth(200),
];

#[derive(Clone, Copy, ValueEnum)]
pub enum CostCategory {
    /// Build SQLite and Lua, plain and under instrcc
    Builds,
    /// Startup and exit, memory, and the subcommands, on the programs from `costs builds`
    Runs,
    /// The time and memory of merging many profiles
    Merging,
    /// Generated programs, each at two sizes
    Scaling,
}

impl CostCategory {
    pub fn measure_costs(self) -> Result<()> {
        fs::create_dir_all(get_output_directory()?)?;
        let instrcc = workspace::get_instrcc_path()?.to_str().context("instrcc's path is not UTF-8")?;
        match self {
            Self::Builds => measure_builds(instrcc),
            Self::Runs => measure_runs(instrcc),
            Self::Merging => measure_merging(instrcc),
            Self::Scaling => measure_scaling(instrcc),
        }
    }
}

fn measure_builds(instrcc: &str) -> Result<()> {
    println!("| CPU time of the build | Plain | instrcc | Ratio |\n|---|---:|---:|---:|");
    for name in ["lua", "sqlite"] {
        let workload = Workload::from_name(name)?;
        let mut inputs = workload.get_flags()?;
        inputs.extend(workload.list_sources()?.iter().map(|source| source.display().to_string()));
        let inputs: Vec<_> = inputs.iter().map(String::as_str).collect();
        let measure_build = |compiler: &[&str], program| {
            measure_usage(&[compiler, &inputs, &["-O2", "-g", "-lm", "-o", program]].concat())
        };
        let plain_name = format!("{name}-plain");
        // Concurrent builds see the same machine load.
        let (plain, instrumented) =
            rayon::join(|| measure_build(&["gcc"], &plain_name), || measure_build(&[instrcc, "gcc"], name));
        let (plain, instrumented) = (plain?.cpu_seconds, instrumented?.cpu_seconds);
        println!("| {name} | {plain:.1} s | {instrumented:.1} s | {:.3} |", instrumented / plain);
    }
    Ok(())
}

fn measure_runs(instrcc: &str) -> Result<()> {
    ensure!(get_output_directory()?.join("sqlite").exists(), "run `costs builds` first");
    fs::write(get_output_directory()?.join("empty.c"), "int main(void) { return 0; }\n")?;
    println!("| What | Plain | instrcc |\n|---|---:|---:|");
    let build = ["gcc", "-O2", "-g", "empty.c", "-o"];
    let (plain, instrumented) =
        ([&build[..], &["empty-plain"]].concat(), [&[instrcc], &build[..], &["empty"]].concat());
    println!(
        "| Building an empty C program | {:.1} ms | {:.1} ms |",
        measure_median_ms(&plain, RUN_COUNT)?,
        measure_median_ms(&instrumented, RUN_COUNT)?
    );
    for (description, name, scale, run_count) in [
        ("Running it", "empty", "1", RUN_COUNT),
        ("SQLite at 1% of its work", "sqlite", "1", RUN_COUNT),
        ("Lua at 100%", "lua", "100", 1),
        ("Lua at 3000%", "lua", "3000", 1),
        ("SQLite at 100%", "sqlite", "100", 2),
    ] {
        let [plain, instrumented] =
            ["-plain", ""].map(|suffix| measure_time_and_memory(&[&format!("./{name}{suffix}"), scale], run_count));
        println!("| {description} | {} | {} |", plain?, instrumented?);
    }
    for subcommand in [
        "report",
        "report --format json",
        "annotate",
        "diff",
        "export --format pprof -o exported",
        "export --format callgrind -o exported",
        "export --format folded -o exported",
    ] {
        let arguments: Vec<_> = [instrcc].into_iter().chain(subcommand.split(' ')).collect();
        println!("| `{subcommand}` | | {} |", measure_time_and_memory(&arguments, RUN_COUNT)?);
    }
    Ok(())
}

fn measure_merging(instrcc: &str) -> Result<()> {
    fs::write(get_output_directory()?.join("merged.s"), ProgramShape::Functions(100).generate_assembly())?;
    time_command(&[instrcc, "gcc", "merged.s", "-o", "merged"])?;
    let names: Vec<_> = (0..1000).map(|index| format!("part{index}.out")).collect();
    for name in &names {
        time_command(&["./merged"])?;
        fs::rename(get_output_directory()?.join("prof.out"), get_output_directory()?.join(name))?;
    }
    println!(
        "| Profiles of {} kB | Merging |\n|---|---:|",
        fs::metadata(get_output_directory()?.join(&names[0]))?.len() / 1000
    );
    for count in [1, 100, names.len()] {
        let arguments =
            [instrcc, "merge", "-o", "sum.out"].into_iter().chain(names[..count].iter().map(String::as_str));
        println!("| {count} | {} |", measure_usage(&Vec::from_iter(arguments))?);
    }
    names.iter().try_for_each(|name| Ok(fs::remove_file(get_output_directory()?.join(name))?))
}

fn measure_scaling(instrcc: &str) -> Result<()> {
    println!("| Program | Build | Run and exit | `report` |\n|---|---:|---:|---:|");
    for shape in SHAPES {
        fs::write(get_output_directory()?.join("generated.s"), shape.generate_assembly())?;
        let build = measure_usage(&[instrcc, "gcc", "generated.s", "-o", "generated"])?;
        let run_usage = measure_usage(&["./generated"])?;
        let report = measure_usage(&[instrcc, "report"])?;
        let profile = fs::read_to_string(get_output_directory()?.join("prof.out"))?;
        ensure!(!profile.contains("NOT INSTRUMENTED"), "{}: expected all code to be instrumented", shape.format_name());
        println!("| {} | {build} | {run_usage} | {report} |", shape.format_name());
    }
    Ok(())
}

fn get_output_directory() -> Result<PathBuf> {
    Ok(workspace::get_target_directory()?.join("costs"))
}

fn create_command(arguments: &[&str]) -> Result<Command> {
    let mut command = Command::new(arguments[0]);
    command.args(&arguments[1..]).current_dir(get_output_directory()?);
    Ok(command)
}

/// Runs a command, and returns its wall-clock time in milliseconds.
fn time_command(arguments: &[&str]) -> Result<f64> {
    let mut command = create_command(arguments)?;
    let start = Instant::now();
    let status = command.stdout(Stdio::null()).status()?;
    ensure!(status.success(), "{command:?} failed with {status}");
    Ok(start.elapsed().as_secs_f64() * 1e3)
}

fn measure_median_ms(arguments: &[&str], run_count: usize) -> Result<f64> {
    let mut times = (0..run_count).map(|_| time_command(arguments)).collect::<Result<Vec<_>>>()?;
    times.sort_by(f64::total_cmp);
    Ok(times[run_count / 2])
}

fn measure_time_and_memory(arguments: &[&str], run_count: usize) -> Result<String> {
    Ok(format!("{:.1} ms, {:.1} MB", measure_median_ms(arguments, run_count)?, measure_usage(arguments)?.peak_mb))
}

struct ResourceUsage {
    cpu_seconds: f64,
    peak_mb: f64,
}

impl std::fmt::Display for ResourceUsage {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{:.2} s, {:.0} MB", self.cpu_seconds, self.peak_mb)
    }
}

/// Measures through GNU time, because a direct child's peak RSS would start at this process's RSS.
fn measure_usage(arguments: &[&str]) -> Result<ResourceUsage> {
    let log = tempfile::NamedTempFile::new()?;
    run_checked(create_command(&["time", "--format=%U %S %M", "--output"])?.arg(log.path()).args(arguments))?;
    let values = fs::read_to_string(&log)?.split_whitespace().map(str::parse).collect::<Result<Vec<f64>, _>>()?;
    let [user, system, peak_kib] = values[..] else {
        anyhow::bail!("expected three numbers from GNU time, got {values:?}")
    };
    Ok(ResourceUsage { cpu_seconds: user + system, peak_mb: peak_kib * 1024.0 / 1e6 })
}
