//! `instrcc rustc`.

use super::{BAD_INPUT_STATUS, ensure_rejected, ensure_work_iterations};
use crate::sandbox::Sandbox;
use anyhow::{Context, Result, ensure};
use instrcc_bench::cache::BuildOutput;
use instrcc_bench::oracle;
use instrcc_bench::report::{Count, Report};
use std::collections::BTreeMap;

scenarios![
    keeps_instructions_of_plain_build,
    agrees_with_callgrind,
    locates_inlined_loop_in_its_own_function,
    needs_no_other_program,
    builds_libraries_for_c,
    links_with_any_linker,
    completes_every_output_kind,
    keeps_requested_debug_information,
    lists_library_built_without_instrcc,
    reports_errors_and_leaves_no_output,
];

const TREE_PROGRAM: &str = "fn main() {
    containers::count_down(77);
    println!(\"{} {}\", format!(\"{:?}\", containers::build_tree(7)).len(), containers::NODE_COUNT.get());
}";

pub fn count_calls(report: &Report, name: &str) -> Count {
    report.functions.iter().filter(|row| row.name == name).map(|row| row.calls).sum()
}

/// The instructions of each function in `file`, without the addresses and symbol names that depend on the layout.
fn disassemble_functions(sandbox: &Sandbox, file: &str) -> Result<BTreeMap<String, Vec<Vec<String>>>> {
    let listing = sandbox.run_script_checked(&format!(
        r"objdump -drw --no-show-raw-insn {file} | sed -E 's/\.llvm\.[0-9]+//; /int3/d; s/^[0-9a-f]+ </</
            s/([0-9a-f]+ <[^>]*>)?\s+[0-9a-f]+: (R_X86_64_\w+).*/ \2/; s/ *#[^R]*(<.*>)?//; s/ <.*>$//
            s/-?0x[0-9a-f]+\(%rip\)/ADDRESS/; s/(\$|%fs:|[ ,*]-?)0x[0-9a-f]{{5,}}/\1ADDRESS/g'"
    ))?;
    let mut functions = BTreeMap::<_, Vec<_>>::new();
    for (name, body) in listing.split("\n\n").filter_map(|function| function.split_once(":\n")) {
        let rows = Vec::from_iter(body.lines().filter_map(|line| line.trim_start().split_once(":\t")));
        // An assembler can choose a longer encoding than the code generator, so branches are compared by instruction index.
        let normalize = |&(_, text): &(&str, &str)| match text.split_whitespace().collect::<Vec<_>>()[..] {
            [mnemonic, target] if mnemonic.starts_with(['j', 'c']) && u64::from_str_radix(target, 16).is_ok() => {
                format!("{mnemonic} {:?}", rows.iter().position(|(address, _)| *address == target))
            }
            _ => text.to_owned(),
        };
        functions.entry(name.to_owned()).or_default().push(rows.iter().map(normalize).collect());
    }
    functions.values_mut().for_each(|copies| copies.sort());
    Ok(functions)
}

/// With `--skip='*'`, a program passes through the code generator, the rewriter and the assembler, and gets no probes.
fn keeps_instructions_of_plain_build(sandbox: &Sandbox) -> Result<()> {
    sandbox.write_file("main.rs", TREE_PROGRAM)?;
    let flag_sets = [
        "-O",
        "-g",
        "-Copt-level=s -Clto -Cpanic=abort -Crelocation-model=static",
        "-Copt-level=2 -Ctarget-cpu=x86-64-v3 -Cforce-frame-pointers -Cllvm-args=-align-all-nofallthru-blocks=4",
    ];
    for flags in flag_sets {
        sandbox.run_script_checked(&format!(
            "build() {{
                output=$1; shift
                \"$@\" {flags} --edition=2024 --out-dir $output --crate-type=lib $PROGRAMS/containers.rs
                \"$@\" {flags} --edition=2024 --out-dir $output --extern containers=$output/libcontainers.rlib main.rs
            }}
            build plain rustc; build wrapped instrcc --skip='*' rustc"
        ))?;
        for file in ["libcontainers.rlib", "main"] {
            let [plain, wrapped] =
                ["plain", "wrapped"].map(|build| disassemble_functions(sandbox, &format!("{build}/{file}")));
            let (plain, wrapped) = (plain?, wrapped?);
            let own_functions =
                Vec::from_iter(plain.iter().filter(|(name, _)| name.contains("10containers") || name.contains("main")));
            ensure!(own_functions.len() >= 10, "{flags}: {file} has only {} functions", own_functions.len());
            for (name, expected) in own_functions {
                assert_eq!(wrapped.get(name), Some(expected), "{flags}: {name} in {file}");
            }
        }
    }
    Ok(())
}

