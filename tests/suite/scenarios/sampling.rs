//! Samples go to the code, the thread and the call site that spent the time.
//!
//! Each share is compared with the program's own CPU clock. Its code has few probes, so they do not change the shares.

use super::{BAD_INPUT_STATUS, WORK_PROGRAM, get_number, get_rows, read_json_report};
use crate::sandbox::Sandbox;
use anyhow::{Context, Result, ensure};
use instrcc_bench::toolchain::Probes;
use serde_json::Value;

scenarios![
    charges_kernel_time_to_its_cause,
    does_not_alias_with_paced_program,
    times_each_thread_and_call_site,
    samples_after_first_cancellation,
    states_time_of_plain_threads_once,
    follows_requested_rate,
    marks_loop_that_probes_slow,
];

const LAUNCHERS: [&str; 2] = ["", "./deny_perf"];

fn build_with_launcher(sandbox: &Sandbox, arguments: &str) -> Result<()> {
    sandbox.build_with_probes(Probes::None, "deny_perf.c -o deny_perf")?;
    sandbox.build_instrumented_program(&format!("-O2 -pthread {arguments} -o app"))
}

/// Each line of `stdout` has a function and its CPU time. Twice the 95% error is exceeded once in 10,000 rows.
fn ensure_shares_match(report: &Value, table: &str, stdout: &str) -> Result<()> {
    let mut rows = Vec::new();
    for (symbol, cpu_ns) in stdout.lines().filter_map(|line| line.split_once(' ')) {
        let [cycles, error] = ["total_cycles", "total_error"].map(|field| get_number(report, table, symbol, field));
        rows.push((symbol, cpu_ns.parse::<f64>()?, cycles?, error?));
    }
    let (all_ns, all_cycles) = rows.iter().fold((0.0, 0.0), |sums, row| (sums.0 + row.1, sums.1 + row.2));
    ensure!(rows.len() == 3, "{stdout}");
    for (symbol, cpu_ns, cycles, error) in rows {
        let expected = cpu_ns / all_ns * all_cycles;
        ensure!(
            (cycles - expected).abs() <= 2.0 * error,
            "{symbol} has {cycles} ± {error} cycles, expected {expected}"
        );
    }
    Ok(())
}

fn charges_kernel_time_to_its_cause(sandbox: &Sandbox) -> Result<()> {
    build_with_launcher(sandbox, "kernel_and_user.c")?;
    for launcher in LAUNCHERS {
        let stdout = sandbox.run_checked(&format!("{launcher} ./app"))?;
        let report = read_json_report(sandbox, "")?;
        ensure_shares_match(&report, "functions", &stdout).context(launcher)?;
        for (symbol, expected) in [("touch_pages", 0.4..=1.0), ("read_zeros", 0.8..=1.0), ("multiply", 0.0..=0.2)] {
            let get_cycles = |field| get_number(&report, "functions", symbol, field);
            let kernel_share = get_cycles("total_kernel_cycles")? / get_cycles("total_cycles")?;
            ensure!(expected.contains(&kernel_share), "{launcher}: {kernel_share} of {symbol} is kernel time");
        }
        ensure!(sandbox.run_checked("instrcc report")?.contains("~kernel%"));
    }
    Ok(())
}

/// The program's period is that of the samples, and of the tick of many kernels.
fn does_not_alias_with_paced_program(sandbox: &Sandbox) -> Result<()> {
    build_with_launcher(sandbox, "paced_stages.c")?;
    for launcher in LAUNCHERS {
        let stdout = sandbox.run_checked(&format!("instrcc run --rate 250 {launcher} ./app"))?;
        let report = read_json_report(sandbox, "")?;
        // The tick may fall only in the program's sleep, and then just the loops have times.
        let table = if report["samples"].as_u64() < Some(20) { "loops" } else { "functions" };
        ensure_shares_match(&report, table, &stdout).context(launcher)?;
    }
    Ok(())
}

