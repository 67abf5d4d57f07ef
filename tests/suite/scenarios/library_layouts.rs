//! Stacks and names for the ELF layouts of different linkers and C libraries, and for a program that `ld.so` starts.

use super::{get_number, get_rows, read_json_report};
use crate::sandbox::{M32, Sandbox};
use anyhow::{Result, ensure};
use serde_json::{Value, json};
use std::fs;

scenarios![
    unwinds_lld_library,
    unwinds_32_bit_lld_library,
    unwinds_mold_library,
    unwinds_library_without_index,
    unwinds_library_with_moved_program_headers,
    unwinds_deleted_library,
    unwinds_dynamic_musl_program,
    identifies_program_started_through_glibc_loader,
    identifies_program_started_through_musl_loader,
];

/// Builds the plain `liblayout.so` with `library_flags`, and the instrumented `app` that calls it.
fn build_programs(sandbox: &Sandbox, compiler: &str, library_flags: &str) -> Result<()> {
    sandbox.run_checked(&format!("{compiler} -O2 -shared -fPIC {library_flags} layout_library.c -o liblayout.so"))?;
    sandbox.run_checked(&format!(
        "instrcc {compiler} -O2 -pthread layout_host.c -o app -L. -llayout -Wl,-rpath,$ORIGIN"
    ))?;
    Ok(())
}

/// Runs `command_line`. Almost all sampled stacks must be complete, and pass through `call_library`.
fn ensure_complete_stacks(sandbox: &Sandbox, command_line: &str) -> Result<Value> {
    sandbox.run_checked(command_line)?;
    let report = read_json_report(sandbox, "--callers")?;
    let (mut sampled_cycles, mut complete_cycles) = (0.0, 0.0);
    for stack in get_rows(&report, "stacks") {
        let (symbols, cycles) = (&stack["symbols"], stack["cycles"].as_f64().unwrap_or(0.0));
        let has_root = symbols[0] == "main" || symbols[0] == "run_thread";
        sampled_cycles += cycles;
        if has_root && get_rows(stack, "symbols").any(|symbol| symbol == "call_library") {
            complete_cycles += cycles;
        }
    }
    ensure!(complete_cycles > 0.95 * sampled_cycles, "expected 95% complete stacks in {}", report["stacks"]);
    Ok(report)
}

/// Also requires the name of a function that only the library's symbol table has.
fn ensure_named_stacks(sandbox: &Sandbox, command_line: &str) -> Result<Value> {
    let report = ensure_complete_stacks(sandbox, command_line)?;
    ensure!(get_number(&report, "library_functions", "count_in_library", "cycles")? > 0.0);
    Ok(report)
}

fn check_layout(sandbox: &Sandbox, compiler: &str, library_flags: &str) -> Result<()> {
    build_programs(sandbox, compiler, library_flags)?;
    ensure_named_stacks(sandbox, "./app").map(drop)
}

fn unwinds_lld_library(sandbox: &Sandbox) -> Result<()> {
    check_layout(sandbox, "gcc", "-fuse-ld=lld")
}

fn unwinds_32_bit_lld_library(sandbox: &Sandbox) -> Result<()> {
    check_layout(sandbox, &format!("gcc {M32}"), "-fuse-ld=lld")
}

fn unwinds_mold_library(sandbox: &Sandbox) -> Result<()> {
    check_layout(sandbox, "gcc", "-fuse-ld=mold")
}

fn unwinds_library_without_index(sandbox: &Sandbox) -> Result<()> {
    check_layout(sandbox, "gcc", "-Wl,--no-eh-frame-hdr,--build-id=none")
}

/// Tools that add a segment to a file move its program headers to the end.
fn unwinds_library_with_moved_program_headers(sandbox: &Sandbox) -> Result<()> {
    const E_PHOFF: std::ops::Range<usize> = 32..40;
    const E_PHNUM: std::ops::Range<usize> = 56..58;
    const PROGRAM_HEADER_BYTES: usize = 56;
    build_programs(sandbox, "gcc", "")?;
    let path = sandbox.get_path("liblayout.so");
    let mut bytes = fs::read(&path)?;
    let old_offset = usize::from_le_bytes(bytes[E_PHOFF].try_into()?);
    let size = usize::from(u16::from_le_bytes(bytes[E_PHNUM].try_into()?)) * PROGRAM_HEADER_BYTES;
    let new_offset = bytes.len().next_multiple_of(4096);
    bytes.resize(new_offset, 0);
    bytes.extend_from_within(old_offset..old_offset + size);
    bytes[old_offset..old_offset + size].fill(0);
    bytes[E_PHOFF].copy_from_slice(&new_offset.to_le_bytes());
    fs::write(&path, bytes)?;
    ensure_named_stacks(sandbox, "./app").map(drop)
}

/// The PLT of a deleted file cannot be located, so this library has none.
fn unwinds_deleted_library(sandbox: &Sandbox) -> Result<()> {
    build_programs(sandbox, "gcc", "-fuse-ld=lld -fno-plt")?;
    ensure_complete_stacks(sandbox, "./app liblayout.so").map(drop)
}

fn unwinds_dynamic_musl_program(sandbox: &Sandbox) -> Result<()> {
    check_layout(sandbox, "musl-gcc", "")?;
    let text = sandbox.run_checked("instrcc report")?;
    ensure!(!text.contains("could not be followed"), "{text}");
    // The C library has unwind rules for its PLT, which starts its code, and for almost nothing else.
    sandbox.write_file(
        "text.c",
        r#"#include "case.h"
           void format_numbers(long count) { char text[32]; while (count--) sink = snprintf(text, 32, "%g", count / 3.); }
           int main(void) { run_for_cpu_time(format_numbers, SAMPLED_MS); }"#,
    )?;
    sandbox.run_checked("instrcc musl-gcc -O2 text.c")?;
    sandbox.run_checked("./a.out")?;
    let report = read_json_report(sandbox, "")?;
    ensure!(report["library_functions"][0]["symbol"] == "libc.so", "{}", report["library_functions"]);
    Ok(())
}

fn check_loader(sandbox: &Sandbox, compiler: &str, loader_command: &str) -> Result<()> {
    build_programs(sandbox, compiler, "")?;
    sandbox.write_file("--argument", "")?;
    let report = ensure_named_stacks(sandbox, &format!("{loader_command} ./app --argument"))?;
    let (command, path) = (&report["processes"][0]["command"], &report["modules"][0]["path"]);
    ensure!(*command == json!(["./app", "--argument"]), "the command is {command}, expected the program's own");
    let expected_path = sandbox.get_path("app").canonicalize()?;
    ensure!(*path == json!(expected_path), "the module's path is {path}, expected {expected_path:?}");
    Ok(())
}

fn identifies_program_started_through_glibc_loader(sandbox: &Sandbox) -> Result<()> {
    check_loader(sandbox, "gcc", "/lib64/ld-linux-x86-64.so.2 --inhibit-cache --library-path .")
}

fn identifies_program_started_through_musl_loader(sandbox: &Sandbox) -> Result<()> {
    check_loader(sandbox, "musl-gcc", "/lib/ld-musl-x86_64.so.1 --library-path=. --argv0 name --")
}
