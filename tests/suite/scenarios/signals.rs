//! External signals terminate a program inside a counted loop.

use super::{spawn_and_wait_for_start, wait_for_exit};
use crate::sandbox::{Sandbox, TIMEOUT};
use anyhow::{Context, Result, ensure};
use instrcc_bench::process::{Outcome, send_signal};
use instrcc_bench::toolchain::Probes;
use libc::{SIGINT, SIGKILL, SIGTERM};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::time::{Duration, Instant};
use std::{fs, thread};

scenarios![
    writes_profile_on_fatal_signal,
    preserves_program_handlers,
    preserves_ignored_signal,
    prints_report_after_ctrl_c,
    keeps_snapshot_after_sigkill,
    keeps_snapshot_with_timed_labels,
    keeps_snapshot_without_timing,
];

/// A shell starts background jobs with `SIGINT` ignored, and the test suite may run as one.
const RESET_SIGNALS: &str = "env --default-signal";

fn wait_until(mut is_done: impl FnMut() -> Result<bool>) -> Result<()> {
    let start_time = Instant::now();
    while !is_done()? {
        ensure!(start_time.elapsed() < TIMEOUT, "the condition was still false after {TIMEOUT:?}");
        thread::sleep(Duration::from_millis(10));
    }
    Ok(())
}

/// Returns the user CPU time of process `pid`, in clock ticks.
fn read_user_ticks(pid: u32) -> Result<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/stat"))?;
    Ok(status.split(' ').nth(13).context("expected utime in field 14 of /proc/PID/stat")?.parse()?)
}

/// Sends each of `signals` after the program has spent two more clock ticks in its infinite loop.
fn run_and_signal(sandbox: &Sandbox, command_line: &str, signals: &[i32]) -> Result<Outcome> {
    let child = spawn_and_wait_for_start(&mut sandbox.create_command(command_line)?)?;
    for &signal in signals {
        let initial_ticks = read_user_ticks(child.id())?;
        wait_until(|| Ok(read_user_ticks(child.id())? >= initial_ticks + 2))?;
        send_signal(child.id(), signal);
    }
    wait_for_exit(child)
}

fn ensure_interrupted_in_loop(sandbox: &Sandbox) -> Result<()> {
    let report = sandbox.read_exact_report("prof.out")?;
    assert_eq!(report.sum_iterations("run_at_start"), Some(1000));
    let row = report.get_loops("loop_forever").next().context("expected a loop in loop_forever")?;
    assert_eq!(row.entries, Some(1));
    assert!((Some(1)..Some(1 << 40)).contains(&row.iterations), "{row:?}");
    Ok(())
}

fn writes_profile_on_fatal_signal(sandbox: &Sandbox) -> Result<()> {
    for probes in Probes::TIME_MODES {
        sandbox.build_with_probes(probes, "-O2 endless.c -o app")?;
        for signal in [SIGINT, SIGTERM] {
            let outcome = run_and_signal(sandbox, &format!("{RESET_SIGNALS} ./app"), &[signal])?;
            assert_eq!(outcome.status.signal(), Some(signal));
            assert_eq!(outcome.stderr, "");
            ensure_interrupted_in_loop(sandbox)?;
            let process = &sandbox.read_profile("prof.out")?.processes[0];
            assert!(process.termination.starts_with(&format!("signal {signal} ")), "{process:?}");
            assert!(!process.partial);
        }
    }
    Ok(())
}

fn preserves_program_handlers(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program("-O2 endless.c -o app")?;
    for signal in [SIGINT, SIGTERM] {
        let outcome = run_and_signal(sandbox, "./app handle", &[signal])?;
        assert_eq!(outcome.status.code(), Some(signal));
        ensure_interrupted_in_loop(sandbox)?;
        assert_eq!(sandbox.read_report("prof.out")?.sum_iterations("run_in_handler"), Some(100));
    }
    Ok(())
}

fn preserves_ignored_signal(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program("-O2 endless.c -o app")?;
    let outcome = run_and_signal(sandbox, "env --ignore-signal=INT ./app", &[SIGINT, SIGTERM])?;
    assert_eq!(outcome.status.signal(), Some(SIGTERM));
    ensure_interrupted_in_loop(sandbox)
}

/// A terminal sends `SIGINT` to both `run` and the program. `run` must still print the report.
fn prints_report_after_ctrl_c(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program("-O2 endless.c -o app")?;
    let mut command = sandbox.create_command(&format!("{RESET_SIGNALS} instrcc run ./app"))?;
    let child = spawn_and_wait_for_start(command.process_group(0))?;
    // SAFETY: `killpg` accesses no memory, and the child leads its own process group.
    unsafe { libc::killpg(child.id().try_into()?, SIGINT) };
    let Outcome { status, stderr, .. } = wait_for_exit(child)?;
    assert!(status.signal() == Some(SIGINT) || status.code() == Some(128 + SIGINT), "{status}");
    assert!(stderr.contains("run_at_start"), "{stderr}");
    assert_eq!(sandbox.read_exact_report("prof.out")?.sum_iterations("run_at_start"), Some(1000));
    Ok(())
}

fn keeps_snapshot_after_sigkill(sandbox: &Sandbox) -> Result<()> {
    check_snapshot(sandbox, Probes::TimeAuto)
}

fn keeps_snapshot_with_timed_labels(sandbox: &Sandbox) -> Result<()> {
    check_snapshot(sandbox, Probes::TimeLabels)
}

fn keeps_snapshot_without_timing(sandbox: &Sandbox) -> Result<()> {
    check_snapshot(sandbox, Probes::TimeOff)
}

fn check_snapshot(sandbox: &Sandbox, probes: Probes) -> Result<()> {
    sandbox.build_with_probes(probes, "-O2 endless.c -o app")?;
    let mut child = spawn_and_wait_for_start(&mut sandbox.create_command("./app")?)?;
    let wait_result = wait_until(|| Ok(sandbox.get_path("prof.out").exists() || child.try_wait()?.is_some()));
    child.kill()?;
    assert_eq!(wait_for_exit(child)?.status.signal(), Some(SIGKILL));
    wait_result?;

    let process = &sandbox.read_profile("prof.out")?.processes[0];
    assert!(process.partial);
    assert!((5..20).contains(&(process.cpu_ns.0 / 1_000_000_000)), "{process:?}");
    assert!(sandbox.run_checked("instrcc report")?.contains("partial"));
    ensure_interrupted_in_loop(sandbox)
}