fn agrees_with_callgrind(sandbox: &Sandbox) -> Result<()> {
    sandbox.run_script_checked(
        "cp $PROGRAMS/sorting.rs .; mkdir plain; rustc -O sorting.rs --out-dir plain; instrcc rustc -O sorting.rs",
    )?;
    assert_eq!(sandbox.list_files("")?, ["plain", "sorting", "sorting.rs"]);
    let output = sandbox.run_checked("./sorting")?;
    let plain = BuildOutput { program: sandbox.get_path("plain/sorting"), objects: Vec::new() };
    let summary = oracle::compare_with_callgrind(&sandbox.read_report("prof.out")?, &output, &plain, &[])?;
    assert!(summary.instructions > 1000, "{summary:?}");
    Ok(())
}

fn locates_inlined_loop_in_its_own_function(sandbox: &Sandbox) -> Result<()> {
    const CALL_LINE: u32 = 27;
    sandbox.run_script_checked(
        "mkdir src; cp $PROGRAMS/inlined_loop.rs src; instrcc rustc -O src/inlined_loop.rs; ./inlined_loop",
    )?;
    let report = sandbox.read_report("prof.out")?;
    let loops = report.loops.iter().filter(|row| row.iterations == Some(1000));
    assert_eq!(Vec::from_iter(loops.map(|row| row.line)), [Some(13)]);
    let call_row = report.lines.iter().find(|row| row.file == "src/inlined_loop.rs" && row.line == CALL_LINE);
    assert_eq!(call_row.map(|row| row.count), Some(Some(1)));
    // rustc's own `main` has no lines, and is shown under the crate's root file.
    assert!(report.instructions.iter().any(|row| row.symbol == "main" && row.source == "src/inlined_loop.rs"));
    Ok(())
}

/// The `PATH` has only a copy of instrcc, the Rust toolchain and the C compiler that rustc links with.
fn needs_no_other_program(sandbox: &Sandbox) -> Result<()> {
    sandbox.write_file("main.rs", TREE_PROGRAM)?;
    sandbox.run_script_checked(
        "mkdir bin; cp $(command -v instrcc) bin; ln -s $(command -v cc) $(rustc --print sysroot)/bin/rustc bin
        unset LD_LIBRARY_PATH; PATH=$PWD/bin
        instrcc rustc -O --edition=2024 --crate-type=lib $PROGRAMS/containers.rs
        instrcc rustc -O --edition=2024 --extern containers=libcontainers.rlib main.rs; ./main",
    )?;
    let report = sandbox.read_report("prof.out")?;
    // T(0) = T(1) = T(4) = 1, T(2) = 3, T(3) = 5, and from 5 on T(n) is one more than the sum of all before it.
    assert_eq!((report.exact, count_calls(&report, "containers::build_tree")), (true, Some(48)));
    let assembly_loops = report.loops.iter().filter(|row| row.symbol.contains("count_down"));
    assert_eq!(Vec::from_iter(assembly_loops.map(|row| row.iterations)), [Some(77)]);
    Ok(())
}

fn builds_libraries_for_c(sandbox: &Sandbox) -> Result<()> {
    for (crate_type, link) in
        [("cdylib", "cc $PROGRAMS/caller.c ./libwork.so"), ("staticlib", "instrcc cc $PROGRAMS/caller.c libwork.a")]
    {
        sandbox.run_script_checked(&format!(
            "instrcc rustc -O --crate-type={crate_type} $PROGRAMS/work.rs; {link}; rm -f prof.out; ./a.out 1000"
        ))?;
        assert_eq!(sandbox.read_report("prof.out")?.sum_iterations("work"), Some(1000), "{crate_type}");
    }
    ensure_work_iterations(sandbox, "prof.out", 1000)
}

fn links_with_any_linker(sandbox: &Sandbox) -> Result<()> {
    sandbox.write_file("main.rs", "fn main() { println!(\"{}\", work::work(1000)); }")?;
    sandbox.run_script_checked("printf '#!/bin/sh\ntouch used; exec cc \"$@\"\n' >my-linker; chmod +x my-linker")?;
    sandbox.run_script_checked("instrcc rustc -O --crate-type=lib $PROGRAMS/work.rs")?;
    let start_files = "-Clink-arg=$(cc -print-file-name=Scrt1.o) -Clink-arg=--dynamic-linker=/lib64/ld-linux-x86-64.so.2 \
        -L $(dirname $(cc -print-file-name=libc.so)) -L $(dirname $(cc -print-libgcc-file-name))";
    for flags in [
        "-Clinker=clang -Clink-arg=-fuse-ld=mold",
        "-Clinker-features=-lld",
        "-Clinker=./my-linker",
        "-Ctarget-feature=+crt-static",
        &format!("-Clinker=rust-lld {start_files}"),
        &format!("-Clinker=ld.bfd {start_files}"),
    ] {
        let script = format!(
            "rm -f prof.out; instrcc rustc -O --edition=2024 --extern work=libwork.rlib {flags} main.rs; ./main"
        );
        let outcome = sandbox.run_script(&script)?;
        assert_eq!((outcome.stdout.as_str(), outcome.stderr.as_str()), ("499500\n", ""), "{flags}");
        let report = sandbox.read_report("prof.out").context(flags.to_owned())?;
        assert_eq!((report.exact, report.sum_iterations("work")), (true, Some(1000)), "{flags}");
    }
    assert!(sandbox.get_path("used").exists());
    Ok(())
}

