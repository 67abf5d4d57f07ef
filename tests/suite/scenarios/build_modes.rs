//! Separate compilation, archives, mixed objects, common flags and link-time optimization.

use super::{WORK_PROGRAM, ensure_work_iterations};
use crate::sandbox::Sandbox;
use anyhow::{Context, Result, ensure};
use instrcc_bench::toolchain::{Compiler, Probes};

scenarios![
    supports_separate_compilation,
    omits_unreferenced_archive_member,
    links_plain_and_instrumented_objects,
    links_mixed_time_modes,
    supports_common_flags,
    supports_link_time_optimization,
];

fn supports_separate_compilation(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program("-O2 -c work.c caller.c")?;
    assert_eq!(sandbox.list_files("")?, ["caller.o", "work.o"]);
    sandbox.build_instrumented_program("caller.o work.o")?;
    assert_eq!(sandbox.run_checked("./a.out 1000")?, "499500\n");
    ensure_work_iterations(sandbox, "prof.out", 1000)
}

/// An unreferenced archive member must stay out of the program. `unused.o` has an undefined symbol, so it would not
/// link.
fn omits_unreferenced_archive_member(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program("-O2 -c work.c unused.c")?;
    sandbox.run_checked("ar rcs libwork.a work.o unused.o")?;
    sandbox.build_instrumented_program("-O2 caller.c -L. -lwork")?;
    assert_eq!(sandbox.run_checked("./a.out 1000")?, "499500\n");
    ensure_work_iterations(sandbox, "prof.out", 1000)
}

fn links_plain_and_instrumented_objects(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_with_probes(Probes::None, "-O2 -c caller.c")?;
    sandbox.build_instrumented_program("-O2 caller.o work.c")?;
    sandbox.run_checked("./a.out 1000")?;
    assert_eq!(sandbox.read_report("prof.out")?.sum_calls("main"), Some(0));
    ensure_work_iterations(sandbox, "prof.out", 1000)
}

fn links_mixed_time_modes(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_with_probes(Probes::TimeOff, "-O2 -c caller.c")?;
    sandbox.build_with_probes(Probes::TimeLabels, "-O2 -c work.c")?;
    sandbox.build_instrumented_program("caller.o work.o")?;
    assert_eq!(sandbox.run_checked("./a.out 1000")?, "499500\n");
    ensure_work_iterations(sandbox, "prof.out", 1000)
}

fn supports_common_flags(sandbox: &Sandbox) -> Result<()> {
    for flags in [
        "-g3 -pipe -Wall -Werror",
        "-g0 -s",
        "-O3 -fno-omit-frame-pointer -fstack-protector-all",
        "-Og -fno-asynchronous-unwind-tables",
        "-fPIC -fno-plt -fvisibility=hidden",
        "-fno-pie -no-pie",
        "-static",
        "-fPIE -static-pie",
    ] {
        let check_flags = || {
            sandbox.build_both_programs(&format!("{WORK_PROGRAM} {flags}"))?;
            sandbox.run_both_programs("./app 1000")?.into_stdout()?;
            ensure!(sandbox.read_exact_report("prof.out")?.sum_calls("accumulate") == Some(1000));
            Ok(())
        };
        check_flags().context(flags)?;
    }
    Ok(())
}

/// gcc's link-time code generation runs the assembler. clang's does not, and is tested further in `lto.rs`.
fn supports_link_time_optimization(sandbox: &Sandbox) -> Result<()> {
    sandbox.run_checked(&format!("instrcc cc -flto {WORK_PROGRAM}"))?;
    sandbox.run_checked("./a.out 1000")?;
    assert_eq!(sandbox.read_exact_report("prof.out")?.sum_calls("accumulate"), Some(1000));
    if sandbox.compiler == Compiler::Gcc {
        for link_flags in ["-flto", "-flto=2 -flto-partition=max"] {
            sandbox.run_script_checked(
                "instrcc gcc -O2 -flto -c $PROGRAMS/caller.c $PROGRAMS/work.c; gcc-ar rcs libwork.a work.o",
            )?;
            sandbox.build_instrumented_program(&format!("-O2 {link_flags} caller.o libwork.a"))?;
            sandbox.run_checked("./a.out 1000")?;
            let report = sandbox.read_exact_report("prof.out")?;
            let rows: Vec<_> = report.loops.iter().map(|row| (row.line, row.iterations)).collect();
            assert_eq!(rows, [(Some(8), Some(1000))], "{link_flags}");
            assert!(report.loops[0].file.as_ref().is_some_and(|file| file.ends_with("work.c")), "{link_flags}");
        }
    }
    Ok(())
}
