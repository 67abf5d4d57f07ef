//! Output on a terminal, and behaviour when stdout is a closed pipe.

use super::{WORK_PROGRAM, run_on_terminal};
use crate::sandbox::{Sandbox, TIMEOUT};
use anyhow::{Result, ensure};
use instrcc_bench::process;
use std::process::Stdio;

scenarios![
    limits_colour_and_bars_to_terminals,
    fits_text_to_terminal_width,
    shows_progress_on_terminal,
    ignores_closed_pipe
];

const ESCAPE: char = '\x1b';

fn profile_twice(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program(&format!("{WORK_PROGRAM} -o app"))?;
    sandbox.run_script_checked("./app 1000; ./app 3000").map(drop)
}

fn limits_colour_and_bars_to_terminals(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program("-O2 sorting.cpp -o app")?;
    sandbox.run_checked("./app")?;
    for command in ["instrcc report", "instrcc annotate", "instrcc run ./app"] {
        for (environment, redirection, has_colour, has_bars) in [
            ("", "", true, true),
            ("NO_COLOR=1", "", false, true),
            ("TERM=dumb", "", false, true),
            ("", "2>&1 | cat", false, false),
        ] {
            let text = run_on_terminal(sandbox, 160, &format!("{environment} {command} {redirection}"))?;
            // Histograms always have bars, so only the last table is checked.
            let last_table = text.rsplit("~self%").next().unwrap_or_default();
            ensure!(
                text.contains(ESCAPE) == has_colour && last_table.contains("██████") == has_bars,
                "{environment} {redirection}: {text}"
            );
        }
    }
    ensure!(!sandbox.read_file("prof.out")?.contains([ESCAPE, '█']));
    ensure!(
        run_on_terminal(sandbox, 80, "instrcc report --format csv")?
            == sandbox.run_checked("instrcc report --format csv")?
    );
    ensure!(run_on_terminal(sandbox, 80, "instrcc export --format pprof || true")?.contains("binary"));
    Ok(())
}

fn fits_text_to_terminal_width(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program("-O2 sorting.cpp -o app")?;
    sandbox.run_script_checked("./app; ./app")?;
    for (command, heading) in [
        ("report --by loop", "LOOPS"),
        ("report --by function", "FUNCTIONS"),
        ("report --by line", "LINES"),
        ("report --by instruction", "INSTRUCTIONS"),
        ("diff --all", "LOOPS"),
        ("annotate", "  code"),
        ("report --trips --by line", "LINES"),
    ] {
        for width in [60, 80, 120] {
            let text = run_on_terminal(sandbox, width, &format!("NO_COLOR=1 instrcc {command}"))?;
            let table = text.lines().skip_while(|line| !line.contains(heading));
            let row_count = table.take_while(|line| !line.is_empty() && !line.starts_with(['(', '+'])).count();
            ensure!(row_count > 2 && text.lines().all(|line| line.chars().count() <= width), "at {width}: {text}");
        }
    }
    let extract_header =
        |text: String| Vec::from_iter(text.split_whitespace().take_while(|&word| word != "LOOPS").map(String::from));
    assert_eq!(
        extract_header(run_on_terminal(sandbox, 60, "NO_COLOR=1 instrcc report")?),
        extract_header(sandbox.run_checked("instrcc report")?)
    );
    Ok(())
}

fn shows_progress_on_terminal(sandbox: &Sandbox) -> Result<()> {
    profile_twice(sandbox)?;
    for (command, word) in
        [("merge -o sum.out prof.out prof.out.old", "merging"), ("run --repeat 3 ./app 10", "running")]
    {
        let terminal_output = run_on_terminal(sandbox, 80, &format!("instrcc {command}"))?;
        ensure!(
            terminal_output.contains(&format!("{word} ")) && terminal_output.contains(" left"),
            "{terminal_output}"
        );
        let piped_output = sandbox.run_script_checked(&format!("instrcc {command} 2>&1"))?;
        ensure!(!piped_output.contains(word) && !piped_output.contains(ESCAPE), "{piped_output}");
    }
    Ok(())
}

fn ignores_closed_pipe(sandbox: &Sandbox) -> Result<()> {
    profile_twice(sandbox)?;
    let reports = ["text", "json", "csv"].map(|format| format!("report --format {format}"));
    let exports = ["callgrind", "pprof", "folded"].map(|format| format!("export --format {format}"));
    let other_commands = ["annotate", "diff", "diff --format json", "view -o -", "man", "completions bash", "--help"];
    for command in reports.iter().chain(&exports).map(String::as_str).chain(other_commands) {
        let (_, closed_pipe) = std::io::pipe()?;
        let child = sandbox
            .create_command(&format!("instrcc {command}"))?
            .stdout(closed_pipe)
            .stderr(Stdio::piped())
            .spawn()?;
        let outcome = process::wait_with_timeout(child, TIMEOUT)?;
        ensure!(
            outcome.as_ref().is_some_and(|outcome| outcome.status.success() && outcome.stderr.is_empty()),
            "{command}: {outcome:?}"
        );
    }
    Ok(())
}
