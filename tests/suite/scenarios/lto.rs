//! clang's `-flto`, where code generation runs in the linker.

use crate::sandbox::Sandbox;
use anyhow::{Context, Result, ensure};
use instrcc_bench::cache::BuildOutput;
use instrcc_bench::oracle;

scenarios![
    supports_each_linker_and_level,
    links_fat_objects,
    links_archives_and_shared_libraries,
    matches_plain_code_under_callgrind,
    forwards_linker_errors
];

const SOURCE_ARGUMENTS: &str = "-O2 -fno-unroll-loops $PROGRAMS/caller.c $PROGRAMS/work.c";

/// Checks that `work` was inlined into `main`, which requires optimization across the two files.
fn ensure_inlined(sandbox: &Sandbox) -> Result<()> {
    assert_eq!(sandbox.run_script_checked("rm -f prof.out; ./a.out 1000")?, "499500\n");
    let report = sandbox.read_exact_report("prof.out")?;
    let rows: Vec<_> = report.loops.iter().map(|row| (row.symbol.as_str(), row.line, row.iterations)).collect();
    ensure!(rows == [("main", Some(8), Some(1000))] && report.sum_calls("accumulate") == Some(1000), "{rows:?}");
    Ok(())
}

fn supports_each_linker_and_level(sandbox: &Sandbox) -> Result<()> {
    for lto_flag in ["-flto", "-flto=thin"] {
        for build in [
            "clang",
            "clang -fuse-ld=gold",
            "clang -fuse-ld=lld",
            "clang-22 -fuse-ld=lld",
            "--level=ir clang",
            "--level=ir clang-22 -fuse-ld=lld",
        ] {
            sandbox.run_script_checked(&format!("instrcc {build} -Werror {lto_flag} {SOURCE_ARGUMENTS}"))?;
            ensure_inlined(sandbox).with_context(|| format!("{build} {lto_flag}"))?;
            assert_eq!(sandbox.list_files("")?, ["a.out", "prof.out"]);
        }
    }
    Ok(())
}

fn links_fat_objects(sandbox: &Sandbox) -> Result<()> {
    for build in ["clang-22", "clang-22 -fuse-ld=gold", "clang-22 -fuse-ld=lld", "--level=ir clang-22"] {
        let outcome = sandbox.run_script(&format!("instrcc {build} -flto -ffat-lto-objects {SOURCE_ARGUMENTS}"))?;
        ensure!(outcome.status.success() && outcome.stderr.is_empty(), "{build}: {outcome:?}");
        ensure_inlined(sandbox).context(build)?;
    }
    sandbox.run_script_checked(&format!(
        "instrcc clang-22 -flto -ffat-lto-objects -c {SOURCE_ARGUMENTS}; ar rcs libwork.a work.o"
    ))?;
    sandbox.run_script_checked("instrcc clang-22 -O2 -flto caller.o libwork.a")?;
    ensure_inlined(sandbox)?;
    // Without -flto the linker uses the machine code in the fat objects.
    sandbox.run_script_checked("instrcc clang-22 caller.o libwork.a")?;
    super::ensure_profiled(sandbox, "./a.out")
}

fn links_archives_and_shared_libraries(sandbox: &Sandbox) -> Result<()> {
    sandbox.write_file("native.c", "int native(void) { return 1; }")?;
    sandbox.run_script_checked(&format!(
        "instrcc clang -flto=thin -c {SOURCE_ARGUMENTS}; clang -c native.c; mkdir 'a \"b'"
    ))?;
    sandbox.run_script_checked("llvm-ar-14 rcs 'a \"b/libwork.a' native.o work.o; llvm-ar-14 rcsT libthin.a work.o")?;
    for link in [
        "-flto=thin caller.o -L 'a \"b' -lwork -u native",
        "-flto=thin caller.o -Wl,--whole-archive a*/libwork.a -Wl,--no-whole-archive -static",
        "-fuse-ld=lld caller.o libthin.a -Wl,--thinlto-cache-dir=cache",
    ] {
        sandbox.run_script_checked(&format!("clang {link}; instrcc clang {link}"))?;
        ensure_inlined(sandbox).context(link)?;
        sandbox.run_script_checked(&format!("rm prof.out; clang {link}; ./a.out 1; test ! -e prof.out"))?;
    }
    sandbox.run_script_checked(&format!(
        "instrcc clang-22 -flto=thin -c {SOURCE_ARGUMENTS}; llvm-ar-22 rcsT libthin.a work.o; llvm-ar-22 rcs libfull.a work.o"
    ))?;
    let expected_files = sandbox.list_files("")?;
    for library in ["libthin.a", "-L. -lfull"] {
        sandbox.run_script_checked(&format!("instrcc clang-22 -fuse-ld=lld caller.o {library}"))?;
        ensure_inlined(sandbox).context(library)?;
        sandbox.run_script_checked("rm prof.out")?;
        assert_eq!(sandbox.list_files("")?, expected_files);
    }
    sandbox.run_script_checked("instrcc clang -flto -O2 -fno-unroll-loops -fPIC -shared $PROGRAMS/work.c -o work.so; cc $PROGRAMS/caller.c ./work.so")?;
    super::ensure_profiled(sandbox, "./a.out")
}

fn matches_plain_code_under_callgrind(sandbox: &Sandbox) -> Result<()> {
    for lto_flag in ["-flto", "-flto=thin"] {
        sandbox.run_script_checked(&format!(
            "clang {lto_flag} {SOURCE_ARGUMENTS} -o plain; instrcc clang {lto_flag} {SOURCE_ARGUMENTS}"
        ))?;
        let stdout = sandbox.run_checked("./a.out 1000")?;
        let plain = BuildOutput { program: sandbox.get_path("plain"), objects: Vec::new() };
        let summary =
            oracle::compare_with_callgrind(&sandbox.read_exact_report("prof.out")?, &stdout, &plain, &["1000".into()])
                .context(lto_flag)?;
        assert_eq!(summary.functions, 2);
    }
    Ok(())
}

fn forwards_linker_errors(sandbox: &Sandbox) -> Result<()> {
    let outcome = sandbox.run_command("instrcc clang -flto caller.c")?;
    ensure!(
        outcome.status.code() == Some(1) && outcome.stderr.contains("undefined reference to `work'"),
        "{outcome:?}"
    );
    assert!(sandbox.list_files("")?.is_empty());
    Ok(())
}
