//! Sampled perf events, off-CPU time, and the hardware cycle counter.

use super::{get_number, get_rows, read_json_report};
use crate::sandbox::Sandbox;
use anyhow::{Result, ensure};
use instrcc_bench::toolchain::Probes;

scenarios![
    attributes_page_faults_to_loop,
    reports_unavailable_events,
    attributes_off_cpu_time_to_loop,
    uses_hardware_counters,
    ignores_cycle_counter_of_other_core,
    leaves_out_events_in_handler,
];

const BUILD_ARGUMENTS: &str = "-O2 faults_and_sleep.c -o app";

fn attributes_page_faults_to_loop(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program(BUILD_ARGUMENTS)?;
    sandbox.run_checked("instrcc run --events=page-faults ./app")?;
    let report = read_json_report(sandbox, "")?;
    let get_faults = |symbol| get_number(&report, "loops", symbol, "event_page_faults");
    ensure!(
        (3600.0..4400.0).contains(&get_faults("touch_pages")?) && get_faults("run_cpu_loop")? < 300.0,
        "{}",
        report["loops"]
    );
    let text = sandbox.run_checked("instrcc report")?;
    let first_line = text.split_once("page-faults:").and_then(|(_, rest)| rest.split_once("LINES")?.1.lines().nth(1));
    ensure!(first_line.is_some_and(|line| line.contains("pages[page * 4096] = 1")), "{text}");
    Ok(())
}

fn reports_unavailable_events(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program(BUILD_ARGUMENTS)?;
    sandbox.build_with_probes(Probes::None, "deny_perf.c -o deny_perf")?;
    sandbox.run_checked("env INSTRCC_EVENTS=cache-misses,nonsense ./deny_perf ./app")?;
    for text in [sandbox.read_file("prof.out")?, sandbox.run_checked("instrcc report")?] {
        for expected_texts in [["cache-misses", "unavailable", "not allowed"], ["nonsense", "unavailable", "no event"]]
        {
            ensure!(text.lines().any(|line| expected_texts.iter().all(|expected| line.contains(expected))), "{text}");
        }
    }
    let report = read_json_report(sandbox, "")?;
    ensure!(get_rows(&report, "events").filter(|event| event["total"].is_null()).count() == 2, "{}", report["events"]);
    Ok(())
}

/// The program itself checks that sampling interrupts none of its sleeps.
fn attributes_off_cpu_time_to_loop(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program(BUILD_ARGUMENTS)?;
    sandbox.run_checked("instrcc run --wall ./app")?;
    let report = read_json_report(sandbox, "")?;
    let get_wait_ns = |table, symbol| get_number(&report, table, symbol, "event_wait");
    ensure!(
        get_wait_ns("loops", "sleep_in_loop")? > 100e6 && get_wait_ns("loops", "run_cpu_loop")? < 20e6,
        "{}",
        report["loops"]
    );
    ensure!(get_wait_ns("library_functions", "usleep")? == get_wait_ns("loops", "sleep_in_loop")?);
    ensure!(sandbox.run_checked("instrcc report")?.contains("WAITING"));
    sandbox.run_checked("./app")?;
    ensure!(!sandbox.run_checked("instrcc report")?.contains("WAITING"));
    Ok(())
}

fn uses_hardware_counters(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program("-O2 user_second.c -o app")?;
    sandbox.build_with_probes(Probes::None, "fake_counters.c -o fake_counters")?;
    sandbox.run_checked("./fake_counters ./app")?;
    let process = &sandbox.read_profile("prof.out")?.processes[0];
    ensure!(process.counted_cycles && (0.5e9..2e9).contains(&(process.core_hz as f64)), "{process:?}");
    ensure!(sandbox.run_checked("instrcc report")?.contains("Hz (counted)"));

    sandbox.build_instrumented_program("-O2 faults_and_sleep.c -o app")?;
    sandbox.run_checked("env INSTRCC_EVENTS=branch-misses,L1-icache-load-misses ./fake_counters ./app")?;
    let report = read_json_report(sandbox, "")?;
    for event in ["total_event_branch_misses", "total_event_L1_icache_load_misses"] {
        ensure!(get_number(&report, "functions", "main", event)? > 0.0, "{event}");
    }
    Ok(())
}

/// The counter covers only the first quarter of the run.
fn ignores_cycle_counter_of_other_core(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program("-O2 changes_processor.c -o app")?;
    sandbox.build_with_probes(Probes::None, "fake_counters.c -o fake_counters")?;
    let first_cpu = sandbox.run_checked("./app print")?;
    sandbox.run_checked(&format!("env COUNTED_CPU={first_cpu} ./fake_counters ./app"))?;
    let process = &sandbox.read_profile("prof.out")?.processes[0];
    ensure!(!process.counted_cycles, "{process:?}");
    Ok(())
}

/// Unwinding the deep stack takes longer than the period of the event, which counts nanoseconds.
fn leaves_out_events_in_handler(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program("-O2 shallow_and_deep.c -o app")?;
    sandbox.build_with_probes(Probes::None, "fake_counters.c -o fake_counters")?;
    sandbox.run_checked("env INSTRCC_EVENTS=cycles ./fake_counters ./app")?;
    let report = read_json_report(sandbox, "")?;
    let get_events = |symbol| get_number(&report, "functions", symbol, "total_event_cycles");
    let ratio = get_events("run_deep")? / get_events("run_shallow")?;
    ensure!((0.7..1.3).contains(&ratio), "equal loops have events in the ratio {ratio}");
    Ok(())
}
