//! `instrcc annotate`, tested on `annotated.c`.

use super::{BAD_INPUT_STATUS, ensure_rejected, get_rows};
use crate::sandbox::Sandbox;
use anyhow::{Context, Result};
use serde_json::{Value, json};

scenarios![
    shows_counts_and_branch_ratios,
    folds_cold_code,
    resolves_every_target_kind,
    rejects_invalid_targets,
    warns_of_changed_and_missing_sources,
    lists_versions_of_vectorized_loop,
    finds_dependency_chain_of_pointer_chase,
    explains_missing_pipeline_analysis,
    attributes_library_code_to_user_line,
];

const SOURCE: &str = include_str!("../../programs/annotated.c");

fn find_marked_line(marker: &str) -> usize {
    SOURCE.lines().position(|line| line.ends_with(marker)).expect("a line of annotated.c should end with the marker")
        + 1
}

fn build_and_run(sandbox: &Sandbox, flags: &str) -> Result<()> {
    sandbox.write_file("app.c", SOURCE)?;
    sandbox.run_script_checked(&format!("instrcc $CC {flags} app.c -o app; ./app")).map(drop)
}

fn run_without_unrolling(sandbox: &Sandbox) -> Result<()> {
    build_and_run(sandbox, "-O2 -fno-unroll-loops")
}

fn get_annotation(sandbox: &Sandbox, arguments: &str) -> Result<Value> {
    sandbox.run_json(&format!("annotate {arguments}"))
}

fn annotate_marked_loop(sandbox: &Sandbox, marker: &str) -> Result<Value> {
    get_annotation(sandbox, &format!("app.c:{}", find_marked_line(marker)))
}

fn shows_counts_and_branch_ratios(sandbox: &Sandbox) -> Result<()> {
    run_without_unrolling(sandbox)?;
    let annotation = annotate_marked_loop(sandbox, "FOURTH")?;
    assert_eq!((&annotation["kind"], &annotation["loops"][0]["iterations"]), (&json!("loop"), &json!(4000)));
    assert_eq!(annotation["loops"][0]["stores_per_iteration"], 1003.0 / 4000.0);
    let stores = get_rows(&annotation, "instructions").filter(|row| row["stores"] == true);
    let mut counts: Vec<_> = stores.map(|row| (row["count"].as_u64(), row["hot"] == true)).collect();
    counts.sort();
    assert_eq!(counts, [(Some(1), false), (Some(1), false), (Some(1), false), (Some(1000), true)]);
    assert!(
        get_rows(&annotation, "instructions").any(|row| row["taken"] == 0.25 || row["taken"] == 0.75),
        "{annotation}"
    );
    let share = annotation["pipeline"]["path_share"].as_f64().with_context(|| annotation["no_pipeline"].to_string())?;
    assert!((share - 0.75).abs() < 0.001, "{share}");
    Ok(())
}

fn folds_cold_code(sandbox: &Sandbox) -> Result<()> {
    run_without_unrolling(sandbox)?;
    let folded = sandbox.run_checked("instrcc annotate store_every_fourth")?;
    assert!(folded.contains("if (i % 4 == 0)") && folded.contains("--all") && !folded.contains("2222"), "{folded}");
    let unfolded = sandbox.run_checked("instrcc annotate store_every_fourth --all")?;
    assert!(unfolded.contains("sink = 2222;") && unfolded.contains("$2222") && !unfolded.contains('…'), "{unfolded}");
    Ok(())
}

