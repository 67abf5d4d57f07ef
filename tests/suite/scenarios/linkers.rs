//! When the linker discards or folds code, its counters and metadata records are discarded with it.

use super::ensure_work_iterations;
use crate::sandbox::Sandbox;
use anyhow::Result;
use std::fs;

scenarios![links_with_bfd, links_with_gold, links_with_lld, links_with_mold];

fn links_with_bfd(sandbox: &Sandbox) -> Result<()> {
    check_linker(sandbox, "-fuse-ld=bfd", "")
}

fn links_with_gold(sandbox: &Sandbox) -> Result<()> {
    check_linker(sandbox, "-fuse-ld=gold", "-Wl,--icf=all")
}

fn links_with_lld(sandbox: &Sandbox) -> Result<()> {
    check_linker(sandbox, "-fuse-ld=lld", "-Wl,--icf=all")
}

fn links_with_mold(sandbox: &Sandbox) -> Result<()> {
    check_linker(sandbox, "-fuse-ld=mold", "-Wl,--icf=all")
}

fn check_linker(sandbox: &Sandbox, linker: &str, icf_flags: &str) -> Result<()> {
    let gc_flags = format!("{linker} -O2 -ffunction-sections -fdata-sections -Wl,--gc-sections");
    check_inline_functions(sandbox, &format!("{linker} -O0"))?;
    check_inline_functions(sandbox, &format!("{gc_flags} {icf_flags}"))?;
    check_unused_function(sandbox, &gc_flags)?;
    check_shared_library(sandbox, &gc_flags)
}

fn check_inline_functions(sandbox: &Sandbox, flags: &str) -> Result<()> {
    sandbox.build_both_programs(&format!("{flags} inline_first.cpp inline_second.cpp"))?;
    sandbox.run_both_programs("./app")?.into_stdout()?;
    let report = sandbox.read_exact_report("prof.out")?;
    assert_eq!(report.get_loops("shared_inline").count(), 1, "{flags}");
    assert_eq!(report.sum_calls("shared_inline"), Some(2), "{flags}");
    assert_eq!(report.sum_iterations("shared_inline"), Some(300), "{flags}");
    assert_eq!(report.sum_iterations("run_first_copy"), Some(10), "{flags}");
    assert_eq!(report.sum_iterations("run_second_copy"), Some(20), "{flags}");
    Ok(())
}

fn check_unused_function(sandbox: &Sandbox, flags: &str) -> Result<()> {
    sandbox.build_both_programs(&format!("{flags} -s caller.c work.c unused.c"))?;
    sandbox.run_both_programs("./app 1000")?.into_stdout()?;
    let program = fs::read(sandbox.get_path("app"))?;
    assert!(!String::from_utf8_lossy(&program).contains("defined_nowhere"));
    ensure_work_iterations(sandbox, "prof.out", 1000)
}

fn check_shared_library(sandbox: &Sandbox, flags: &str) -> Result<()> {
    sandbox.build_instrumented_program(&format!("{flags} -shared -fPIC work.c -o libwork.so"))?;
    sandbox.build_instrumented_program(&format!("{flags} caller.c ./libwork.so -o app"))?;
    assert_eq!(sandbox.run_checked("./app 100")?, "4950\n");
    ensure_work_iterations(sandbox, "prof.out", 100)
}
