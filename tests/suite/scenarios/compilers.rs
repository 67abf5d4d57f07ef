//! Compilers other than the default gcc and clang.

use super::{WORK_PROGRAM, ensure_profiled};
use crate::sandbox::Sandbox;
use anyhow::{Context, Result};

scenarios![supports_gfortran, supports_clang_19, supports_musl_gcc, supports_mpicc, compiles_runtime_once];

/// Builds `./plain` and `./app` with the command `build`. Both builds and both runs must have equal status and output.
fn compare_with_plain(sandbox: &Sandbox, build: &str) -> Result<()> {
    let plain = sandbox.run_command(&format!("{build} -fno-unroll-loops -o plain"))?;
    sandbox
        .run_command(&format!("instrcc {build} -fno-unroll-loops -o app"))?
        .ensure_same_as(&plain)
        .context(build.to_owned())?;
    sandbox.run_both_programs("./app 1000")?.into_stdout().map(drop).context(build.to_owned())
}

fn supports_gfortran(sandbox: &Sandbox) -> Result<()> {
    for level in ["-O0", "-O2"] {
        compare_with_plain(sandbox, &format!("gfortran {level} -Wall -Werror triangle.f90"))?;
        let report = sandbox.read_exact_report("prof.out")?;
        let rows: Vec<_> = report.loops.iter().map(|row| (row.line, row.iterations)).collect();
        assert_eq!(rows, [(Some(6), Some(1000))], "{level}");
    }
    Ok(())
}

fn supports_clang_19(sandbox: &Sandbox) -> Result<()> {
    for flags in ["-O0", "-g -Wall -Werror", "-fPIC -ffunction-sections -masm=intel"] {
        compare_with_plain(sandbox, &format!("clang-19 {WORK_PROGRAM} {flags}"))?;
        ensure_profiled(sandbox, "./app")?;
        assert!(sandbox.read_report("prof.out")?.get_loops("work").all(|row| row.line == Some(8)), "{flags}");
    }
    compare_with_plain(sandbox, "clang++-19 -O2 -g inline_first.cpp inline_second.cpp")?;
    assert_eq!(sandbox.read_exact_report("prof.out")?.sum_iterations("shared_inline"), Some(300));
    Ok(())
}

fn supports_musl_gcc(sandbox: &Sandbox) -> Result<()> {
    for flags in ["", "-static"] {
        compare_with_plain(sandbox, &format!("musl-gcc {WORK_PROGRAM} {flags}"))?;
        ensure_profiled(sandbox, "./app")?;
    }
    Ok(())
}

fn supports_mpicc(sandbox: &Sandbox) -> Result<()> {
    // On Debian, plain `supports_mpicc` is an alternative that can point to either MPI implementation.
    compare_with_plain(sandbox, "mpicc.mpich -O2 one_rank.c work.c")?;
    ensure_profiled(sandbox, "./app")
}

/// 32-bit code has no prebuilt runtime. Two variants are compiled: for executables and for shared libraries.
fn compiles_runtime_once(sandbox: &Sandbox) -> Result<()> {
    sandbox.run_script_checked(
        r#"printf '#!/bin/sh\necho "$@" >>commands; exec gcc "$@"\n' >logging; chmod +x logging
        for time in auto labels off; do instrcc --time=$time ./logging -m32 -c $PROGRAMS/unused.c -o $time.o & done; wait
        ls auto.o labels.o off.o"#,
    )?;
    assert_eq!(sandbox.read_file("commands")?.matches("/instrcc-runtime").count(), 2);
    Ok(())
}