fn resolves_every_target_kind(sandbox: &Sandbox) -> Result<()> {
    run_without_unrolling(sandbox)?;
    sandbox.run_script_checked("mv prof.out 'my run'; rm app")?;
    let cold_location = format!("app.c:{}", find_marked_line("COLD"));
    for (target, kind, text) in [
        ("", "loop", "iterations"),
        ("L1", "loop", "iterations"),
        ("chase", "function", "at = at->next;"),
        ("app.c:chase", "function", "calls 1,"),
        ("square", "inlined", "store_every_fourth"),
        ("./app.c", "file", "enum { NODES"),
        (&cold_location, "line", "1111"),
    ] {
        assert_eq!(get_annotation(sandbox, &format!("'my run' {target}"))?["kind"], kind);
        let stdout = sandbox.run_checked(&format!("instrcc annotate --all 'my run' {target}"))?;
        assert!(stdout.contains(text), "{target}:\n{stdout}");
    }
    let report = sandbox.run_checked("instrcc report 'my run'")?;
    let suggested_command = report
        .lines()
        .last()
        .and_then(|line| line.strip_prefix("next: "))
        .context("expected the report to end with a `next:` line")?;
    assert_eq!(sandbox.run_checked(suggested_command)?, sandbox.run_checked("instrcc annotate 'my run'")?);
    Ok(())
}

fn rejects_invalid_targets(sandbox: &Sandbox) -> Result<()> {
    ensure_rejected(sandbox, "instrcc annotate L1", BAD_INPUT_STATUS, &["prof.out does not exist"])?;
    run_without_unrolling(sandbox)?;
    ensure_rejected(sandbox, "instrcc annotate chsae", BAD_INPUT_STATUS, &["`chsae`", "did you mean chase?"])?;
    ensure_rejected(sandbox, "instrcc annotate apq.c:3", BAD_INPUT_STATUS, &["did you mean app.c?"])?;
    ensure_rejected(sandbox, "instrcc annotate L99", BAD_INPUT_STATUS, &["`L99`"])?;
    ensure_rejected(sandbox, "instrcc annotate app.c:2", BAD_INPUT_STATUS, &["line 2", "try line"])?;

    sandbox.run_script_checked(
        r#"mkdir a b
        for part in a b; do
            echo "__attribute__((noinline)) static int compute(int x) { return x + '$part'; }
                int $part(int x) { return compute(x); }" > $part/same.c
        done
        echo 'int a(int), b(int); int main(int n, char **v) { return !(a(n) + b(n)); }' > main.c
        instrcc $CC -O1 main.c a/same.c b/same.c -o app; ./app"#,
    )?;
    ensure_rejected(
        sandbox,
        "instrcc annotate compute",
        BAD_INPUT_STATUS,
        &["2 functions", "a/same.c:compute", "b/same.c:compute"],
    )?;
    ensure_rejected(sandbox, "instrcc annotate same.c", BAD_INPUT_STATUS, &["2 files", "a/same.c", "b/same.c"])?;
    assert!(sandbox.run_checked("instrcc annotate b/same.c:compute")?.contains("x + 'b'"));
    Ok(())
}

fn warns_of_changed_and_missing_sources(sandbox: &Sandbox) -> Result<()> {
    run_without_unrolling(sandbox)?;
    let expected = sandbox.run_checked("instrcc annotate chase")?;
    sandbox.write_file("app.c", &format!("\u{feff}{}", SOURCE.replace('\n', "\r\n")))?;
    assert_eq!(sandbox.run_checked("instrcc annotate chase")?, expected);

    for (edit, state, warning) in
        [("sed -i 1d app.c", "changed", "has changed since the build"), ("rm app.c", "missing", "cannot be read")]
    {
        sandbox.run_script_checked(edit)?;
        assert_eq!(get_annotation(sandbox, "chase")?["sources"][0]["state"], state);
        for target in ["chase", "app.c"] {
            let stdout = sandbox.run_checked(&format!("instrcc annotate {target}"))?;
            assert!(stdout.contains(warning) && stdout.contains("5,000") && !stdout.contains("->next"), "{stdout}");
        }
    }
    Ok(())
}

