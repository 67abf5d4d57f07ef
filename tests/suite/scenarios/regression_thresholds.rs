//! `instrcc diff --fail-above`.

use super::diff::{ARGUMENTS, SCALAR_FLAGS, find_marked_line, read_kernels_source, record_profile};
use super::{BAD_INPUT_STATUS, ensure_rejected};
use crate::sandbox::Sandbox;
use anyhow::{Context, Result};
use instrcc_bench::workspace;
use serde_json::Value;

scenarios![
    passes_identical_build,
    attributes_regression_to_loop,
    applies_threshold_to_inlined_function,
    distinguishes_methods_of_one_name,
    rejects_unusable_thresholds,
    runs_documented_ci_script,
];

const REGRESSION_STATUS: i32 = 1;

/// Returns `kernels.c` with a few percent more instructions in total, and over 25% more in `mix_state`.
fn create_slower_source() -> Result<String> {
    Ok(read_kernels_source()?.replace("sink = state;", "sink = state; sink = i;"))
}

fn profile_both_versions(sandbox: &Sandbox, flags: &str) -> Result<()> {
    sandbox.write_file("slower.c", &create_slower_source()?)?;
    record_profile(sandbox, "a", &format!("{SCALAR_FLAGS} kernels.c"), ARGUMENTS)?;
    record_profile(sandbox, "b", &format!("{SCALAR_FLAGS} {flags} slower.c"), ARGUMENTS)
}

fn get_diff_status(sandbox: &Sandbox, thresholds: &str) -> Result<Option<i32>> {
    Ok(sandbox.run_command(&format!("instrcc diff a.out b.out {thresholds}"))?.status.code())
}

fn passes_identical_build(sandbox: &Sandbox) -> Result<()> {
    record_profile(sandbox, "a", "-O2 kernels.c", ARGUMENTS)?;
    // Neither the run count nor the C library's CPU dispatch may affect the result.
    sandbox.run_checked(&format!(
        "env GLIBC_TUNABLES=glibc.cpu.hwcaps=-AVX2 instrcc run --repeat 3 -o b.out ./a {ARGUMENTS}"
    ))?;
    for profiles in ["a.out b.out", "b.out a.out"] {
        let text = sandbox.run_checked(&format!("instrcc diff {profiles} --fail-above instructions=0%"))?;
        assert!(text.starts_with("passed") && text.contains("unchanged"), "{text}");
    }
    Ok(())
}

fn attributes_regression_to_loop(sandbox: &Sandbox) -> Result<()> {
    profile_both_versions(sandbox, "")?;
    let line = find_marked_line(&read_kernels_source()?, "mix_state")?;
    for format in ["text", "markdown", "json"] {
        let outcome =
            sandbox.run_command(&format!("instrcc diff a.out b.out --fail-above instructions=2% --format {format}"))?;
        assert_eq!(outcome.status.code(), Some(REGRESSION_STATUS));
        assert!(outcome.stderr.contains(&format!("in loop slower.c:{line} mix_state")), "{outcome:?}");
        if format == "json" {
            let threshold_result = &serde_json::from_str::<Value>(&outcome.stdout)?["gates"][0];
            assert!(
                threshold_result["failed"] == true && threshold_result["culprits"][0]["line"] == line,
                "{threshold_result:#}"
            );
        } else {
            assert!(
                outcome.stdout.lines().next().is_some_and(|first_line| first_line.contains("FAILED")),
                "{outcome:?}"
            );
        }
    }
    assert_eq!(get_diff_status(sandbox, "--fail-above instructions=30%")?, Some(0));
    assert_eq!(
        get_diff_status(sandbox, "--fail-above instructions=30% --fail-above mix_state:instructions=10%")?,
        Some(REGRESSION_STATUS)
    );
    assert_eq!(get_diff_status(sandbox, "--fail-above scale:instructions=0%")?, Some(0));
    sandbox.run_checked("instrcc diff b.out a.out --fail-above instructions=0%").map(drop)
}

