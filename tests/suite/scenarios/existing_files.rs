//! What the runtime and the commands do with a file that is already at the profile's path.

use super::{BAD_INPUT_STATUS, WORK_PROGRAM, ensure_rejected, ensure_work_iterations};
use crate::sandbox::Sandbox;
use anyhow::Result;
use std::fs;

scenarios![
    keeps_other_file_at_output_path,
    keeps_other_file_at_old_path,
    replaces_empty_file_and_resaved_profile,
    commands_refuse_to_replace_other_file,
    run_keeps_file_that_program_creates,
    writes_through_symbolic_links,
    keeps_cyclic_link,
    writes_to_named_pipe,
];

const LAUNCHERS: [&str; 2] = ["", "instrcc run"];

fn build_program(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program(&format!("{WORK_PROGRAM} -o app"))
}

/// Returns the name of the only `prof.out.NUMBER`.
fn find_numbered_profile(sandbox: &Sandbox) -> Result<String> {
    let mut names = sandbox.list_files("prof.out.")?;
    names.retain(|name| name != "prof.out.old");
    assert_eq!(names.len(), 1, "{names:?}");
    Ok(names.remove(0))
}

fn keeps_other_file_at_output_path(sandbox: &Sandbox) -> Result<()> {
    build_program(sandbox)?;
    sandbox.write_file("prof.out", "notes")?;
    for iterations in [10, 20] {
        let outcome = sandbox.run_command(&format!("./app {iterations}"))?;
        let name = find_numbered_profile(sandbox)?;
        assert!(outcome.status.success() && outcome.stderr.ends_with(&format!("/{name}\n")), "{outcome:?}");
        ensure_work_iterations(sandbox, &name, iterations)?;
        fs::remove_file(sandbox.get_path(&name))?;
    }
    assert_eq!(sandbox.list_files("prof")?, ["prof.out"]);
    assert_eq!(sandbox.read_file("prof.out")?, "notes");
    Ok(())
}

fn keeps_other_file_at_old_path(sandbox: &Sandbox) -> Result<()> {
    build_program(sandbox)?;
    sandbox.run_script_checked("printf notes >prof.out.old; ./app 10; ./app 20")?;
    assert_eq!(sandbox.read_file("prof.out.old")?, "notes");
    ensure_work_iterations(sandbox, &find_numbered_profile(sandbox)?, 10)?;
    ensure_work_iterations(sandbox, "prof.out", 20)
}

fn replaces_empty_file_and_resaved_profile(sandbox: &Sandbox) -> Result<()> {
    build_program(sandbox)?;
    for launcher in LAUNCHERS {
        sandbox.run_script_checked(&format!(": >prof.out; {launcher} ./app 10"))?;
        sandbox.write_file("prof.out", &format!("\u{feff}{}", sandbox.read_file("prof.out")?.replace('\n', "\r\n")))?;
        sandbox.run_script_checked(&format!("{launcher} ./app 20"))?;
        assert_eq!(sandbox.list_files("prof")?, ["prof.out", "prof.out.old"]);
        ensure_work_iterations(sandbox, "prof.out.old", 10)?;
        ensure_work_iterations(sandbox, "prof.out", 20)?;
    }
    Ok(())
}

fn commands_refuse_to_replace_other_file(sandbox: &Sandbox) -> Result<()> {
    build_program(sandbox)?;
    sandbox.run_checked("env INSTRCC_OUT=input ./app 10")?;
    for name in ["prof.out", "prof.out.old"] {
        sandbox.write_file(name, "notes")?;
        for command_line in ["instrcc run ./app 10", "instrcc merge input"] {
            ensure_rejected(sandbox, command_line, BAD_INPUT_STATUS, &[&format!("{name} is not a profile")])?;
        }
        assert_eq!(sandbox.read_file(name)?, "notes");
        fs::remove_file(sandbox.get_path(name))?;
    }
    Ok(())
}

fn run_keeps_file_that_program_creates(sandbox: &Sandbox) -> Result<()> {
    build_program(sandbox)?;
    let outcome = sandbox.run_command("instrcc run sh -c './app 10 >prof.out'")?;
    let name = find_numbered_profile(sandbox)?;
    assert!(outcome.stderr.contains(&format!("the profile is in {name}")), "{outcome:?}");
    assert_eq!(sandbox.read_file("prof.out")?, "45\n");
    ensure_work_iterations(sandbox, &name, 10)
}

fn writes_through_symbolic_links(sandbox: &Sandbox) -> Result<()> {
    build_program(sandbox)?;
    for launcher in LAUNCHERS {
        // A relative link to an absolute link to a relative link, whose target does not exist yet.
        sandbox.run_script_checked(&format!(
            "rm -rf prof.out results; mkdir results
             ln -s results/first prof.out; ln -s \"$PWD/results/second\" results/first; ln -s target results/second
             {launcher} ./app 10; {launcher} ./app 20"
        ))?;
        assert_eq!(sandbox.list_files("prof")?, ["prof.out"]);
        assert!(sandbox.get_path("prof.out").is_symlink());
        ensure_work_iterations(sandbox, "results/target.old", 10)?;
        ensure_work_iterations(sandbox, "results/target", 20)?;
        assert_eq!(
            sandbox.run_json("diff")?["loops"],
            sandbox.run_json("diff results/target.old results/target")?["loops"]
        );
    }
    Ok(())
}

fn keeps_cyclic_link(sandbox: &Sandbox) -> Result<()> {
    build_program(sandbox)?;
    sandbox.run_script_checked("ln -s prof.out prof.out; ./app 10")?;
    assert!(sandbox.get_path("prof.out").is_symlink());
    ensure_work_iterations(sandbox, &find_numbered_profile(sandbox)?, 10)?;
    ensure_rejected(sandbox, "instrcc run ./app 10", BAD_INPUT_STATUS, &["prof.out is not a profile"])
}

fn writes_to_named_pipe(sandbox: &Sandbox) -> Result<()> {
    build_program(sandbox)?;
    let outcome = sandbox.run_script("mkfifo prof.out; ./app 10")?;
    assert!(outcome.status.success() && outcome.stderr.contains("the pipe has no reader"), "{outcome:?}");
    sandbox.run_script_checked("cat prof.out >copy & instrcc run ./app 10; wait; test -p prof.out")?;
    ensure_work_iterations(sandbox, "copy", 10)?;
    // A command waits for a reader, and a signal ends the wait.
    let outcome = sandbox.run_script(
        "instrcc run ./app 10 2>summary & until grep -qs LOOPS summary; do sleep 0.01; done; kill $!; wait $!",
    )?;
    assert_eq!(outcome.status.code(), Some(128 + libc::SIGTERM));
    Ok(())
}
