//! `instrcc merge` sums profiles of one build, and rejects profiles of different builds.

use super::{BAD_INPUT_STATUS, WORK_PROGRAM, ensure_rejected, ensure_work_iterations};
use crate::sandbox::Sandbox;
use anyhow::Result;

scenarios![sums_runs, groups_forked_children_in_one_run, rejects_different_build, preserves_output_on_error];

fn record_two_runs(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program(&format!("{WORK_PROGRAM} -o app"))?;
    sandbox.run_script_checked("INSTRCC_OUT=a ./app 100; INSTRCC_OUT=b ./app 20").map(drop)
}

fn sums_runs(sandbox: &Sandbox) -> Result<()> {
    record_two_runs(sandbox)?;
    assert_eq!(sandbox.run_command("instrcc merge a b")?.stderr, "prof.out: 2 runs, 2 processes\n");
    ensure_work_iterations(sandbox, "prof.out", 120)?;

    // A merged profile can be an input, even when it is also the output. A renamed executable is the same build.
    sandbox.run_script_checked("cp app copy; INSTRCC_OUT=c ./copy 3")?;
    assert_eq!(sandbox.run_command("instrcc merge prof.out c")?.stderr, "prof.out: 3 runs, 3 processes\n");
    ensure_work_iterations(sandbox, "prof.out", 123)?;
    ensure_work_iterations(sandbox, "prof.out.old", 120)?;

    assert_eq!(sandbox.run_command("instrcc merge --one-run a b -o one")?.stderr, "one: 1 run, 2 processes\n");
    ensure_rejected(sandbox, "instrcc merge --one-run prof.out -o bad", BAD_INPUT_STATUS, &["several runs"])?;
    assert!(sandbox.run_command("instrcc merge a a -o twice")?.stderr.contains("warning: 1 of the profiles"));
    Ok(())
}

fn groups_forked_children_in_one_run(sandbox: &Sandbox) -> Result<()> {
    sandbox.write_file(
        "forks.c",
        "#include <sys/wait.h>\n#include <unistd.h>\nint main(void) { if (fork()) wait(0); }\n",
    )?;
    sandbox.build_instrumented_program("-O2 forks.c -o app")?;
    let outcome = sandbox.run_script("export INSTRCC_OUT=part.%p; ./app; ./app; instrcc merge part.*")?;
    assert_eq!(outcome.stderr, "prof.out: 2 runs, 4 processes\n");
    Ok(())
}

fn rejects_different_build(sandbox: &Sandbox) -> Result<()> {
    record_two_runs(sandbox)?;
    sandbox.build_instrumented_program("-O0 caller.c work.c -o app")?;
    sandbox.run_checked("env INSTRCC_OUT=c ./app 1")?;
    ensure_rejected(
        sandbox,
        "instrcc merge a b c",
        BAD_INPUT_STATUS,
        &["c is not of the same build", "flags", "-O2", "-O0"],
    )?;

    sandbox.run_script_checked("sed 's/i < iterations/i <= iterations/' \"$PROGRAMS/work.c\" > edited.c")?;
    sandbox.build_instrumented_program("-O2 caller.c edited.c -o app")?;
    sandbox.run_checked("env INSTRCC_OUT=d ./app 1")?;
    ensure_rejected(sandbox, "instrcc merge a d", BAD_INPUT_STATUS, &["the code of work differs"])
}

fn preserves_output_on_error(sandbox: &Sandbox) -> Result<()> {
    record_two_runs(sandbox)?;
    sandbox.run_script_checked("head -c -40 b > cut")?;
    ensure_rejected(sandbox, "instrcc merge b cut -o a", BAD_INPUT_STATUS, &["cut is truncated"])?;
    ensure_rejected(sandbox, "instrcc merge b missing -o a", BAD_INPUT_STATUS, &["missing does not exist"])?;
    ensure_rejected(sandbox, "instrcc merge a b -o absent/sum", BAD_INPUT_STATUS, &["cannot write"])?;
    ensure_work_iterations(sandbox, "a", 100)
}