fn applies_threshold_to_inlined_function(sandbox: &Sandbox) -> Result<()> {
    profile_both_versions(sandbox, "-DINLINE")?;
    assert_eq!(get_diff_status(sandbox, "--fail-above mix_state:instructions=10%")?, Some(REGRESSION_STATUS));
    record_profile(sandbox, "b", &format!("{SCALAR_FLAGS} -DINLINE kernels.c"), ARGUMENTS)?;
    assert_eq!(get_diff_status(sandbox, "--fail-above mix_state:instructions=10%")?, Some(0));
    Ok(())
}

fn distinguishes_methods_of_one_name(sandbox: &Sandbox) -> Result<()> {
    sandbox.run_checked("instrcc c++ -O2 same_method_name.cpp -o app")?;
    sandbox.run_checked("env INSTRCC_OUT=a.out ./app 1000 100000")?;
    for (arguments, expected) in [("2000 100000", [REGRESSION_STATUS, 0]), ("1000 200000", [0, REGRESSION_STATUS])] {
        sandbox.run_checked(&format!("env INSTRCC_OUT=b.out ./app {arguments}"))?;
        for (class, expected) in ["Physics", "Audio"].into_iter().zip(expected) {
            let status = get_diff_status(sandbox, &format!("--fail-above {class}::update:instructions=2%"))?;
            assert_eq!(status, Some(expected), "{class} with {arguments}");
        }
    }
    Ok(())
}

fn rejects_unusable_thresholds(sandbox: &Sandbox) -> Result<()> {
    profile_both_versions(sandbox, "")?;
    let ensure_diff_rejected = |arguments: &str, expected_texts| {
        ensure_rejected(sandbox, &format!("instrcc diff {arguments}"), BAD_INPUT_STATUS, expected_texts)
    };
    ensure_diff_rejected("a.out b.out --fail-above mix_sttae:instructions=2%", &["no function mix_sttae"])?;
    ensure_diff_rejected("a.out b.out --fail-above cycles=2%", &["--repeat"])?;
    sandbox.run_command("env INSTRCC_OUT=usage.out ./b")?;
    ensure_diff_rejected("a.out usage.out --fail-above instructions=2%", &["terminated differently"])?;
    for threshold in ["instructions=2", "instructions=-1%", "instructions=NaN%", "time=2%", "2%"] {
        let outcome = sandbox.run_command(&format!("instrcc diff a.out b.out --fail-above {threshold}"))?;
        assert!(
            outcome.status.code() == Some(BAD_INPUT_STATUS) && outcome.stderr.contains("expected a threshold such as"),
            "{outcome:?}"
        );
    }
    Ok(())
}

fn runs_documented_ci_script(sandbox: &Sandbox) -> Result<()> {
    let manual = std::fs::read_to_string(workspace::get_root().join("docs/diff.md"))?;
    let script = manual
        .split("```")
        .find_map(|block| block.strip_prefix("sh\n"))
        .context("expected an `sh` block in docs/diff.md")?;
    sandbox.write_file("gate.sh", script)?;
    sandbox.write_file("Makefile", &format!("bench: bench.c\n\t$(CC) {SCALAR_FLAGS} -o $@ $<\n"))?;
    let commit_source = |source: String| {
        sandbox.write_file("bench.c", &source)?;
        sandbox.run_script_checked(
            "git init -q; git add Makefile bench.c; git -c user.name=test -c user.email= commit -qm change",
        )
    };
    commit_source(read_kernels_source()?)?;
    commit_source(format!("// A comment.\n{}", read_kernels_source()?))?;
    sandbox.run_script_checked(&format!("sh gate.sh HEAD~1 {ARGUMENTS}"))?;
    assert!(sandbox.read_file("diff.md")?.starts_with("- **passed**"));
    commit_source(create_slower_source()?)?;
    assert_eq!(sandbox.run_script(&format!("sh gate.sh HEAD~2 {ARGUMENTS}"))?.status.code(), Some(REGRESSION_STATUS));
    assert!(sandbox.read_file("diff.md")?.starts_with("- **FAILED**"));
    Ok(())
}
