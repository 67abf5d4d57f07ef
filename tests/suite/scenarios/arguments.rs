//! For any command line, the compiler's output, files and exit status are the same with and without instrcc.

use super::ensure_profiled;
use crate::sandbox::Sandbox;
use anyhow::{Context, Result, ensure};
use instrcc_bench::toolchain::Compiler;

scenarios![
    forwards_version_queries,
    forwards_preprocessing,
    forwards_compiler_failures,
    writes_dependency_files,
    expands_response_files,
    compiles_standard_input,
    uses_precompiled_header,
    supports_split_dwarf,
    supports_debug_info_variants,
    adds_no_warnings,
    supports_save_temps,
    accepts_paths_with_spaces,
];

/// Runs `script` in a new directory, with and without instrcc in `$CC`. Output, exit status and file names must be
/// equal. The files of the instrumented run remain in `build/`.
fn compare_with_plain(sandbox: &Sandbox, script: &str) -> Result<()> {
    let run_with_wrapper = |wrapper: &str| -> Result<_> {
        sandbox.run_script_checked(
            "rm -rf build; mkdir build; cp $PROGRAMS/caller.c $PROGRAMS/work.c $PROGRAMS/broken.c build",
        )?;
        let outcome = sandbox.run_script(&format!("cd build; CC=\"{wrapper}$CC\"; {script}"))?;
        Ok((outcome, sandbox.run_script_checked("find build | sort")?))
    };
    let ((plain, plain_files), (wrapped, files)) = (run_with_wrapper("")?, run_with_wrapper("instrcc ")?);
    wrapped.ensure_same_as(&plain).with_context(|| script.to_owned())?;
    ensure!(files == plain_files, "`{script}` created\n{files}expected\n{plain_files}");
    plain.into_stdout().map(drop).with_context(|| script.to_owned())
}

/// Like `compare_with_plain`, for a `script` that builds `a.out`, whose profile is also checked.
fn compare_build(sandbox: &Sandbox, script: &str) -> Result<()> {
    compare_with_plain(sandbox, script)?;
    ensure_profiled(sandbox, "build/a.out").with_context(|| script.to_owned())
}

fn forwards_version_queries(sandbox: &Sandbox) -> Result<()> {
    compare_with_plain(
        sandbox,
        "for query in --version -v -dumpversion -dumpmachine -print-search-dirs; do $CC $query; done",
    )?;
    compare_with_plain(sandbox, "$CC -print-prog-name=as; $CC -print-prog-name=ld; $CC -print-file-name=libc.so")?;
    compare_with_plain(sandbox, "$CC -Wl,--version 2>/dev/null")
}

fn forwards_preprocessing(sandbox: &Sandbox) -> Result<()> {
    compare_with_plain(sandbox, "$CC -E work.c; $CC -O2 -dM -E - </dev/null; $CC -MM work.c; $CC -fsyntax-only work.c")
}

fn forwards_compiler_failures(sandbox: &Sandbox) -> Result<()> {
    for arguments in ["", "-V", "-qversion", "-fno-such-option -c work.c", "-c absent.c", "-c broken.c"] {
        compare_with_plain(sandbox, &format!("$CC {arguments} || echo $?"))?;
    }
    compare_with_plain(sandbox, "$CC -c work.c; $CC work.o -lno_such_library || echo $?")?;
    compare_with_plain(
        sandbox,
        "echo 'void f(void) { __asm__(\"no_such_mnemonic\"); }' | $CC -xc -c - 2>/dev/null || echo $?",
    )
}

fn writes_dependency_files(sandbox: &Sandbox) -> Result<()> {
    compare_build(
        sandbox,
        "$CC -MMD -MP -c work.c; $CC -MD -MT object -MF other -c caller.c; cat work.d other; $CC *.o",
    )?;
    compare_build(sandbox, "$CC -Wp,-MD,kernel.d -c work.c; $CC -MMD caller.c work.o; cat *.d")
}

fn expands_response_files(sandbox: &Sandbox) -> Result<()> {
    compare_build(
        sandbox,
        "echo \"-c -o 'the work.o' @inner\" >outer; echo work.c >inner; $CC @outer
         echo 'caller.c \"the work.o\"' >link; $CC @link",
    )
}

fn compiles_standard_input(sandbox: &Sandbox) -> Result<()> {
    compare_build(sandbox, "$CC -pipe -x c -c - -o work.o <work.c; cat caller.c | $CC work.o -xc -")?;
    compare_build(sandbox, "mv work.c work.txt; $CC -x c work.txt -x none caller.c")
}

/// With gcc the header is overwritten with `#error`, so that only its precompiled form compiles.
fn uses_precompiled_header(sandbox: &Sandbox) -> Result<()> {
    let (overwrite_header, include_option) = match sandbox.compiler {
        Compiler::Gcc => ("echo '#error' >all.h", "-include all.h"),
        Compiler::Clang | Compiler::Clang22 => (":", "-include-pch all.h.gch"),
    };
    compare_build(
        sandbox,
        &format!(
            "echo '#include <stdio.h>' >all.h; $CC -x c-header all.h -o all.h.gch; {overwrite_header}
             $CC -Werror -Winvalid-pch {include_option} caller.c work.c"
        ),
    )
}

fn supports_split_dwarf(sandbox: &Sandbox) -> Result<()> {
    compare_build(
        sandbox,
        "$CC -g -gsplit-dwarf -c work.c caller.c; $CC work.o caller.o; grep -c iterations work.dwo",
    )?;
    assert!(sandbox.read_report("prof.out")?.get_loops("work").all(|row| row.line == Some(8)));
    Ok(())
}

fn supports_debug_info_variants(sandbox: &Sandbox) -> Result<()> {
    sandbox.write_file("typed.h", "struct pair { int first, second; } pair;")?;
    for option in ["-fdebug-types-section", "-gdwarf-4 -fdebug-types-section", "-gno-as-loc-support"] {
        sandbox.run_script_checked(&format!("instrcc gcc -O2 -g {option} -include typed.h -c $PROGRAMS/work.c"))?;
        sandbox.run_script_checked("instrcc gcc work.o $PROGRAMS/caller.c")?;
        ensure_profiled(sandbox, "./a.out")?;
        let lines = Vec::from_iter(sandbox.read_report("prof.out")?.get_loops("work").map(|row| row.line));
        assert_eq!(lines, [Some(8)], "{option}");
    }
    Ok(())
}

fn adds_no_warnings(sandbox: &Sandbox) -> Result<()> {
    compare_build(
        sandbox,
        "CC=\"$CC -Wall -Wextra -Werror\"; $CC -Wa,--fatal-warnings -c work.c; $CC -S caller.c; $CC -c caller.s
         $CC -Wl,--fatal-warnings work.o caller.o",
    )
}

fn supports_save_temps(sandbox: &Sandbox) -> Result<()> {
    compare_build(sandbox, "$CC -save-temps -c work.c caller.c; grep -v ^# work.i; $CC work.o caller.o")
}

fn accepts_paths_with_spaces(sandbox: &Sandbox) -> Result<()> {
    compare_build(
        sandbox,
        "export XDG_CACHE_HOME=\"$XDG_CACHE_HOME/a, b\"; mkdir 'my code'; mv work.c 'my code/the work.c'
         $CC -c 'my code/the work.c' -o 'my code/the work.o'; $CC caller.c 'my code/the work.o'",
    )?;
    let report = sandbox.read_report("prof.out")?;
    assert!(report.get_loops("work").all(|row| row.file.as_ref().is_some_and(|file| file.ends_with("the work.c"))));
    Ok(())
}
