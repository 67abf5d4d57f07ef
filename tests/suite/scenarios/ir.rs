//! `--level=ir` and `--level=source`. Most cases run at these levels too; see `case/backends.rs`.

use super::{BAD_INPUT_STATUS, ensure_profiled, ensure_rejected, ensure_work_iterations};
use crate::sandbox::Sandbox;
use anyhow::{Context, Result, ensure};
use instrcc_profile::model::code::Level;

scenarios![
    shows_ir_in_every_view,
    accepts_compiler_command_lines,
    restores_source_lines,
    preserves_constructor_order,
    discards_unused_sections,
    preserves_parameter_locations,
    writes_dwarf_4_for_gnu_assembler,
    instruments_ir_files,
    rejects_invalid_ir,
    counts_source_iterations_on_three_architectures,
    samples_stacks_on_three_architectures,
    keeps_counts_of_signal_handlers,
    starts_no_thread_under_qemu,
    marks_interrupted_function_inexact,
    skips_assembly_for_other_architectures,
    rejects_unsupported_options,
    names_install_command_for_missing_backend,
    rejects_threshold_across_levels,
];

const SOURCES: &str = "$PROGRAMS/caller.c $PROGRAMS/work.c -fno-unroll-loops";
const LINKERS: [&str; 4] = ["bfd", "gold", "lld", "mold"];

fn get_emulator_command(architecture: &str) -> String {
    if architecture == "x86_64" {
        String::new()
    } else {
        format!("qemu-{architecture} -L /usr/{architecture}-linux-gnu")
    }
}

fn shows_ir_in_every_view(sandbox: &Sandbox) -> Result<()> {
    sandbox.run_script_checked(&format!("instrcc --level=ir clang -O2 {SOURCES}"))?;
    ensure_profiled(sandbox, "./a.out")?;
    assert!(sandbox.read_profile("prof.out")?.units.iter().all(|unit| unit.level == Level::Ir));
    for text in [sandbox.read_file("prof.out")?, sandbox.run_checked("instrcc report")?] {
        assert!(text.contains("IR instructions") && text.contains("rdtsc") && text.contains("work.c:8"), "{text}");
    }
    assert!(sandbox.run_checked("instrcc report --by instruction --all")?.contains("store volatile i64"));
    assert!(sandbox.run_checked("instrcc annotate accumulate")?.contains("load volatile i64"));
    Ok(())
}

fn accepts_compiler_command_lines(sandbox: &Sandbox) -> Result<()> {
    for script in [
        "$IR clang-22 -O2 -g -Wall -Werror -ffunction-sections -Wl,--gc-sections $SOURCES",
        "$IR clang-19 -O0 -g0 -pipe -no-pie -fno-pie -static $SOURCES",
        "$IR clang -O1 -MMD -c $SOURCES; grep -q case.h work.d; instrcc gcc caller.o work.o",
        "$IR clang -O2 -S $SOURCES; grep -q instrcc work.s; instrcc clang-22 caller.s work.s",
        "$IR clang -O2 -emit-llvm -c $SOURCES; $IR clang caller.bc work.bc",
        "$IR clang -O2 -fPIC -shared -fno-unroll-loops -xc - -o work.so <$PROGRAMS/work.c; cc $PROGRAMS/caller.c ./work.so",
    ] {
        sandbox.run_script_checked(&format!("IR='instrcc --level=ir' SOURCES=\"{SOURCES}\"; {script}"))?;
        ensure_profiled(sandbox, "./a.out").context(script)?;
    }
    Ok(())
}

/// The synthetic line numbers that track instructions through the code generator must not reach the line table.
fn restores_source_lines(sandbox: &Sandbox) -> Result<()> {
    let table = sandbox.run_script_checked(
        "instrcc --level=ir clang -O2 -g -c $PROGRAMS/work.c; objdump --dwarf=decodedline work.o",
    )?;
    let rows = table.lines().filter(|row| row.contains("work.c "));
    let lines: Vec<u64> = rows.filter_map(|row| row.split_whitespace().nth(1)?.parse().ok()).collect();
    assert!(lines.contains(&9) && lines.iter().all(|&line| line <= 11), "{lines:?}");
    Ok(())
}

