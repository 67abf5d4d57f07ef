//! Partial links, strict linker options, and links without libc or without instrcc.

use super::{WORK_PROGRAM, ensure_profiled};
use crate::sandbox::Sandbox;
use anyhow::{Context, Result};
use instrcc_bench::toolchain::Probes;

scenarios![
    supports_partial_links,
    preserves_exported_symbols,
    profiles_library_without_libc,
    profiles_program_without_libc,
    explains_link_without_instrcc
];

fn supports_partial_links(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program("-O2 -c work.c caller.c")?;
    for link_command in ["instrcc cc -r", "instrcc cc -nostdlib -no-pie -Wl,-r", "ld -r"] {
        sandbox.run_checked(&format!("{link_command} work.o caller.o -o both.o"))?;
        sandbox.build_instrumented_program("both.o")?;
        ensure_profiled(sandbox, "./a.out").context(link_command)?;
    }
    Ok(())
}

/// An instrumented library exports the same symbols as its plain build, with or without a version script.
fn preserves_exported_symbols(sandbox: &Sandbox) -> Result<()> {
    sandbox.write_file("exports", "ONE { global: work; local: *; };")?;
    for flags in ["-Wl,--no-undefined,-z,now,-z,text", "-Wl,--version-script=exports", "-Wl,-Bsymbolic,--as-needed"] {
        let list_exports = |probes| {
            sandbox.build_with_probes(probes, &format!("-O2 -shared -fPIC work.c {flags} -o libwork.so"))?;
            sandbox.run_checked("nm --dynamic --defined-only --just-symbols libwork.so")
        };
        assert_eq!(list_exports(Probes::None)?, list_exports(Probes::TimeAuto)?, "{flags}");
        sandbox.build_instrumented_program("caller.c ./libwork.so")?;
        ensure_profiled(sandbox, "./a.out").context(flags)?;
    }
    Ok(())
}

fn profiles_library_without_libc(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program("-O2 -shared -fPIC -nostdlib -Wl,--no-undefined work.c -o libwork.so")?;
    sandbox.build_with_probes(Probes::None, "caller.c ./libwork.so")?;
    ensure_profiled(sandbox, "./a.out")
}

fn profiles_program_without_libc(sandbox: &Sandbox) -> Result<()> {
    for flags in ["-nostdlib -static", "-nostdlib", "-nostartfiles"] {
        sandbox.build_both_programs(&format!("-O2 {flags} own_start.c work.c"))?;
        sandbox.run_script_checked("rm -f prof.out")?;
        assert_eq!(sandbox.run_both_programs("./app")?.status.code(), Some(7), "{flags}");
        super::ensure_work_iterations(sandbox, "prof.out", 1000).context(flags)?;
    }
    Ok(())
}

fn explains_link_without_instrcc(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program(&format!("-c -fPIC {WORK_PROGRAM}"))?;
    for link_command in ["cc caller.o work.o", "cc -shared work.o"] {
        let outcome = sandbox.run_command(link_command)?;
        assert!(!outcome.status.success() && outcome.stderr.contains("link_with_instrcc"), "{outcome:?}");
    }
    Ok(())
}
