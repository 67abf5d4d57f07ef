//! The runtime does not disturb language runtimes, sanitizers, sandboxes, or programs with small stacks.

use super::{WORK_PROGRAM, ensure_work_iterations};
use crate::sandbox::{M32, Sandbox};
use anyhow::{Context, Result};
use instrcc_bench::toolchain::Probes;

scenarios![
    keeps_samples_off_small_stacks,
    leaves_dispositions_of_plain_host,
    runs_in_go_host,
    runs_with_musl_timer_thread,
    starts_no_thread_or_visible_child,
    survives_full_signal_queue,
    runs_under_thread_sanitizer,
    shares_state_under_address_sanitizer,
    is_clean_under_valgrind,
    adds_few_mappings_per_thread,
    obeys_seccomp_filters,
    obeys_libseccomp_and_strict_mode,
];

fn ensure_sampled(sandbox: &Sandbox) -> Result<()> {
    let profile = sandbox.read_profile("prof.out")?;
    anyhow::ensure!(profile.functions.iter().any(|function| !function.samples.is_empty()), "prof.out has no samples");
    Ok(())
}

fn keeps_samples_off_small_stacks(sandbox: &Sandbox) -> Result<()> {
    for word_size in ["-m64", M32] {
        sandbox.build_both_programs(&format!("-O2 -pthread {word_size} small_stacks.c"))?;
        for (arguments, calls) in [("fiber 2048", 1), ("alternate 2048", 1), ("alternate 8192", 1), ("cancel 8192", 2)]
        {
            let check_run = || {
                sandbox.run_both_programs(&format!("./app {arguments}"))?.into_stdout()?;
                ensure_work_iterations(sandbox, "prof.out", calls * 100_000_000)?;
                ensure_sampled(sandbox)
            };
            check_run().with_context(|| format!("{word_size} {arguments}"))?;
        }
    }
    Ok(())
}

/// Builds `libwork.so` in `plain/` and in `instrumented/`.
fn build_both_libraries(sandbox: &Sandbox) -> Result<()> {
    sandbox.run_checked("mkdir plain instrumented")?;
    sandbox.build_with_probes(Probes::None, "-O2 -shared -fPIC work.c -o plain/libwork.so")?;
    sandbox.build_instrumented_program("-O2 -shared -fPIC work.c -o instrumented/libwork.so")
}

/// Checks the counts under `instrcc run`, since a Go program exits without running destructors.
fn ensure_host_unchanged(sandbox: &Sandbox, iterations: u64) -> Result<()> {
    let expected = sandbox.run_checked("env LD_LIBRARY_PATH=plain ./host")?;
    for launcher in ["", "instrcc run"] {
        assert_eq!(sandbox.run_checked(&format!("{launcher} env LD_LIBRARY_PATH=instrumented ./host"))?, expected);
    }
    assert_eq!(sandbox.read_report("prof.out")?.sum_iterations("work"), Some(iterations));
    Ok(())
}

fn leaves_dispositions_of_plain_host(sandbox: &Sandbox) -> Result<()> {
    build_both_libraries(sandbox)?;
    sandbox.build_with_probes(Probes::None, "dispositions_host.c -Lplain -lwork -o host")?;
    let run_with_ignored_signals =
        |command| sandbox.run_checked(&format!("env --ignore-signal=HUP,INT LD_LIBRARY_PATH=instrumented {command}"));
    assert_eq!(run_with_ignored_signals("instrcc run ./host")?, run_with_ignored_signals("./host")?);
    ensure_host_unchanged(sandbox, 1000)
}

fn runs_in_go_host(sandbox: &Sandbox) -> Result<()> {
    build_both_libraries(sandbox)?;
    sandbox.run_script_checked(
        "CC=gcc CGO_LDFLAGS=\"-L$PWD/plain -lwork\" GOCACHE=$XDG_CACHE_HOME go build -o host $PROGRAMS/go_host.go",
    )?;
    ensure_host_unchanged(sandbox, 100_000)
}

fn runs_with_musl_timer_thread(sandbox: &Sandbox) -> Result<()> {
    for options in ["", "-static"] {
        sandbox.run_script_checked(&format!("instrcc musl-gcc -O2 {options} $PROGRAMS/timer_thread.c; ./a.out"))?;
        ensure_work_iterations(sandbox, "prof.out", 100_000_000)?;
        ensure_sampled(sandbox)?;
    }
    Ok(())
}