fn lists_versions_of_vectorized_loop(sandbox: &Sandbox) -> Result<()> {
    build_and_run(sandbox, "-O3")?;
    let annotation = annotate_marked_loop(sandbox, "SCALE")?;
    assert_eq!(annotation["loops"][0]["line"], find_marked_line("SCALE"));
    let versions: Vec<_> = get_rows(&annotation, "family").collect();
    assert_eq!((&versions[0]["role"], &versions[0]["vector_bits"]), (&json!("body"), &json!(128)));
    assert!(versions.iter().any(|version| version["role"] == "remainder"), "{versions:?}");

    // The listing covers the whole source loop if it stores each element exactly once.
    let elements = get_rows(&annotation, "instructions").filter(|row| row["stores"] == true).map(|row| {
        let width = match row["text"].as_str().and_then(|text| text.split(' ').next()) {
            Some("movups" | "movaps") => 4,
            Some("movlps" | "movsd" | "movq") => 2,
            _ => 1,
        };
        width * row["count"].as_u64().unwrap_or(0)
    });
    assert_eq!(elements.sum::<u64>(), 1003);
    assert!(sandbox.run_checked("instrcc report --by family")?.contains("remainder"));
    Ok(())
}

fn finds_dependency_chain_of_pointer_chase(sandbox: &Sandbox) -> Result<()> {
    for flags in ["", "-masm=intel", "-m32"] {
        build_and_run(sandbox, &format!("-O2 -fno-unroll-loops {flags}"))?;
        // `llvm-mca` is the distribution's default version. Without `--mca`, instrcc selects the newest.
        for tool in ["", "--mca llvm-mca"] {
            let annotation =
                get_annotation(sandbox, &format!("app.c:{} --cpu skylake {tool}", find_marked_line("CHASE")))?;
            let (pipeline, links) = (&annotation["pipeline"], &annotation["pipeline"]["chain"]["links"]);
            let load = get_rows(&annotation, "instructions").find(|row| row["loads"] == true && row["count"] == 5000);
            let link =
                json!({"ordinal": load.context("expected a load with count 5000")?["ordinal"], "waits_for": "address"});
            assert_eq!(links, &json!([link]), "{flags} {tool}: {}", annotation["no_pipeline"]);
            // A load takes five cycles on Skylake.
            assert_eq!(pipeline["predicted"].as_f64().map(f64::round), Some(5.0));
        }
    }
    let host_annotation = annotate_marked_loop(sandbox, "CHASE")?;
    assert!(host_annotation["pipeline"]["model"].is_string(), "{}", host_annotation["no_pipeline"]);
    assert_ne!(sandbox.read_profile("prof.out")?.processes[0].cpuid, 0);
    Ok(())
}

fn explains_missing_pipeline_analysis(sandbox: &Sandbox) -> Result<()> {
    run_without_unrolling(sandbox)?;
    for (command, reason) in [
        ("PATH=/nowhere $(command -v instrcc) annotate $LOOP", "apt install llvm"),
        ("instrcc annotate $LOOP --mca ./absent", "cannot run ./absent"),
        ("instrcc annotate $LOOP --mca false", "printed no results"),
        ("instrcc annotate $LOOP --cpu z80", "has no model of z80"),
    ] {
        let stdout = sandbox.run_script_checked(&format!("LOOP=app.c:{}; {command}", find_marked_line("CHASE")))?;
        assert!(stdout.contains(reason) && stdout.contains("taken"), "{stdout}");
    }
    Ok(())
}

fn attributes_library_code_to_user_line(sandbox: &Sandbox) -> Result<()> {
    let source = "#include <numeric>\nvolatile long sink;\nlong values[999];\nint main(int n, char **) {\n\
                  sink = std::accumulate(values, values + 998 + n, 0L);\n}\n";
    sandbox.write_file("sum.cpp", source)?;
    sandbox.run_script_checked("instrcc $CXX -O1 -fno-unroll-loops sum.cpp -o app; ./app")?;
    let stdout = sandbox.run_checked("instrcc annotate sum.cpp:5")?;
    let expected_texts = ["sum.cpp:5 main > ", "iterations 999", "sink = std::accumulate(", "accumulate\n"];
    assert!(expected_texts.iter().all(|text| stdout.contains(text)), "{stdout}");
    Ok(())
}
