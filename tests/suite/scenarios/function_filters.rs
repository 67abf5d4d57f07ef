//! `--only` and `--skip`.

use super::WORK_PROGRAM;
use crate::sandbox::Sandbox;
use anyhow::Result;

scenarios![
    filters_by_function_name,
    filters_by_file_name,
    ignores_directory_in_name_pattern,
    reads_filters_from_environment,
    filters_by_demangled_name
];

fn filters_by_function_name(sandbox: &Sandbox) -> Result<()> {
    check_filter(sandbox, "instrcc --only=work", &["accumulate --only", "main --only"])?;
    check_filter(sandbox, "instrcc --only=ma*,acc*", &["work --only"])?;
    check_filter(sandbox, "instrcc --skip=accumulate --skip=main", &["accumulate --skip", "main --skip"])
}

fn filters_by_file_name(sandbox: &Sandbox) -> Result<()> {
    check_filter(sandbox, "instrcc --only=work.c", &["main --only"])?;
    check_filter(sandbox, "instrcc --skip=programs/w*.c", &["accumulate --skip", "work --skip"])?;
    check_filter(sandbox, "instrcc --only=work.c --skip=work", &["main --only", "work --skip"])
}

fn ignores_directory_in_name_pattern(sandbox: &Sandbox) -> Result<()> {
    check_filter(sandbox, "instrcc --skip=progr*", &[])
}

fn reads_filters_from_environment(sandbox: &Sandbox) -> Result<()> {
    check_filter(
        sandbox,
        "env INSTRCC_ONLY=work.c INSTRCC_SKIP=accumulate instrcc",
        &["accumulate --skip", "main --only"],
    )
}

fn filters_by_demangled_name(sandbox: &Sandbox) -> Result<()> {
    sandbox.run_script_checked("instrcc --only=second $CXX $PROGRAMS/inline_*.cpp; ./a.out")?;
    let report = sandbox.read_report("prof.out")?;
    assert_eq!(report.functions.iter().map(|row| row.symbol.as_str()).collect::<Vec<_>>(), ["_Z6secondv"]);
    Ok(())
}

/// `expected_skipped` lists each skipped function with the option that excluded it. All other functions must be
/// counted.
fn check_filter(sandbox: &Sandbox, instrcc: &str, expected_skipped: &[&str]) -> Result<()> {
    sandbox.run_checked(&format!("{instrcc} cc {WORK_PROGRAM}"))?;
    assert_eq!(sandbox.run_checked("./a.out 1000")?, "499500\n");
    let report = sandbox.read_report("prof.out")?;
    let mut skipped: Vec<_> = report
        .uninstrumented
        .iter()
        .map(|row| format!("{}{}", row.symbol, row.reason.replace("left out by", "")))
        .collect();
    skipped.sort();
    assert_eq!(skipped, expected_skipped, "{instrcc}");
    assert!(report.exact);
    for (symbol, calls) in [("main", 1), ("work", 1), ("accumulate", 1000)] {
        let is_skipped = report.uninstrumented.iter().any(|row| row.symbol == symbol);
        assert_eq!(report.sum_calls(symbol), Some(if is_skipped { 0 } else { calls }), "{instrcc}: {symbol}");
    }
    Ok(())
}
