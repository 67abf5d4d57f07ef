//! `--level=ir` for Rust, with the `instrcc-llvm` that links to the Rust toolchain's LLVM.

use super::ensure_profiled;
use crate::sandbox::Sandbox;
use anyhow::{Context, Result, ensure};
use instrcc_bench::workspace;
use instrcc_profile::model::code::Level;

scenarios![
    counts_threads_and_panics_with_rustc,
    counts_dependency_with_cargo,
    instruments_ir_files_from_rustc,
    names_install_command_for_newer_llvm,
];

const BUILD_WITH_RUSTC: &str = "instrcc --level=ir rustc $FLAGS --crate-type=lib $PROGRAMS/work.rs
    instrcc --level=ir rustc $FLAGS --edition=2024 --extern work=libwork.rlib $PROGRAMS/threads_and_panics.rs";

/// Runs `script` with a copy of instrcc that has the `rustc` build of `instrcc-llvm` beside it.
fn run_with_rustc_backend(sandbox: &Sandbox, script: &str) -> Result<String> {
    if !sandbox.get_path("bin").exists() {
        sandbox.run_checked("install -D instrcc bin/instrcc")?;
        std::os::unix::fs::symlink(workspace::build_rustc_backend()?, sandbox.get_path("bin/instrcc-llvm"))?;
    }
    // Cargo sets LD_LIBRARY_PATH for tests, which would hide a missing rpath.
    sandbox.run_script_checked(&format!("unset CARGO_TARGET_DIR LD_LIBRARY_PATH; PATH=$PWD/bin:$PATH; {script}"))
}

/// Checks the output and the profile of `threads_and_panics.rs`.
fn ensure_exact_counts(sandbox: &Sandbox, output: &str) -> Result<()> {
    assert_eq!(output, format!("{:?}\n", [(499500, true); 4]));
    let report = sandbox.read_report("prof.out")?;
    ensure!(report.exact, "{:?}", report.inexact_reasons);
    assert_eq!((report.sum_calls("work"), report.sum_iterations("work")), (Some(4), Some(4000)));
    let get_calls = |name| report.functions.iter().find(|row| row.name.ends_with(name)).and_then(|row| row.calls);
    assert_eq!(["::loop_until_panic", "::check_round"].map(get_calls), [Some(4), Some(200)]);
    assert!(sandbox.read_profile("prof.out")?.units.iter().any(|unit| unit.level == Level::Ir));
    assert!(sandbox.read_file("prof.out")?.contains("IR instructions"));
    Ok(())
}

fn counts_threads_and_panics_with_rustc(sandbox: &Sandbox) -> Result<()> {
    for flags in ["-O", "-Copt-level=1 -g"] {
        let script = format!("rm -f prof.out; FLAGS='{flags}'; {BUILD_WITH_RUSTC}; ./threads_and_panics");
        ensure_exact_counts(sandbox, &run_with_rustc_backend(sandbox, &script)?).context(flags)?;
    }
    Ok(())
}

fn counts_dependency_with_cargo(sandbox: &Sandbox) -> Result<()> {
    sandbox.run_script_checked(
        "mkdir -p src work/src; cp $PROGRAMS/threads_and_panics.rs src/main.rs; cp $PROGRAMS/work.rs work/src/lib.rs",
    )?;
    sandbox.write_file("work/Cargo.toml", "[package]\nname = 'work'\nedition = '2021'\n")?;
    sandbox
        .write_file("Cargo.toml", "[package]\nname = 'app'\nedition = '2024'\n[dependencies]\nwork.path = 'work'\n")?;
    let script = "instrcc --level=ir cargo run --release --offline";
    ensure_exact_counts(sandbox, &run_with_rustc_backend(sandbox, script)?)
}

fn instruments_ir_files_from_rustc(sandbox: &Sandbox) -> Result<()> {
    sandbox.run_script_checked(
        "rustc -O --crate-type=lib --emit=llvm-bc,llvm-ir $PROGRAMS/work.rs; cc -c $PROGRAMS/caller.c",
    )?;
    for arguments in ["work.bc", "-O2 work.ll"] {
        run_with_rustc_backend(sandbox, &format!("instrcc --level=ir gcc {arguments} caller.o"))?;
        ensure_profiled(sandbox, "./a.out").context(arguments)?;
    }
    Ok(())
}

/// The default `instrcc-llvm` has an older LLVM than rustc.
fn names_install_command_for_newer_llvm(sandbox: &Sandbox) -> Result<()> {
    let outcome = sandbox.run_script(BUILD_WITH_RUSTC)?;
    let has_command =
        outcome.stderr.contains("cargo install --locked --path llvm --no-default-features --features rustc");
    ensure!(!outcome.status.success() && has_command && !outcome.stderr.contains("apt-get"), "{outcome:?}");
    Ok(())
}
