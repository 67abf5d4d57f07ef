//! The profile's output path. A failed write prints one line on stderr, and does not otherwise affect the program.

use super::{WORK_PROGRAM, ensure_work_iterations, spawn_and_wait_for_start, wait_for_exit};
use crate::sandbox::{Sandbox, TIMEOUT};
use anyhow::{Context, Result, ensure};
use instrcc_bench::process;
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::thread;
use std::time::Duration;

scenarios![
    reads_path_from_environment,
    reports_missing_directory,
    reports_read_only_directory,
    reports_full_device,
    reports_file_size_limit,
    keeps_valid_profile_when_killed,
    ignores_environment_in_set_id_program,
    ignores_decimal_comma_locale,
    writes_large_profile_twice,
];

const NOBODY: u32 = 65534;

fn is_root() -> bool {
    // SAFETY: `geteuid` has no preconditions.
    unsafe { libc::geteuid() == 0 }
}

/// Root bypasses permission checks, and an erroneous `rename` by root could replace a device node.
fn drop_privileges(mut command: Command) -> Command {
    if is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

fn set_mode(sandbox: &Sandbox, name: &str, mode: u32) -> Result<()> {
    Ok(fs::set_permissions(sandbox.get_path(name), Permissions::from_mode(mode))?)
}

fn reads_path_from_environment(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program(&format!("{WORK_PROGRAM} -o app"))?;
    sandbox.run_checked("env 'INSTRCC_OUT=my run' ./app 10")?;
    sandbox.run_checked("env 'INSTRCC_OUT=my run' ./app 20")?;
    assert_eq!(sandbox.list_files("")?, ["app", "my run", "my run.old"]);
    ensure_work_iterations(sandbox, "my run.old", 10)?;
    ensure_work_iterations(sandbox, "my run", 20)
}

/// `create_command` converts the program's command line into a command that cannot write its profile.
fn check_unwritable_output(sandbox: &Sandbox, create_command: impl Fn(&str) -> Result<Command>) -> Result<()> {
    sandbox.build_instrumented_program(&format!("{WORK_PROGRAM} -o app"))?;
    sandbox.run_checked("./app 10")?;
    let outcome = process::run_with_timeout(&mut create_command("./app 1000 7")?, TIMEOUT);
    set_mode(sandbox, ".", 0o755)?;

    let outcome = outcome?;
    ensure!(
        outcome.status.code() == Some(7)
            && outcome.stdout == "499500\n"
            && outcome.stderr.starts_with("instrcc")
            && outcome.stderr.lines().count() == 1,
        "{outcome:?}"
    );
    assert_eq!(sandbox.list_files("")?, ["app", "prof.out"]);
    ensure_work_iterations(sandbox, "prof.out", 10)
}

fn reports_missing_directory(sandbox: &Sandbox) -> Result<()> {
    check_unwritable_output(sandbox, |command_line| {
        sandbox.create_command(&format!("env INSTRCC_OUT=absent/prof.out {command_line}"))
    })
}

fn reports_read_only_directory(sandbox: &Sandbox) -> Result<()> {
    check_unwritable_output(sandbox, |command_line| {
        set_mode(sandbox, ".", 0o555)?;
        sandbox.create_command(command_line).map(drop_privileges)
    })
}

fn reports_full_device(sandbox: &Sandbox) -> Result<()> {
    check_unwritable_output(sandbox, |command_line| {
        sandbox.create_command(&format!("env INSTRCC_OUT=/dev/full {command_line}")).map(drop_privileges)
    })
}

/// The write fails partway, as on a full disk, and raises `SIGXFSZ`, which is fatal by default.
fn reports_file_size_limit(sandbox: &Sandbox) -> Result<()> {
    check_unwritable_output(sandbox, |command_line| {
        sandbox.create_command(&format!("prlimit --fsize=500 {command_line}"))
    })
}

fn keeps_valid_profile_when_killed(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program("-O2 rendezvous.c -o app")?;
    wait_for_exit(spawn_and_wait_for_start(&mut sandbox.create_command("./app 10")?)?)?.into_stdout()?;
    for delay in 0..100 {
        let mut child = spawn_and_wait_for_start(&mut sandbox.create_command("./app 10")?)?;
        drop(child.stdin.take());
        thread::sleep(Duration::from_micros(10 * delay));
        child.kill()?;
        child.wait()?;

        let existing_names = ["prof.out", "prof.out.old"].into_iter();
        let existing_names: Vec<_> = existing_names.filter(|name| sandbox.get_path(name).exists()).collect();
        assert!(!existing_names.is_empty());
        for name in existing_names {
            sandbox.read_profile(name)?;
        }
    }
    Ok(())
}

/// Otherwise the invoking user could overwrite any file that the program's owner can write.
fn ignores_environment_in_set_id_program(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program("-O2 privileged.c -o app")?;
    sandbox.write_file("protected", "protected")?;
    set_mode(sandbox, ".", 0o777)?;
    if is_root() {
        chown(sandbox.get_path("app"), Some(NOBODY), None)?;
        set_mode(sandbox, "app", 0o4755)?;
    } else {
        // Only root can change a file's owner, but set-gid also enables the kernel's secure-execution mode.
        let groups = sandbox.run_checked("id -G")?;
        let second_group = groups.split_whitespace().nth(1);
        let second_group = second_group.context("this test needs root, or a user with a second group")?;
        chown(sandbox.get_path("app"), None, Some(second_group.parse()?))?;
        set_mode(sandbox, "app", 0o2755)?;
    }
    let is_secure = sandbox.run_checked("env INSTRCC_OUT=protected ./app")?;
    assert_eq!(is_secure, "1\n", "expected secure-execution mode; is the temporary directory mounted nosuid?");
    assert_eq!(sandbox.list_files("protected")?, ["protected"]);
    assert_eq!(sandbox.read_file("protected")?, "protected");
    Ok(())
}

fn ignores_decimal_comma_locale(sandbox: &Sandbox) -> Result<()> {
    sandbox.run_checked("localedef -i de_DE -f ISO-8859-1 ./comma")?;
    sandbox.build_both_programs("-O2 decimal_comma.c")?;
    let outcome = sandbox.run_both_programs("env LOCPATH=. LC_ALL=comma ./app")?;
    assert_eq!(outcome.into_stdout()?, "0,5\n");
    let report = sandbox.read_exact_report("prof.out")?;
    assert!(report.get_loops("work").any(|row| row.total_cycles > Some(0.0)));
    Ok(())
}

/// The runtime releases the pages of a large program's records after reading them, and must be able to read them again.
fn writes_large_profile_twice(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program("-O0 many_functions.c -o app")?;
    sandbox.run_checked("./app")?;
    let report = sandbox.read_exact_report("prof.out")?;
    let step_functions = Vec::from_iter(report.functions.iter().filter(|row| row.symbol.starts_with("step")));
    assert_eq!(step_functions.len(), 1024);
    assert!(step_functions.iter().all(|row| row.calls == Some(2) && report.sum_iterations(&row.symbol) == Some(6)));
    Ok(())
}