fn completes_every_output_kind(sandbox: &Sandbox) -> Result<()> {
    sandbox.run_script_checked("(echo '#![crate_type=\"lib\"]'; cat $PROGRAMS/work.rs) >my-work.rs")?;
    for (options, output) in [
        ("", "libmy_work.rlib"),
        ("-o named", "named"),
        ("--emit=link=linked,dep-info", "linked"),
        ("--emit=obj", "my-work.o"),
        ("--emit=obj -o object", "object"),
        ("--emit=asm,link -o both", "libmy_work.rlib"),
    ] {
        let symbols = sandbox.run_script_checked(&format!(
            "rm -f {output}; instrcc rustc -O {options} my-work.rs 2>/dev/null; readelf -sW {output}"
        ))?;
        ensure!(symbols.lines().any(|line| line.contains(" FUNC ") && line.ends_with(" work")), "{options}: {symbols}");
    }
    assert!(sandbox.read_file("both.s")?.contains("\nwork:"));
    sandbox.run_script_checked("instrcc cc $PROGRAMS/caller.c my-work.o; ./a.out 1000")?;
    ensure_work_iterations(sandbox, "prof.out", 1000)
}

fn keeps_requested_debug_information(sandbox: &Sandbox) -> Result<()> {
    sandbox
        .write_file("main.rs", "fn main() {\n    println!(\"{}\", std::backtrace::Backtrace::force_capture());\n}")?;
    for (flags, has_lines) in
        [("-O", false), ("-g", true), ("-g -Csplit-debuginfo=packed", true), ("-Cdebuginfo=1 -Cdwarf-version=5", true)]
    {
        let backtrace =
            sandbox.run_script_checked(&format!("rm -f prof.out; instrcc rustc {flags} main.rs; ./main"))?;
        assert_eq!(backtrace.contains("main.rs:2"), has_lines, "{flags}: {backtrace}");
        let report = sandbox.read_report("prof.out")?;
        assert!(
            report.lines.iter().any(|row| row.file == "main.rs" && row.line == 2 && row.count == Some(1)),
            "{flags}"
        );
    }
    Ok(())
}

/// The instrumented copy of an earlier build must not replace a library's new code.
fn lists_library_built_without_instrcc(sandbox: &Sandbox) -> Result<()> {
    sandbox.write_file("main.rs", "fn main() { println!(\"{}\", answer::get()); }")?;
    let build_and_run = |answer: u32, rustc: &str| {
        sandbox.write_file("answer.rs", &format!("pub fn get() -> u32 {{ {answer} }}"))?;
        sandbox.run_script_checked(&format!("{rustc} --crate-type=lib answer.rs; instrcc rustc --edition=2021 --extern answer=libanswer.rlib main.rs; ./main"))
    };
    for answer in [1, 2] {
        assert_eq!(build_and_run(answer, "instrcc rustc")?, format!("{answer}\n"));
        assert_eq!(count_calls(&sandbox.read_report("prof.out")?, "answer::get"), Some(1));
    }
    assert_eq!(
        sandbox
            .run_script_checked("rm prof.out*; rustc --edition=2021 --extern answer=libanswer.rlib main.rs; ./main")?,
        "2\n"
    );
    assert!(sandbox.list_files("prof.out")?.is_empty(), "a plain link of instrcc's library is plain");
    assert_eq!(build_and_run(3, "rustc")?, "3\n");
    assert!(sandbox.read_report("prof.out")?.uninstrumented.iter().any(|row| row.symbol == "crate answer"));
    Ok(())
}

fn reports_errors_and_leaves_no_output(sandbox: &Sandbox) -> Result<()> {
    sandbox.write_file("bad.rs", "pub fn run() { unsafe { std::arch::asm!(\"nonsense\") } }")?;
    let outcome = sandbox.run_command("instrcc rustc --crate-type=lib bad.rs")?;
    ensure!(
        !outcome.status.success() && outcome.stderr.contains("invalid instruction mnemonic 'nonsense'"),
        "{outcome:?}"
    );
    assert_eq!(sandbox.list_files("")?, ["bad.rs"]);
    ensure_rejected(
        sandbox,
        "instrcc rustc --target=wasm32-wasip1 bad.rs",
        BAD_INPUT_STATUS,
        &["wasm32-wasip1", "x86-64"],
    )?;
    ensure_rejected(sandbox, "instrcc --level=source rustc bad.rs", BAD_INPUT_STATUS, &["--level=ir"])
}
