//! Libraries loaded with `dlopen`, and instrumented libraries in uninstrumented hosts.

use super::ensure_work_iterations;
use crate::sandbox::Sandbox;
use anyhow::{Context, Result};
use instrcc_bench::toolchain::Probes;

scenarios![
    counts_large_plugin_loaded_late,
    counts_reloads_in_instrumented_host,
    counts_reloads_in_plain_host,
    profiles_library_in_plain_program,
    counts_python_threads,
    handles_longjmp_from_plain_host,
    unloads_while_threads_exit,
];

fn counts_reloads_in_instrumented_host(sandbox: &Sandbox) -> Result<()> {
    check_reloading(sandbox, Probes::TimeAuto, &["first.so", "host", "second.so"])
}

fn counts_reloads_in_plain_host(sandbox: &Sandbox) -> Result<()> {
    check_reloading(sandbox, Probes::None, &["first.so", "second.so"])
}

fn check_reloading(sandbox: &Sandbox, host_probes: Probes, expected_modules: &[&str]) -> Result<()> {
    sandbox.build_with_probes(host_probes, "-O2 -pthread host.c -o host")?;
    sandbox.build_instrumented_program("-O2 -shared -fPIC work.c -o first.so")?;
    sandbox.build_instrumented_program("-O0 -shared -fPIC work.c -o second.so")?;
    let outcome = sandbox.run_command("./host ./first.so ./second.so ./first.so")?;
    assert_eq!(outcome.stderr, "");
    assert_eq!(outcome.into_stdout()?, "249999999500\n".repeat(3));

    assert_eq!(sandbox.list_files("prof.out")?, ["prof.out"]);
    let profile = sandbox.read_profile("prof.out")?;
    let paths = profile.modules.iter().map(|module| &module.path);
    let mut names: Vec<_> = paths.filter_map(|path| path.rsplit('/').next()).collect();
    names.sort_unstable();
    assert_eq!(names, expected_modules);
    assert_eq!(sandbox.read_report("prof.out")?.sum_calls("accumulate"), Some(3_003_000));
    ensure_work_iterations(sandbox, "prof.out", 3_003_000)
}

fn profiles_library_in_plain_program(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program("-O2 -shared -fPIC work.c -o libwork.so")?;
    sandbox.build_with_probes(Probes::None, "-O2 caller.c ./libwork.so -o app")?;
    assert_eq!(sandbox.run_checked("./app 1000")?, "499500\n");
    ensure_work_iterations(sandbox, "prof.out", 1000)
}

/// ctypes releases the global interpreter lock, so the two calls run concurrently.
fn counts_python_threads(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program("-O2 -shared -fPIC work.c -o libwork.so")?;
    let script = "
import ctypes, threading
work = ctypes.CDLL('./libwork.so').work
threads = [threading.Thread(target=work, args=[ctypes.c_long(20_000_000)]) for _ in range(2)]
for thread in threads: thread.start()
for thread in threads: thread.join()";
    sandbox.run_checked(&format!("python3 -c \"{script}\""))?;
    assert_eq!(sandbox.read_report("prof.out")?.sum_calls("accumulate"), Some(40_000_000));
    ensure_work_iterations(sandbox, "prof.out", 40_000_000)
}

/// The runtime cannot observe where the loop was interrupted, so the count must be either correct or marked inexact.
fn handles_longjmp_from_plain_host(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_with_probes(Probes::None, "-O2 jumping_host.c -o host")?;
    for (probes, handler) in Probes::TIME_MODES.into_iter().flat_map(|probes| [(probes, "keep"), (probes, "remove")]) {
        sandbox.build_with_probes(probes, "-O2 -shared -fPIC faulting_plugin.c -o plugin.so")?;
        assert_eq!(sandbox.run_checked(&format!("./host {handler} ./plugin.so"))?, "5000\n");
        let report = sandbox.read_report("prof.out")?;

        let fill_loop = report.get_loops("fill").next().context("fill has no row")?;
        let is_correct = matches!(fill_loop.iterations, Some(1000 | 1001));
        if fill_loop.exact {
            assert!(is_correct, "{fill_loop:?}");
            let mut executed_instructions = report.instructions.iter().filter(|row| row.symbol == "fill");
            assert!(!executed_instructions.any(|row| row.text.starts_with("ret")), "{probes:?}");
        } else {
            assert!(is_correct || fill_loop.iterations.is_none(), "{fill_loop:?}");
            assert!(!report.exact && !report.inexact_reasons.is_empty());
        }
        // While the handler is installed, it may have jumped out of any function.
        assert!(report.get_loops("run_unaffected_loop").all(|row| row.exact == (handler == "remove")));
        assert_eq!(report.sum_iterations("run_unaffected_loop"), Some(100));
    }
    Ok(())
}

/// The counter areas of many threads are adjacent, so the plugin does not fit in them.
fn counts_large_plugin_loaded_late(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program("-O2 -shared -fPIC work.c large_counters.c -o large.so")?;
    for thread_count in [3, 110] {
        let arguments = format!("-O2 -pthread -DTHREAD_COUNT={thread_count} late_large_plugin.c -o app");
        sandbox.build_instrumented_program(&arguments)?;
        sandbox.run_checked("./app ./large.so")?;
        let report = sandbox.read_exact_report("prof.out")?;
        assert_eq!(report.sum_iterations("run_thread"), Some(thread_count * 200_000));
        assert_eq!(report.sum_iterations("work"), Some(thread_count * 100_000));
    }
    Ok(())
}

/// The host also checks that its address space stops growing.
fn unloads_while_threads_exit(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_with_probes(Probes::None, "-O2 -pthread unloading_host.c -o host")?;
    sandbox.build_instrumented_program("-O2 -shared -fPIC work.c -o plugin.so")?;
    for launcher in ["", "instrcc run"] {
        sandbox.run_checked(&format!("{launcher} ./host ./plugin.so"))?;
        ensure_work_iterations(sandbox, "prof.out", 100 * 4 * 10)?;
    }
    Ok(())
}