fn preserves_constructor_order(sandbox: &Sandbox) -> Result<()> {
    let compile = "clang++ -std=c++17 -O1 -ffunction-sections -fdata-sections -c $PROGRAMS/constructor_order.cpp";
    let build_objects = |prefix: &str| {
        sandbox.run_script_checked(&format!("{prefix} {compile} -o 1.o; {prefix} {compile} -DSECOND -o 2.o"))
    };
    build_objects("")?;
    let expected = sandbox.run_script_checked("clang++ 1.o 2.o; ./a.out")?;
    assert_eq!(expected.lines().count(), 11, "{expected}");
    build_objects("instrcc --level=ir")?;
    for linker in LINKERS {
        let output = sandbox
            .run_script_checked(&format!("instrcc clang++ -fuse-ld={linker} -Wl,--gc-sections 1.o 2.o; ./a.out"))?;
        assert_eq!(output, expected, "{linker}");
    }
    Ok(())
}

fn discards_unused_sections(sandbox: &Sandbox) -> Result<()> {
    sandbox.run_checked("instrcc --level=ir clang++ -O2 -ffunction-sections -fdata-sections -c unused_sections.cpp")?;
    // gold keeps unused exception tables, and cannot link the plain build either.
    for linker in LINKERS.into_iter().filter(|&linker| linker != "gold") {
        sandbox.run_checked(&format!("instrcc clang++ -fuse-ld={linker} -Wl,--gc-sections unused_sections.o"))?;
        sandbox.run_checked("./a.out")?;
        assert_eq!(sandbox.read_exact_report("prof.out")?.sum_calls("main"), Some(1), "{linker}");
    }
    Ok(())
}

/// The owner check splits the entry block, which holds the debug records of the parameters.
fn preserves_parameter_locations(sandbox: &Sandbox) -> Result<()> {
    sandbox.write_file("next.c", "long get_next(long value) { return value + 1; }\n")?;
    let entry = sandbox
        .run_script_checked("instrcc --level=ir clang -O2 -g -c next.c; llvm-dwarfdump-22 --name=value next.o")?;
    ensure!(entry.contains("DW_AT_location\t(DW_OP_reg5 RDI)"), "{entry}");
    Ok(())
}

fn writes_dwarf_4_for_gnu_assembler(sandbox: &Sandbox) -> Result<()> {
    sandbox.write_file("one.c", "int get_one(void) { return 1; }\n")?;
    sandbox
        .run_script_checked("instrcc --level=ir clang -O2 -gdwarf-4 -ffunction-sections -S one.c; as one.s -o one.o")?;
    let location = sandbox.run_checked("addr2line --exe=one.o --section=.text.get_one 0")?;
    assert_eq!(location.trim_end(), format!("{}:1", sandbox.get_path("one.c").display()));
    Ok(())
}

fn instruments_ir_files(sandbox: &Sandbox) -> Result<()> {
    let text = sandbox.run_script_checked("cat $PROGRAMS/work.ll")?;
    sandbox.write_file("odd name.ll", &format!("\u{feff}{}", text.replace('\n', "\r\n")))?;
    sandbox.run_script_checked("clang-22 -O2 -fno-unroll-loops -emit-llvm -c $PROGRAMS/work.c")?;
    // clang 14 itself can read none of them.
    for build in ["clang $PROGRAMS/work.ll", "clang -O2 'odd name.ll'", "gcc work.bc"] {
        sandbox.run_script_checked(&format!("cc -c $PROGRAMS/caller.c; instrcc --level=ir {build} caller.o"))?;
        ensure_profiled(sandbox, "./a.out").context(build)?;
    }
    Ok(())
}

fn rejects_invalid_ir(sandbox: &Sandbox) -> Result<()> {
    sandbox.write_file("typo.ll", "define void @f() {\n  rte void\n}\n")?;
    sandbox
        .write_file("invalid.ll", "define i32 @f() {\n  %a = add i32 %b, 1\n  %b = add i32 %a, 1\n  ret i32 %b\n}\n")?;
    sandbox.write_file("cut.bc", "BC")?;
    sandbox.write_file("other.ll", "target triple = \"wasm32-unknown-unknown\"\n")?;
    for (file, cause) in
        [("typo.ll", ":2:"), ("invalid.ll", "not valid"), ("cut.bc", "cannot read"), ("other.ll", "supports only")]
    {
        let outcome = sandbox.run_command(&format!("instrcc --level=ir clang -c {file} -o out.o"))?;
        ensure!(
            !outcome.status.success() && outcome.stderr.contains(file) && outcome.stderr.contains(cause),
            "{outcome:?}"
        );
        assert!(sandbox.list_files("out.o")?.is_empty());
    }
    Ok(())
}

