//! Inclusive times, the call graph and library functions, derived from sampled call stacks.

use super::{get_number, get_rows, read_json_report};
use crate::sandbox::{M32, Sandbox};
use anyhow::{Result, ensure};

scenarios![
    unwinds_without_frame_pointers,
    unwinds_unoptimized_code,
    unwinds_32_bit_code,
    unwinds_static_executable,
    counts_call_graph_edges,
    attributes_library_code_to_user_line,
    keeps_symbols_after_rebuild,
    separates_kernel_time,
];

fn check_unwinding(sandbox: &Sandbox, flags: &str) -> Result<()> {
    sandbox.build_instrumented_program(&format!("{flags} -pthread stacks.c -o app"))?;
    sandbox.run_checked("./app")?;
    ensure_inclusive_times(sandbox)?;
    let report = read_json_report(sandbox, "")?;
    let get_cycles = |symbol: &str, field| get_number(&report, "functions", symbol, field);
    let snprintf_cycles = get_number(&report, "library_functions", "snprintf", "total_cycles")?;
    ensure!(
        snprintf_cycles > 2.0 * get_cycles("format_numbers", "cycles")?
            && get_cycles("format_numbers", "total_cycles")? >= 0.99 * snprintf_cycles
    );
    // `main` is an ancestor of all work except that of the thread and the signal handler.
    let callees = ["call_via_library", "call_via_recursion", "call_via_tail_call", "call_via_alloca", "format_numbers"];
    let callee_cycles = callees.map(|symbol| get_cycles(symbol, "total_cycles")).into_iter().sum::<Result<f64>>()?;
    ensure!(get_cycles("main", "total_cycles")? >= 0.99 * callee_cycles);
    let text = sandbox.run_checked("instrcc report")?;
    // Some string functions of the 32-bit C library have incorrect unwind information.
    ensure!(flags.contains(M32) || !text.contains("could not be followed"), "{text}");
    Ok(())
}

/// Checks a profile of `stacks.c`: the inclusive time of each `call_via_` function contains the self time of its
/// `work_via_` function.
pub fn ensure_inclusive_times(sandbox: &Sandbox) -> Result<()> {
    let report = read_json_report(sandbox, "")?;
    let get_cycles = |symbol: &str, field| get_number(&report, "functions", symbol, field);
    for call_path in ["library", "recursion", "tail_call", "handler", "thread", "alloca"] {
        let (self_cycles, inclusive_cycles) = (
            get_cycles(&format!("work_via_{call_path}"), "cycles")?,
            get_cycles(&format!("call_via_{call_path}"), "total_cycles")?,
        );
        ensure!(
            self_cycles > 0.0 && (0.99..1.5).contains(&(inclusive_cycles / self_cycles)),
            "{call_path}: inclusive time is {inclusive_cycles}, expected 0.99 to 1.5 times the callee's {self_cycles}"
        );
    }
    Ok(())
}

fn unwinds_without_frame_pointers(sandbox: &Sandbox) -> Result<()> {
    check_unwinding(sandbox, "-O2 -fomit-frame-pointer")
}

fn unwinds_unoptimized_code(sandbox: &Sandbox) -> Result<()> {
    check_unwinding(sandbox, "-O0")
}

fn unwinds_32_bit_code(sandbox: &Sandbox) -> Result<()> {
    check_unwinding(sandbox, &format!("-O2 {M32}"))
}

fn unwinds_static_executable(sandbox: &Sandbox) -> Result<()> {
    check_unwinding(sandbox, "-O2 -static")
}

fn counts_call_graph_edges(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program("-O2 -pthread stacks.c -o app")?;
    sandbox.run_checked("./app")?;
    let report = read_json_report(sandbox, "--callers")?;
    for (caller, callee, calls) in [
        (Some("main"), "call_via_recursion", 2),
        (Some("call_via_recursion"), "recurse_indirectly", 4000),
        (Some("recurse_indirectly"), "call_via_recursion", 4000),
        (Some("call_via_tail_call"), "run_tail_callee", 2),
        (Some("call_via_library"), "qsort", 2),
        (None, "compare_ints", 2),
    ] {
        let row = get_rows(&report, "calls").find(|row| row["caller"].as_str() == caller && row["callee"] == callee);
        ensure!(row.is_some_and(|row| row["calls"] == calls), "{caller:?} to {callee}: {row:?}");
    }
    let text = sandbox.run_checked("instrcc report --callers")?;
    for stack in
        ["  main > call_via_tail_call > run_tail_callee > work_via_tail_call\n", "  main > call_via_library > qsort > "]
    {
        ensure!(text.contains(stack), "{text}");
    }
    Ok(())
}

fn attributes_library_code_to_user_line(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program("-O2 sorting.cpp -o app")?;
    sandbox.run_checked("./app")?;
    let report = read_json_report(sandbox, "")?;
    let top_line = &report["lines"][0];
    ensure!(
        top_line["file"].as_str().is_some_and(|file| file.ends_with("sorting.cpp")) && top_line["line"] == 10,
        "{top_line}"
    );
    ensure!(
        top_line["charged_cycles"].as_f64() > report["profiled_cycles"].as_f64().map(|total_cycles| total_cycles / 2.0),
        "{top_line}"
    );
    let text = sandbox.run_checked("instrcc report --by=loop")?;
    ensure!(text.contains("sorting.cpp:10 sort_some > std::"), "{text}");
    Ok(())
}

/// In a static executable, the names of library functions come from the executable's own symbol table.
fn keeps_symbols_after_rebuild(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program("-O2 -static -pthread stacks.c -o app")?;
    sandbox.run_checked("instrcc run ./app")?;
    let expected = sandbox.run_checked("instrcc report --by=library")?;
    ensure!(expected.contains("printf_fp"), "{expected}");
    sandbox.write_file("app", "another build")?;
    ensure!(sandbox.run_checked("instrcc report --by=library")? == expected);
    Ok(())
}

fn separates_kernel_time(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program("-O2 kernel_bound.c -o app")?;
    sandbox.run_checked("./app")?;
    let report = read_json_report(sandbox, "")?;
    let get_cycles = |symbol, field| get_number(&report, "loops", symbol, field);
    let (total, kernel) =
        (get_cycles("run_in_kernel", "total_cycles")?, get_cycles("run_in_kernel", "total_kernel_cycles")?);
    ensure!((0.6..1.7).contains(&(total / get_cycles("run_in_user_code", "total_cycles")?)), "{}", report["loops"]);
    ensure!(total - kernel < total / 3.0, "{kernel} of {total} cycles are in the kernel");
    ensure!(report["kernel_share"].as_f64() > Some(0.25), "{}", report["kernel_share"]);
    Ok(())
}
