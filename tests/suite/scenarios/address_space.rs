//! The runtime's memory follows the threads and modules that exist, in any layout of the address space.

use super::ensure_work_iterations;
use crate::sandbox::{M32, Sandbox};
use anyhow::{Context, Result};
use instrcc_bench::toolchain::Probes;

scenarios![
    runs_under_memory_limits,
    links_with_large_static_arrays,
    adds_no_roots_for_garbage_collectors,
    counts_threads_in_many_libraries,
    counts_threads_in_any_layout,
    counts_calls_before_library_constructor,
    runs_without_segment_base,
    marks_migrated_fibers,
];

fn runs_under_memory_limits(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program("-O2 -shared -fPIC work.c -o libwork.so")?;
    sandbox.build_instrumented_program("-O2 -pthread locked_memory.c ./libwork.so -o app")?;
    // An unprivileged process may lock 8 MiB by default.
    for limit in ["unlimited", "10000"] {
        let locked_kib: u64 = sandbox.run_script_checked(&format!("ulimit -v {limit}; ./app"))?.parse()?;
        assert!(locked_kib < 50, "each thread locks {locked_kib} KiB, of which 20 are its stack");
        ensure_work_iterations(sandbox, "prof.out", 40_000_000)?;
    }
    Ok(())
}

fn links_with_large_static_arrays(sandbox: &Sandbox) -> Result<()> {
    for options in [
        "-DLENGTH=240000000",
        "-DLENGTH=240000000 -no-pie -fno-pie",
        "-DLENGTH=600000000 -mcmodel=large",
        "-DLENGTH=600000000 -mcmodel=large -fuse-ld=lld",
        "-DLENGTH=600000000 -mcmodel=medium",
        "-DLENGTH=600000000 -mcmodel=medium -fuse-ld=gold",
    ] {
        sandbox.build_both_programs(&format!("-O2 {options} large_static_array.c")).context(options)?;
        sandbox.run_both_programs("./app")?.into_stdout().context(options)?;
        ensure_work_iterations(sandbox, "prof.out", 1000)?;
    }
    Ok(())
}

/// A conservative collector scans each module's writable segments.
fn adds_no_roots_for_garbage_collectors(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_both_programs("-O2 writable_segments.c")?;
    let (plain, instrumented): (u64, u64) =
        (sandbox.run_checked("./plain")?.parse()?, sandbox.run_checked("./app")?.parse()?);
    assert!(instrumented < plain + 8192, "{instrumented} writable bytes, and {plain} in the plain build");
    Ok(())
}

fn ensure_libraries_counted(sandbox: &Sandbox, launcher: &str, library_count: u64, heap_mib: u64) -> Result<()> {
    const THREAD_COUNT: u64 = 8;
    sandbox.run_checked(&format!("{launcher} ./app {library_count} {THREAD_COUNT} {heap_mib}"))?;
    ensure_work_iterations(sandbox, "prof.out", library_count * THREAD_COUNT * 1000)
}

fn build_libraries(sandbox: &Sandbox, options: &str, library_count: u64) -> Result<()> {
    sandbox.build_instrumented_program(&format!("-O2 -shared -fPIC {options} work.c -o work.so"))?;
    for index in 0..library_count {
        std::fs::copy(sandbox.get_path("work.so"), sandbox.get_path(&format!("work{index}.so")))?;
    }
    Ok(())
}

fn counts_threads_in_many_libraries(sandbox: &Sandbox) -> Result<()> {
    for word_size in ["-m64", M32] {
        build_libraries(sandbox, word_size, 200)?;
        sandbox.build_instrumented_program(&format!("-O2 -pthread {word_size} many_libraries.c -o app"))?;
        ensure_libraries_counted(sandbox, "", 200, 0).context(word_size)?;
    }
    Ok(())
}

/// Without randomization the gap between the libraries and the stack is small, and the heap may be in the way.
fn counts_threads_in_any_layout(sandbox: &Sandbox) -> Result<()> {
    build_libraries(sandbox, "", 4)?;
    for (probes, options) in [(Probes::TimeAuto, ""), (Probes::TimeAuto, "-no-pie -fno-pie"), (Probes::None, "")] {
        sandbox.build_with_probes(probes, &format!("-O2 -pthread {options} many_libraries.c -o app"))?;
        for (launcher, heap_mib) in [("", 200), ("setarch -R", 0), ("setarch -L", 0), ("prlimit --stack=unlimited", 0)]
        {
            ensure_libraries_counted(sandbox, launcher, 4, heap_mib)
                .with_context(|| format!("{probes:?} {options} {launcher}"))?;
        }
    }
    Ok(())
}

/// A dependency's constructor calls the plugin, on a thread whose base is not 0.
fn counts_calls_before_library_constructor(sandbox: &Sandbox) -> Result<()> {
    sandbox
        .write_file("early.c", "long work(long);\n__attribute__((constructor)) void call_early(void) { work(7); }")?;
    sandbox.build_with_probes(Probes::None, "-O2 -shared -fPIC early.c -o libearly.so")?;
    sandbox.build_instrumented_program("-O2 -pthread dlopen_in_thread.c -o app")?;
    for compiler in ["gcc", "--level=ir clang-22"] {
        let options = "-O2 -fno-unroll-loops -shared -fPIC work.c -Wl,--no-as-needed ./libearly.so -o plugin.so";
        sandbox.run_checked(&format!("instrcc {compiler} {options}"))?;
        sandbox.run_checked("./app ./plugin.so")?;
        ensure_work_iterations(sandbox, "prof.out", 7).context(compiler)?;
    }
    Ok(())
}

/// 32-bit code has no instruction that sets a base, so a filter can take away the only means.
fn runs_without_segment_base(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_both_programs(&format!("-O2 -pthread {M32} no_segment_base.c"))?;
    sandbox.run_both_programs("./app")?.into_stdout()?;
    let report = sandbox.read_report("prof.out")?;
    assert!(report.inexact_reasons.iter().any(|reason| reason.contains("share")), "{:?}", report.inexact_reasons);
    assert_eq!(report.sum_calls("work"), Some(3));
    Ok(())
}

fn marks_migrated_fibers(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_with_probes(Probes::None, "-O2 -c fiber_scheduler.c")?;
    for probes in Probes::TIME_MODES {
        sandbox.build_with_probes(probes, "-O2 -pthread migrating_fibers.c fiber_scheduler.o -o app")?;
        sandbox.run_checked("./app")?;
        let report = sandbox.read_report("prof.out")?;
        let is_right = report.sum_iterations("run_fiber") == Some(20_000_000);
        assert!(is_right || report.get_loops("run_fiber").all(|row| !row.exact), "{probes:?}");
    }
    Ok(())
}
