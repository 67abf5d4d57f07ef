//! Invalid input produces one error message and the documented exit status. The sandbox checks for leftover temporary
//! files.

use super::{BAD_INPUT_STATUS, NOT_FOUND_STATUS, WORK_PROGRAM, ensure_rejected};
use crate::sandbox::Sandbox;
use anyhow::Result;

scenarios![
    reports_missing_compiler,
    rejects_unsupported_target,
    reports_missing_program,
    forwards_compile_error,
    forwards_link_error,
    forwards_compile_error_in_run,
    rejects_invalid_profiles,
];

fn reports_missing_compiler(sandbox: &Sandbox) -> Result<()> {
    let compiler_name = format!("{}-0", sandbox.compiler.get_name());
    ensure_rejected(sandbox, &format!("instrcc {compiler_name} {WORK_PROGRAM}"), NOT_FOUND_STATUS, &[&compiler_name])
}

fn rejects_unsupported_target(sandbox: &Sandbox) -> Result<()> {
    ensure_rejected(sandbox, "instrcc cc -mx32 -c work.c", BAD_INPUT_STATUS, &["-mx32", "supports only"])?;
    for target in ["powerpc64le-linux-gnu", "x86_64-w64-mingw32", "x86_64-apple-darwin"] {
        let command_line = format!("instrcc clang --target={target} -c unused.c");
        ensure_rejected(sandbox, &command_line, BAD_INPUT_STATUS, &["builds for", "supports only"])?;
    }
    Ok(())
}

fn reports_missing_program(sandbox: &Sandbox) -> Result<()> {
    ensure_rejected(sandbox, "instrcc run ./absent", NOT_FOUND_STATUS, &["absent"])
}

fn forwards_compile_error(sandbox: &Sandbox) -> Result<()> {
    let plain = sandbox.run_command("cc -c broken.c")?;
    assert_eq!(plain.status.code(), Some(1));
    sandbox.run_command("instrcc cc -c broken.c")?.ensure_same_as(&plain)?;
    assert!(sandbox.list_files("")?.is_empty());
    Ok(())
}

fn forwards_link_error(sandbox: &Sandbox) -> Result<()> {
    let outcome = sandbox.run_command("instrcc cc caller.c")?;
    assert_eq!(outcome.status.code(), Some(1));
    assert!(outcome.stderr.contains("undefined reference"), "{outcome:?}");
    assert!(sandbox.list_files("")?.is_empty());
    Ok(())
}

fn forwards_compile_error_in_run(sandbox: &Sandbox) -> Result<()> {
    let outcome = sandbox.run_command("instrcc run broken.c")?;
    assert_eq!(outcome.status.code(), Some(1));
    assert!(outcome.stderr.contains("undeclared"), "{outcome:?}");
    assert!(sandbox.list_files("")?.is_empty());
    Ok(())
}

fn rejects_invalid_profiles(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program(&format!("{WORK_PROGRAM} -o app"))?;
    sandbox.run_checked("./app 10")?;
    let profile_text = sandbox.read_file("prof.out")?;
    sandbox.write_file("nothing.out", "")?;
    sandbox.write_file("most.out", &profile_text[..profile_text.len() - 100])?;
    sandbox.write_file("start.out", &profile_text[..40])?;
    sandbox.write_file("other.out", "# callgrind format\nversion: 1\n")?;

    for (name, expected_message) in [
        ("absent.out", "does not exist"),
        ("nothing.out", "empty"),
        ("most.out", "truncated"),
        ("start.out", "truncated"),
        ("other.out", "not an instrcc profile"),
        ("app", "not an instrcc profile"),
    ] {
        for command in ["instrcc report", "instrcc diff prof.out"] {
            ensure_rejected(sandbox, &format!("{command} {name}"), BAD_INPUT_STATUS, &[name, expected_message])?;
        }
    }
    ensure_rejected(sandbox, "instrcc diff", BAD_INPUT_STATUS, &["prof.out.old"])
}