fn counts_source_iterations_on_three_architectures(sandbox: &Sandbox) -> Result<()> {
    let mut line_counts = Vec::new();
    for (architecture, clock) in [("x86_64", "rdtsc"), ("aarch64", "cntvct_el0"), ("riscv64", "rdtime")] {
        let target = format!("{architecture}-linux-gnu");
        let emulator = get_emulator_command(architecture);
        sandbox
            .run_checked(&format!("instrcc --level=source clang++ --target={target} -O3 -pthread source_trips.cpp"))?;
        assert_eq!(sandbox.run_checked(&format!("{emulator} ./a.out"))?, "9903\n");
        let (report, profile) = (sandbox.read_exact_report("prof.out")?, sandbox.read_profile("prof.out")?);
        assert_eq!((profile.units[0].level, profile.processes[0].clock.as_str()), (Level::Source, clock));
        assert!(sandbox.run_checked("instrcc report")?.contains(clock));

        let is_test_source = |file: &str| file.ends_with("source_trips.cpp");
        let mut loops = std::collections::BTreeMap::<_, (u64, u64)>::new();
        for row in report.loops.iter().filter(|row| row.file.as_deref().is_some_and(is_test_source)) {
            let sums = loops.entry(row.line.unwrap_or(0)).or_default();
            *sums = (sums.0 + row.entries.unwrap_or(0), sums.1 + row.iterations.unwrap_or(0));
            ensure!(row.total_cycles.is_some() || row.line == Some(36), "{target}: {row:?}");
        }
        let expected = [(9, (1, 1000)), (14, (2, 1000)), (20, (4, 400)), (26, (4, 2003)), (36, (1, 4))];
        assert_eq!(Vec::from_iter(loops), expected, "{target}");
        let mut lines: Vec<_> =
            report.lines.iter().filter(|row| is_test_source(&row.file)).map(|row| (row.line, row.count)).collect();
        lines.sort();
        line_counts.push(lines);
    }
    assert!(
        line_counts[0].contains(&(10, Some(1000))) && line_counts[0].contains(&(40, Some(2))),
        "{:?}",
        line_counts[0]
    );
    assert_eq!([&line_counts[1], &line_counts[2]], [&line_counts[0]; 2]);
    Ok(())
}

fn samples_stacks_on_three_architectures(sandbox: &Sandbox) -> Result<()> {
    for architecture in ["x86_64", "aarch64", "riscv64"] {
        sandbox.run_checked(&format!(
            "instrcc --level=ir clang --target={architecture}-linux-gnu -O2 -pthread stacks.c"
        ))?;
        sandbox.run_checked(&format!("{} ./a.out", get_emulator_command(architecture)))?;
        super::stacks::ensure_inclusive_times(sandbox).context(architecture)?;
    }
    Ok(())
}

/// qemu aborts a child that starts a thread, if its parent had another at the fork.
fn starts_no_thread_under_qemu(sandbox: &Sandbox) -> Result<()> {
    sandbox.run_checked("instrcc clang --target=aarch64-linux-gnu -O2 -fno-unroll-loops -static caller.c work.c")?;
    sandbox.run_checked("qemu-aarch64 -strace -D calls.txt ./a.out 20000000")?;
    let calls = sandbox.read_file("calls.txt")?;
    assert!(calls.contains("perf_event_open") && !calls.contains("clone"), "{calls}");
    Ok(())
}

/// qemu delivers a signal between the instructions of a counter update only in single-step mode.
fn keeps_counts_of_signal_handlers(sandbox: &Sandbox) -> Result<()> {
    for architecture in ["aarch64", "riscv64"] {
        let build = format!("clang --target={architecture}-linux-gnu -O2 -fno-unroll-loops interrupted_counts.c");
        sandbox.run_checked(&format!("instrcc --counters=block --time=off {build}"))?;
        let stdout = sandbox.run_checked(&format!(
            "env QEMU_SINGLESTEP=1 QEMU_ONE_INSN_PER_TB=1 {} ./a.out",
            get_emulator_command(architecture)
        ))?;
        assert_eq!(
            sandbox.read_exact_report("prof.out").context(architecture)?.sum_iterations("work"),
            stdout.trim().parse().ok(),
            "{architecture}"
        );
    }
    Ok(())
}

