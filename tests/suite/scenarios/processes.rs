//! Concurrent processes never overwrite each other's profiles, and `run` counts each process once.

use super::{WORK_PROGRAM, ensure_work_iterations, spawn_and_wait_for_start, wait_for_exit};
use crate::sandbox::Sandbox;
use anyhow::Result;
use instrcc_bench::workspace;

scenarios![
    separates_concurrent_processes,
    merges_processes_of_make_check,
    merges_counts_across_exec,
    excludes_earlier_runs,
];

fn separates_concurrent_processes(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program("-O2 rendezvous.c -o app")?;
    let mut children = Vec::new();
    for bit in 0..8 {
        children.push(spawn_and_wait_for_start(&mut sandbox.create_command(&format!("./app {}", 1 << bit))?)?);
    }
    let mut allowed_names = vec!["prof.out".to_owned()];
    for child in &mut children {
        allowed_names.push(format!("prof.out.{}", child.id()));
        drop(child.stdin.take());
    }
    for child in children {
        assert_eq!(wait_for_exit(child)?.into_stdout()?, "");
    }

    let written_names = sandbox.list_files("prof.out")?;
    assert!(written_names.iter().all(|name| allowed_names.contains(name)), "{written_names:?}");
    assert_eq!(sandbox.read_combined_report()?.sum_iterations("work"), Some(255));
    Ok(())
}

fn merges_processes_of_make_check(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program("-O2 -c caller.c work.c")?;
    let makefile = format!(
        "CC = '{}' {}
check: first second
first: app; ./app 1 && ./app 20
second: app; mkdir nested && cd nested && ../app 300
app: caller.o work.o; $(CC) $^ -o $@
",
        workspace::get_instrcc_path()?.display(),
        sandbox.compiler.get_name()
    );
    sandbox.write_file("Makefile", &makefile)?;
    sandbox.run_checked("instrcc run -- make -j2 check")?;
    assert_eq!(sandbox.list_files("prof.out")?, ["prof.out"]);
    assert!(!sandbox.get_path("nested/prof.out").exists());
    assert_eq!(sandbox.read_profile("prof.out")?.processes.len(), 3);
    ensure_work_iterations(sandbox, "prof.out", 321)
}

fn merges_counts_across_exec(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program("-O2 exec_self.c -o app")?;
    sandbox.run_checked("instrcc run ./app")?;
    ensure_work_iterations(sandbox, "prof.out", 1020)
}

fn excludes_earlier_runs(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program(&format!("{WORK_PROGRAM} -o app"))?;
    sandbox.run_checked("env INSTRCC_OUT=prof.out.12345 ./app 1")?;
    sandbox.run_checked("instrcc run ./app 20")?;
    sandbox.run_checked("instrcc run ./app 300")?;
    ensure_work_iterations(sandbox, "prof.out.12345", 1)?;
    ensure_work_iterations(sandbox, "prof.out.old", 20)?;
    ensure_work_iterations(sandbox, "prof.out", 300)
}
