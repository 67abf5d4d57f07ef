//! A profile records the command line without the values that look like credentials.

use super::WORK_PROGRAM;
use crate::sandbox::Sandbox;
use anyhow::Result;

scenarios![redacts_credentials, keeps_ordinary_arguments];

/// Runs the program with `arguments` after its own two, and returns them as the profile records them.
fn record_arguments(sandbox: &Sandbox, arguments: &[&str]) -> Result<Vec<String>> {
    let output = sandbox.create_command("./app 10 0")?.args(arguments).output()?;
    assert_eq!(output.stdout, b"45\n");
    Ok(sandbox.read_profile("prof.out")?.processes.remove(0).command.split_off(3))
}

fn redacts_credentials(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program(&format!("{WORK_PROGRAM} -o app"))?;
    let cases: [(&[&str], &[&str]); _] = [
        (&["--password=hunter2 & more", "input"], &["--password=***", "input"]),
        (&["--api-key", "hunter2", "input"], &["--api-key", "***", "input"]),
        (&["-token", "-hunter2"], &["-token", "***"]),
        (&["DB_PASS=hunter2", "-Ddb.clientSecret=hunter2"], &["DB_PASS=***", "-Ddb.clientSecret=***"]),
        (&["postgres://user:hunter2@x@db:5432/data"], &["postgres://user:***@db:5432/data"]),
        (&["https://example.com/?q=1&access_token=hunter2"], &["https://example.com/?q=1&access_token=***"]),
        (&["host=db password=hunter2"], &["host=db password=***"]),
        (&["-H", "Authorization: Bearer hunter2"], &["-H", "Authorization:***"]),
        (&[r#"{"secret":"hunter2"}"#], &[r#"{"secret":***"#]),
        (&["-c", "login --password hunter2"], &["-c", "login --password ***"]),
        (&["https://ghp_hunter2ABCDEFGHIJKLMNOP@example.com/a"], &["https://***@example.com/a"]),
        (&["--password=ab", "--token=hunter2"], &["--password=**", "--token=***"]),
    ];
    for (arguments, expected) in cases {
        assert_eq!(record_arguments(sandbox, arguments)?, expected);
        assert!(!sandbox.read_file("prof.out")?.contains("hunter2"), "{arguments:?}");
    }
    Ok(())
}

fn keeps_ordinary_arguments(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program(&format!("{WORK_PROGRAM} -o app"))?;
    let arguments = [
        "--max-tokens=100",
        "--password-file=keys.txt",
        "--lowpass=4000",
        "--pass",
        "2",
        "--key=name",
        "token",
        "input.txt",
        "--filter=Token::next",
        "--ask-password",
        "--verbose",
        "https://user@example.com:8080/a:b@c",
        "sk-learn-benchmark-data.csv",
        "--password=",
        "",
        "größe",
        "--token",
    ];
    assert_eq!(record_arguments(sandbox, &arguments)?, arguments);
    Ok(())
}
