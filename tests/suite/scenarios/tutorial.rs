//! Runs the commands in docs/tutorial.md, and compares the deterministic parts of their output with the page.

use crate::sandbox::Sandbox;
use anyhow::{Context, Result, ensure};
use instrcc_bench::workspace;

scenarios![reproduces_counts_and_threshold_results];

/// A line of the page that starts with one of these has no timing, and must appear unchanged in the output.
const EXACT_LINE_PREFIXES: [&str; 8] =
    ["251001 vertices", "counts ", "iteration ", "instructions ", "passed ", "FAILED ", "+", "exit status "];

/// Returns each command in the page's `console` blocks, with the output lines shown below it.
fn parse_commands(page: &str) -> Result<Vec<(&str, Vec<&str>)>> {
    let mut commands: Vec<(_, Vec<_>)> = Vec::new();
    for line in page.split("```").filter_map(|block| block.strip_prefix("console\n")).flat_map(str::lines) {
        match line.strip_prefix("$ ") {
            Some(command) => commands.push((command, Vec::new())),
            None => commands.last_mut().with_context(|| format!("expected a command before {line:?}"))?.1.push(line),
        }
    }
    Ok(commands)
}

/// Returns the integers from 100,000 up that `line` prints in full. On the page, all of these are exact counts.
fn extract_counts(line: &str) -> Vec<&str> {
    let is_count = |word: &&str| word.len() >= "100,000".len() && word.chars().all(|c| c.is_ascii_digit() || c == ',');
    line.split_whitespace().map(|word| word.trim_end_matches(',')).filter(is_count).collect()
}

fn reproduces_counts_and_threshold_results(sandbox: &Sandbox) -> Result<()> {
    let page = std::fs::read_to_string(workspace::get_root().join("docs/tutorial.md"))?;
    std::os::unix::fs::symlink(workspace::get_root().join("examples"), sandbox.get_path("examples"))?;
    let mut checked_lines = Vec::new();
    for (command, expected_lines) in parse_commands(&page)? {
        let output = sandbox.run_script_checked(command)?;
        for expected in expected_lines {
            let counts = extract_counts(expected);
            let is_present = if EXACT_LINE_PREFIXES.iter().any(|prefix| expected.trim_start().starts_with(prefix)) {
                output.lines().any(|line| line == expected)
            } else if !counts.is_empty() {
                output.lines().any(|line| extract_counts(line) == counts)
            } else {
                continue;
            };
            ensure!(
                is_present,
                "`{command}`: expected the page's counts (from gcc 12.2) in\n{expected}\ngot:\n{output}"
            );
            checked_lines.push(expected);
        }
    }
    for prefix in EXACT_LINE_PREFIXES {
        ensure!(
            checked_lines.iter().any(|line| line.trim_start().starts_with(prefix)),
            "expected a line {prefix:?} in the tutorial"
        );
    }
    Ok(())
}
