//! instrcc invoked through a symlink or under another name, and instrcc wrapping itself.

use super::{BAD_INPUT_STATUS, NOT_FOUND_STATUS, ensure_profiled, ensure_rejected};
use crate::sandbox::Sandbox;
use anyhow::{Context, Result};
use instrcc_bench::toolchain::Compiler;

scenarios![
    runs_through_alias,
    rejects_invalid_aliases,
    runs_through_compiler_symlink,
    runs_as_renamed_executable,
    instruments_once_when_nested
];

const SOURCES: &str = "$PROGRAMS/caller.c $PROGRAMS/work.c";

fn runs_through_alias(sandbox: &Sandbox) -> Result<()> {
    sandbox.run_script_checked("instrcc links bin; instrcc links bin $CC clang-19")?;
    assert_eq!(
        sandbox.run_script_checked("bin/instrcc-$CXX --version")?,
        sandbox.run_script_checked("$CXX --version")?
    );
    for compiler in ["$CC", "clang-19"] {
        sandbox.run_script_checked(&format!("PATH=$PWD/bin:$PATH; instrcc-{compiler} {SOURCES}"))?;
        ensure_profiled(sandbox, "./a.out")?;
    }
    Ok(())
}

fn rejects_invalid_aliases(sandbox: &Sandbox) -> Result<()> {
    ensure_rejected(sandbox, "instrcc links bin cc absent-cc", NOT_FOUND_STATUS, &["absent-cc"])?;
    ensure_rejected(sandbox, "instrcc links bin /usr/bin/cc", BAD_INPUT_STATUS, &["is a path"])?;
    sandbox.write_file("instrcc-gcc", "an existing regular file")?;
    ensure_rejected(sandbox, "instrcc links . gcc", BAD_INPUT_STATUS, &["instrcc-gcc", "exists"])?;
    sandbox.run_script_checked("ln -s $(command -v instrcc) instrcc-absent")?;
    assert_eq!(sandbox.run_script("./instrcc-absent -v")?.status.code(), Some(NOT_FOUND_STATUS));
    Ok(())
}

fn runs_through_compiler_symlink(sandbox: &Sandbox) -> Result<()> {
    sandbox.run_script_checked("mkdir bin; ln -s $(command -v instrcc) bin/$CC")?;
    // With -flto, gcc's link step searches the `PATH` for gcc again.
    let final_compiler = if sandbox.compiler == Compiler::Gcc { "$CC -flto" } else { "bin/$CC" };
    for compiler in ["$CC", "instrcc $CC", "instrcc bin/$CC", final_compiler] {
        sandbox.run_script_checked(&format!("PATH=$PWD/bin:$PATH; {compiler} {SOURCES}"))?;
        ensure_profiled(sandbox, "./a.out").context(compiler)?;
    }
    Ok(())
}

fn runs_as_renamed_executable(sandbox: &Sandbox) -> Result<()> {
    sandbox.run_script_checked(&format!("cp $(command -v instrcc) instrcc-0.1; ./instrcc-0.1 $CC {SOURCES}"))?;
    ensure_profiled(sandbox, "./a.out")
}

fn instruments_once_when_nested(sandbox: &Sandbox) -> Result<()> {
    sandbox.run_script_checked(
        "instrcc links . $CC; echo 'exec instrcc $CC \"$@\"' | sed '1i#!/bin/sh' >script; chmod +x script",
    )?;
    for compiler in ["instrcc $CC", "./instrcc-$CC", "ccache instrcc $CC", "./script"] {
        sandbox.run_script_checked(&format!("instrcc {compiler} {SOURCES}"))?;
        ensure_profiled(sandbox, "./a.out").context(compiler)?;
    }
    sandbox.run_script_checked(&format!(
        "instrcc --skip=main --time=labels instrcc --time=off $CC {SOURCES}; ./a.out 1000"
    ))?;
    let report = sandbox.read_report("prof.out")?;
    assert_eq!((report.sum_calls("main"), report.sum_calls("work")), (Some(0), Some(1)));
    assert!(report.functions.iter().all(|row| row.cycles.is_none()));
    Ok(())
}