fn times_each_thread_and_call_site(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program("-O2 -pthread unequal_iterations.c -o app")?;
    for command in ["./app", "instrcc run --repeat 2 ./app"] {
        sandbox.run_checked(command)?;
        let report = read_json_report(sandbox, "--threads")?;
        let rows = Vec::from_iter(get_rows(&report, "threads").filter(|row| row["symbol"] == "run_steps"));
        let [slow, fast] = rows[..] else { anyhow::bail!("expected two rows: {rows:?}") };
        assert_eq!(slow["iterations"], fast["iterations"]);
        let get_ratio = |slow: &Value, fast: &Value| Some(slow.as_f64()? / fast.as_f64()?);
        let thread_ratio = get_ratio(&slow["cycles"], &fast["cycles"]).context("a thread has no time")?;
        let get_line = |line: u64| get_rows(&report, "lines").find(|row| row["line"] == line).context("no such line");
        let site_ratio =
            get_ratio(&get_line(27)?["total_cycles"], &get_line(22)?["total_cycles"]).context("no time")?;
        ensure!(
            [thread_ratio, site_ratio].iter().all(|ratio| (2.5..6.5).contains(ratio)),
            "{thread_ratio}, {site_ratio}"
        );
    }
    Ok(())
}

/// The C library then installs its own handler for the sampling signal.
fn samples_after_first_cancellation(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_with_probes(Probes::None, "-O2 -c plain_threads.c")?;
    sandbox.build_instrumented_program("-O2 -pthread beside_plain_threads.c plain_threads.o -o app")?;
    sandbox.run_checked("./app cancel")?;
    let report = read_json_report(sandbox, "")?;
    let share =
        get_number(&report, "functions", "work", "cycles")? / report["profiled_cycles"].as_f64().context("no time")?;
    ensure!(share > 0.8, "work has {share} of the time");
    Ok(())
}

fn states_time_of_plain_threads_once(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_with_probes(Probes::None, "-O2 -c plain_threads.c")?;
    sandbox.build_instrumented_program("-O2 -pthread beside_plain_threads.c plain_threads.o -o app")?;
    sandbox.run_checked("./app spin")?;
    let report = read_json_report(sandbox, "")?;
    let all_cycles = report["profiled_cycles"].as_f64().context("no time")?;
    let unsampled = report["processes"][0]["unsampled_cycles"].as_f64().context("no unsampled time")? / all_cycles;
    let error = get_number(&report, "functions", "main", "error")? / all_cycles;
    ensure!(
        (0.4..0.65).contains(&unsampled) && error < 0.05,
        "{unsampled} is unsampled, and main has the error {error}"
    );
    ensure!(sandbox.run_checked("instrcc report")?.contains("no sample covers"));
    Ok(())
}

fn follows_requested_rate(sandbox: &Sandbox) -> Result<()> {
    build_with_launcher(sandbox, "kernel_and_user.c")?;
    for launcher in LAUNCHERS {
        sandbox.run_checked(&format!("instrcc run --rate 50 {launcher} ./app"))?;
        let report = read_json_report(sandbox, "")?;
        let cpu_ns = report["processes"][0]["cpu_ns"].as_f64().context("no CPU time")?;
        let rate = report["samples"].as_f64().context("no samples")? * 1e9 / cpu_ns;
        ensure!((15.0..95.0).contains(&rate), "{launcher}: {rate} samples a second");
    }
    sandbox.build_instrumented_program(&format!("{WORK_PROGRAM} -o app"))?;
    assert_eq!(sandbox.run_command("instrcc run --rate 0 ./app 1")?.status.code(), Some(BAD_INPUT_STATUS));
    let outcome = sandbox.run_command("env INSTRCC_RATE=1k ./app 1")?;
    ensure!(outcome.status.success() && outcome.stderr.contains("INSTRCC_RATE=1k"), "{outcome:?}");
    Ok(())
}

fn marks_loop_that_probes_slow(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program("-O2 probe_bound.c -o app")?;
    sandbox.run_checked("./app")?;
    let report = read_json_report(sandbox, "")?;
    let get_row = |symbol| get_rows(&report, "functions").find(|row| row["symbol"] == symbol).context("no such row");
    let (short_loops, chain) = (get_row("run_short_loops")?, get_row("multiply_chain")?);
    ensure!(short_loops["perturbed"] == true && short_loops["probe_cycles"].as_u64() > Some(0), "{short_loops}");
    ensure!(chain["perturbed"] == false, "{chain}");
    let text = sandbox.run_checked("instrcc report --by function")?;
    let is_marked = |symbol| text.lines().any(|line| line.contains(symbol) && line.contains('!'));
    ensure!(is_marked("run_short_loops") && !is_marked("multiply_chain") && text.contains("--precise"), "{text}");
    Ok(())
}
