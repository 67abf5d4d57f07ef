//! Runs a program under callgrind, and parses the execution count of each instruction.

use crate::process::run_checked;
use anyhow::{Context, Result, ensure};
use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::process::Command;

/// Execution counts by link-time address.
pub type Counts = HashMap<u64, u64>;

/// Returns the program's stdout and its instruction counts.
pub fn count_instructions(program: &Path, arguments: &[String]) -> Result<(String, Counts)> {
    let temporary_directory = tempfile::tempdir()?;
    let program = program.canonicalize()?;
    let mut command = Command::new("valgrind");
    command.current_dir(&temporary_directory).args([
        "--tool=callgrind",
        "--callgrind-out-file=counts",
        "--dump-instr=yes",
        "--dump-line=no",
        "--compress-pos=no",
        "--compress-strings=no",
        // Otherwise the instructions of a PLT stub are added to the call that reached it.
        "--skip-plt=no",
    ]);
    let stdout = run_checked(command.arg(&program).args(arguments))?;
    let text = fs::read_to_string(temporary_directory.path().join("counts"))?;
    let counts = parse_counts(&text, &program)?;
    ensure!(!counts.is_empty(), "callgrind recorded no instruction of {program:?}");
    Ok((stdout, counts))
}

fn parse_counts(text: &str, program: &Path) -> Result<Counts> {
    let mut counts = Counts::new();
    let mut in_program = false;
    let mut lines = text.lines();
    while let Some(line) = lines.next() {
        if let Some(object) = line.strip_prefix("ob=") {
            in_program = Path::new(object) == program;
        } else if line.starts_with("calls=") {
            // The next line is the inclusive cost of the call.
            lines.next();
        } else if let Some(cost) = line.strip_prefix("0x").filter(|_| in_program) {
            let (address, count) =
                cost.split_once(' ').with_context(|| format!("expected an address and a count in `{line}`"))?;
            *counts.entry(u64::from_str_radix(address, 16)?).or_default() += count.parse::<u64>()?;
        }
    }
    Ok(counts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_only_self_cost_of_program() {
        let text = "ob=/libc\n0x10 7\nob=/app\nfn=f\n0x10 2\ncob=/libc\ncalls=2 0x99\n0x10 500\n\
                    0x15 2\nfn=f'2\n0x10 1\n";
        let counts = parse_counts(text, Path::new("/app")).unwrap();
        assert_eq!(counts, Counts::from([(0x10, 3), (0x15, 2)]));
    }
}