fn starts_no_thread_or_visible_child(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_both_programs("-O2 single_threaded.c")?;
    sandbox.run_both_programs("./app")?.into_stdout()?;
    sandbox.run_checked("instrcc run ./app")?;
    ensure_work_iterations(sandbox, "prof.out", 40_000_000)
}

fn survives_full_signal_queue(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_both_programs("-O2 full_signal_queue.c")?;
    sandbox.run_both_programs("./app")?.into_stdout()?;
    let report = sandbox.read_exact_report("prof.out")?;
    assert_eq!(report.sum_iterations("work"), report.sum_calls("work").map(|calls| calls * 100_000));
    Ok(())
}

fn runs_under_thread_sanitizer(sandbox: &Sandbox) -> Result<()> {
    for compiler in ["gcc", "clang-22"] {
        sandbox.run_checked(&format!("instrcc {compiler} -O1 -fsanitize=thread interval_timer_threads.c"))?;
        for _ in 0..5 {
            sandbox.run_checked("./a.out").context(compiler)?;
            assert_eq!(sandbox.read_report("prof.out")?.sum_calls("work"), Some(3000));
        }
    }
    Ok(())
}

/// Its allocator is at a random address, which may be where the modules look for their shared state.
fn shares_state_under_address_sanitizer(sandbox: &Sandbox) -> Result<()> {
    let compiler = "instrcc clang-22 -O1 -fno-unroll-loops -fsanitize=address";
    sandbox.run_checked(&format!("{compiler} -shared -fPIC work.c -o libwork.so"))?;
    sandbox.run_checked(&format!("{compiler} caller.c ./libwork.so"))?;
    for _ in 0..10 {
        sandbox.run_script_checked("rm -f prof.out*; ./a.out 1000")?;
        assert_eq!(sandbox.list_files("prof")?, ["prof.out"]);
        assert_eq!(sandbox.read_profile("prof.out")?.modules.len(), 2);
    }
    Ok(())
}

fn is_clean_under_valgrind(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program(&format!("{WORK_PROGRAM} -o app"))?;
    for launcher in ["", "instrcc run"] {
        sandbox.run_checked(&format!("{launcher} valgrind --error-exitcode=9 ./app 1000000"))?;
        ensure_work_iterations(sandbox, "prof.out", 1_000_000)?;
    }
    Ok(())
}

/// The kernel's limit on mappings also limits the number of threads.
fn adds_few_mappings_per_thread(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_both_programs("-O2 -pthread thread_mappings.c")?;
    let (plain, instrumented): (u32, u32) =
        (sandbox.run_checked("./plain")?.parse()?, sandbox.run_checked("./app")?.parse()?);
    assert!(instrumented < plain + 200, "{instrumented} mappings, and {plain} in the plain build");
    ensure_work_iterations(sandbox, "prof.out", 10_000)
}

fn obeys_seccomp_filters(sandbox: &Sandbox) -> Result<()> {
    for compiler in ["gcc", &format!("gcc {M32}"), "--level=ir clang-22"] {
        sandbox.run_checked(&format!("instrcc {compiler} -O2 -fPIC -fno-unroll-loops seccomp.c -o app"))?;
        for (arguments, can_write) in [("prctl minimal", false), ("syscall read-only", false), ("prctl no-perf", true)]
        {
            let context = format!("{compiler} {arguments}");
            assert_eq!(sandbox.run_checked(&format!("./app {arguments}")).context(context.clone())?, "done\n");
            // Otherwise the profile is from just before the filter was installed.
            assert_eq!(sandbox.read_profile("prof.out")?.processes[0].partial, !can_write, "{context}");
            ensure_work_iterations(sandbox, "prof.out", if can_write { 100_000_000 } else { 40_000_000 })?;

            sandbox.run_checked(&format!("instrcc run ./app {arguments}"))?;
            let report = sandbox.read_report("prof.out")?;
            assert_eq!((report.processes.len(), report.sum_iterations("work")), (1, Some(100_000_000)), "{context}");
            assert_eq!(report.exact, !arguments.ends_with("minimal"), "{context}");
        }
    }
    Ok(())
}

fn obeys_libseccomp_and_strict_mode(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_both_programs("-O2 -fPIC libseccomp.c -lseccomp")?;
    for mode in ["library", "strict"] {
        sandbox.run_both_programs(&format!("./app {mode}"))?.into_stdout().context(mode)?;
        ensure_work_iterations(sandbox, "prof.out", 1000)?;
        sandbox.run_checked(&format!("instrcc run ./app {mode}"))?;
        assert_eq!(sandbox.read_report("prof.out")?.sum_iterations("work"), Some(40_001_000), "{mode}");
    }
    Ok(())
}