fn marks_interrupted_function_inexact(sandbox: &Sandbox) -> Result<()> {
    sandbox.run_script("instrcc --level=ir clang -O2 -fno-unroll-loops $PROGRAMS/../cases/crash.c; ./a.out")?;
    let report = sandbox.read_report("prof.out")?;
    let inexact_symbols = report.functions.iter().filter(|row| !row.exact).map(|row| row.symbol.as_str());
    assert_eq!(
        (report.exact, Vec::from_iter(inexact_symbols), report.sum_calls("main")),
        (false, vec!["fill_array"], Some(1))
    );
    assert_eq!(Vec::from_iter(report.get_loops("fill_array").map(|row| row.iterations)), [None]);
    Ok(())
}

/// The default level depends on the target.
fn skips_assembly_for_other_architectures(sandbox: &Sandbox) -> Result<()> {
    sandbox.write_file("idle.s", ".globl idle\nidle: ret\n.section .note.GNU-stack,\"\",@progbits\n")?;
    for architecture in ["aarch64", "riscv64"] {
        let line = format!(
            "instrcc clang --target={architecture}-linux-gnu -O2 -fno-unroll-loops -static caller.c work.c idle.s"
        );
        sandbox.run_checked(&line)?;
        assert_eq!(sandbox.run_checked(&format!("qemu-{architecture} ./a.out 1000"))?, "499500\n");
        let report = sandbox.read_report("prof.out")?;
        assert!(report.exact && report.sum_iterations("work") == Some(1000));
        assert_eq!(Vec::from_iter(report.uninstrumented.iter().map(|row| row.symbol.as_str())), ["idle.s"]);
    }
    Ok(())
}

fn rejects_unsupported_options(sandbox: &Sandbox) -> Result<()> {
    for (line, cause) in [
        ("--level=ir gcc -c work.c", "use clang"),
        ("--level=ir clang -m32 -c work.c", "--level=asm"),
        ("--level=asm clang --target=aarch64-linux-gnu -c work.c", "--level=ir"),
        ("--level=ir clang -save-temps -c work.c", "-save-temps"),
        ("--level=ir clang work.c other.S", "command of their own"),
        ("--level=source clang -fsanitize=address -c work.c", "-fsanitize"),
        ("--level=source rustc sorting.rs", "--level=ir"),
    ] {
        ensure_rejected(sandbox, &format!("instrcc {line}"), BAD_INPUT_STATUS, &[cause])?;
    }
    Ok(())
}

fn names_install_command_for_missing_backend(sandbox: &Sandbox) -> Result<()> {
    // A file that this process wrote may still be open in a child that another test is starting, and then cannot be run.
    sandbox.run_checked("cp instrcc alone")?;
    let line = "env PATH=/usr/bin:/bin ./alone --level=ir clang -c work.c";
    ensure_rejected(sandbox, line, BAD_INPUT_STATUS, &["apt-get install llvm-22-dev", "cargo install"])?;
    sandbox.run_checked("env PATH=/usr/bin:/bin ./alone clang -O2 -fno-unroll-loops -flto caller.c work.c")?;
    sandbox.run_checked("./a.out 1000")?;
    assert_eq!(sandbox.read_exact_report("prof.out")?.sum_calls("accumulate"), Some(1000));

    sandbox.write_file("text", "#!/bin/sh\n[ \"$1\" != -v ] || exec echo 'clang version 99.0.0\nTarget: x86_64-linux-gnu' >&2\nexec clang \"$@\"\n")?;
    let outcome = sandbox.run_script("install text future; instrcc --level=ir ./future -c $PROGRAMS/work.c")?;
    ensure!(
        !outcome.status.success() && outcome.stderr.contains("--features rustc  # with a rustc that has LLVM 99"),
        "{outcome:?}"
    );
    Ok(())
}

fn rejects_threshold_across_levels(sandbox: &Sandbox) -> Result<()> {
    for level in ["asm", "ir"] {
        sandbox.run_script_checked(&format!("instrcc --level={level} clang -O2 {SOURCES}; ./a.out 1000"))?;
        ensure_work_iterations(sandbox, "prof.out", 1000)?;
    }
    ensure_rejected(sandbox, "instrcc diff --fail-above instructions=2%", BAD_INPUT_STATUS, &["level"])
}
