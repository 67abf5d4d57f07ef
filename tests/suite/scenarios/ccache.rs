//! ccache returns a cached object only to a build with the same probes, whether it runs before or after instrcc.

use crate::sandbox::Sandbox;
use anyhow::{Result, ensure};

scenarios![
    caches_after_instrcc,
    caches_as_compiler_symlink,
    caches_before_instrcc,
    caches_before_instrcc_alias,
    caches_when_both_are_symlinks
];

const MASQUERADE_SETUP: &str =
    "mkdir -p masquerade; ln -sf $(command -v ccache) masquerade/$CC; PATH=$PWD/masquerade:$PATH";

fn caches_after_instrcc(sandbox: &Sandbox) -> Result<()> {
    check_cached_objects(sandbox, "ccache $CC", "instrcc ccache $CC")
}

fn caches_as_compiler_symlink(sandbox: &Sandbox) -> Result<()> {
    check_cached_objects(sandbox, &format!("{MASQUERADE_SETUP} $CC"), &format!("{MASQUERADE_SETUP} instrcc $CC"))
}

fn caches_before_instrcc(sandbox: &Sandbox) -> Result<()> {
    check_cached_objects(sandbox, "ccache $CC", "ccache instrcc $CC")
}

fn caches_before_instrcc_alias(sandbox: &Sandbox) -> Result<()> {
    sandbox.run_script_checked("instrcc links . $CC")?;
    check_cached_objects(sandbox, "ccache $CC", "ccache ./instrcc-$CC")
}

/// ccache and instrcc both search the `PATH` for the compiler, and each finds the other's symlink there.
fn caches_when_both_are_symlinks(sandbox: &Sandbox) -> Result<()> {
    sandbox.run_script_checked("mkdir links; ln -s $(command -v instrcc) links/$CC")?;
    check_cached_objects(
        sandbox,
        &format!("{MASQUERADE_SETUP} $CC"),
        &format!("{MASQUERADE_SETUP}; PATH=$PWD/links:$PATH $CC"),
    )
}

fn check_cached_objects(sandbox: &Sandbox, plain: &str, wrapped: &str) -> Result<()> {
    let builds = [
        ("", plain, "$CC"),
        ("", wrapped, "instrcc $CC"),
        ("INSTRCC_TIME=off", wrapped, "instrcc $CC"),
        ("INSTRCC_SKIP=work", wrapped, "instrcc $CC"),
    ];
    for pass in 0..2 {
        for (setting, cached, uncached) in builds {
            let compile_object = |compiler: &str| -> Result<_> {
                sandbox.run_script_checked(&format!(
                    "export LC_ALL=C {setting}; {compiler} -O2 -c $PROGRAMS/work.c 2>messages"
                ))?;
                ensure!(sandbox.read_file("messages")?.is_empty(), "{}", sandbox.read_file("messages")?);
                Ok(std::fs::read(sandbox.get_path("work.o"))?)
            };
            ensure!(
                compile_object(cached)? == compile_object(uncached)?,
                "the object from `{setting} {cached}` differs from the uncached one"
            );
        }
        let statistics = sandbox
            .run_script_checked("ccache --print-stats | grep -E '^(direct|preprocessed)_cache_hit' | cut -f2")?;
        assert_eq!(statistics.lines().map(str::parse::<usize>).sum::<Result<usize, _>>()?, pass * builds.len());
    }
    Ok(())
}
