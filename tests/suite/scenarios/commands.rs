//! `run`, `report` and `diff`, and the text report that the runtime writes.

use super::{WORK_PROGRAM, ensure_work_iterations};
use crate::sandbox::Sandbox;
use anyhow::{Context, Result};
use instrcc_bench::toolchain::Probes;
use instrcc_bench::workspace;
use serde_json::json;
use std::fs;

scenarios![
    writes_text_report_in_profile,
    reports_without_executable,
    demangles_cxx_names,
    runs_executable,
    runs_source_file,
    run_exits_with_interrupting_signal,
    diffs_last_two_runs_by_default,
];

fn writes_text_report_in_profile(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program(&format!("{WORK_PROGRAM} -o app"))?;
    // An empty environment shows that the runtime does not run instrcc to write the report.
    sandbox.run_checked("env -i ./app 1234567")?;
    let text = sandbox.read_file("prof.out")?;
    let (text_report, _) = text.split_once("\nDATA\n").context("expected a DATA line in prof.out")?;
    assert!(text_report.contains("exact"), "{text_report}");
    let is_loop = |line: &str| line.contains("1,234,567") && line.contains("work.c:");
    assert!(text_report.lines().any(is_loop), "{text_report}");
    for row in sandbox.read_report("prof.out")?.labels {
        assert!(text_report.contains(&row.label), "{row:?}\n{text_report}");
    }
    Ok(())
}

fn reports_without_executable(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program(&format!("{WORK_PROGRAM} -o app"))?;
    sandbox.run_checked("./app 4321")?;
    fs::remove_file(sandbox.get_path("app"))?;
    for grouping in ["loop", "label", "line", "function", "instruction"] {
        for (format, count) in [("text", "4,321"), ("csv", ",4321,"), ("json", ":4321,")] {
            let view = sandbox.run_checked(&format!("instrcc report --by {grouping} --format {format}"))?;
            assert!(view.contains(count), "by {grouping} as {format}:\n{view}");
        }
    }
    Ok(())
}

fn demangles_cxx_names(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program("-O2 inline_first.cpp inline_second.cpp -o app")?;
    sandbox.run_checked("./app")?;
    let functions = sandbox.read_report("prof.out")?.functions;
    let row = (functions.iter()).find(|row| row.symbol == "_Z15shared_templateILi1EEll");
    assert!(row.is_some_and(|row| row.name.contains("shared_template<1>")), "{functions:?}");
    Ok(())
}

fn runs_executable(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program(&format!("{WORK_PROGRAM} -o app"))?;
    let outcome = sandbox.run_command("instrcc run -o named.out ./app 4321 7")?;
    assert_eq!(outcome.status.code(), Some(7));
    assert_eq!(outcome.stdout, "9333360\n");
    assert!(outcome.stderr.contains("4,321"), "{outcome:?}");
    assert_eq!(sandbox.list_files("")?, ["app", "named.out"]);
    ensure_work_iterations(sandbox, "named.out", 4321)
}

fn runs_source_file(sandbox: &Sandbox) -> Result<()> {
    fs::copy(workspace::get_root().join("examples/matmul.c"), sandbox.get_path("matmul.c"))?;
    let outcome = sandbox.run_command("instrcc run matmul.c")?;
    assert!(outcome.stderr.contains("matmul.c:"), "{outcome:?}");
    assert_eq!(sandbox.list_files("")?, ["matmul.c", "prof.out"]);
    let loops = sandbox.read_exact_report("prof.out")?.loops;
    assert!(loops.iter().any(|row| row.total_cycles > Some(0.0)));

    sandbox.build_with_probes(Probes::None, "-O2 matmul.c -o plain")?;
    assert_eq!(outcome.into_stdout()?, sandbox.run_checked("./plain")?);
    Ok(())
}

/// The command handles the signal and exits with 0, and no further repetition starts.
fn run_exits_with_interrupting_signal(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program(&format!("{WORK_PROGRAM} -o app"))?;
    for (signal, expected_status) in [("INT", 130), ("TERM", 143)] {
        let script = format!("trap : TERM; ./app 10; kill -{signal} $PPID");
        let outcome = sandbox.run_command(&format!("instrcc run --repeat 3 sh -c '{script}'"))?;
        assert_eq!(outcome.status.code(), Some(expected_status), "{outcome:?}");
        ensure_work_iterations(sandbox, "prof.out", 10)?;
    }
    Ok(())
}

fn diffs_last_two_runs_by_default(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program(&format!("{WORK_PROGRAM} -o app"))?;
    for iterations in [5, 1000, 3000] {
        sandbox.run_checked(&format!("./app {iterations}"))?;
    }
    assert_eq!(sandbox.list_files("")?, ["app", "prof.out", "prof.out.old"]);
    ensure_work_iterations(sandbox, "prof.out.old", 1000)?;
    ensure_work_iterations(sandbox, "prof.out", 3000)?;

    assert!(sandbox.run_checked("instrcc diff")?.contains("work.c:"));
    let diff = sandbox.run_json("diff")?;
    let change = json!({"before": 1000, "after": 3000, "change": 2000});
    assert_eq!(diff["loops"][0]["iterations"], change);
    let functions = diff["functions"].as_array().context("expected a `functions` array in the diff")?;
    assert!(functions.iter().any(|row| row["symbol"] == "accumulate" && row["calls"] == change));
    Ok(())
}
