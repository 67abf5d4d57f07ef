//! `instrcc diff` matches loops across source edits and compiler optimizations.

use super::{BAD_INPUT_STATUS, ensure_rejected};
use crate::get_tests_directory;
use crate::sandbox::Sandbox;
use anyhow::{Context, Result};
use instrcc_bench::workspace;
use serde_json::{Value, json};

scenarios![
    ignores_moved_lines_and_renames,
    matches_across_edit_and_new_flags,
    groups_vector_body_with_remainder,
    matches_inlined_loop,
    detects_unrolling_and_library_calls,
    lists_removed_and_new_loops,
    splits_change_by_cause,
    matches_loops_across_compilers,
    matches_code_without_line_info,
    compares_macros_and_redacts_strings,
    prints_loop_bodies_side_by_side,
    detects_interchange_in_example,
    detects_interchange_with_equal_trip_counts,
    groups_fused_loops,
    distinguishes_deleted_loop_from_fusion,
];

/// With these flags every loop of `kernels.c` stays a scalar loop.
pub const SCALAR_FLAGS: &str = "-O2 -fno-tree-vectorize -fno-unroll-loops -fno-builtin";
/// The trip counts of the outer loop, of most inner loops, and of the loop in `read_flags`.
pub const ARGUMENTS: &str = "10 1003 50";
const LOOP_MARKERS: [&str; 6] = ["scale", "clear_bytes", "mix_state", "update_four_times", "read_flags", "rounds"];

/// Builds the program `name` from `build_arguments` and runs it, which writes `{name}.out`.
pub fn record_profile(sandbox: &Sandbox, name: &str, build_arguments: &str, arguments: &str) -> Result<()> {
    sandbox.run_checked(&format!("instrcc cc {build_arguments} -o {name}"))?;
    sandbox.run_checked(&format!("env INSTRCC_OUT={name}.out ./{name} {arguments}")).map(drop)
}

pub fn read_kernels_source() -> Result<String> {
    Ok(std::fs::read_to_string(get_tests_directory().join("programs/kernels.c"))?)
}

pub fn find_marked_line(source: &str, name: &str) -> Result<usize> {
    let index = source.lines().position(|line| line.ends_with(&format!("// {name}")));
    Ok(1 + index.with_context(|| format!("no line ends with the marker `// {name}`"))?)
}

struct DiffResult {
    json: Value,
    /// The source text of the second profile.
    source: String,
}

impl DiffResult {
    /// Compares `a.out` with `b.out`. Each total must equal that of the profile's report, and the sum of the diff's
    /// rows.
    fn from_profiles(sandbox: &Sandbox, source: String) -> Result<Self> {
        let json = sandbox.run_json("diff a.out b.out")?;
        let diff = Self { json, source };
        for (side, name) in [("before", "a.out"), ("after", "b.out")] {
            let report = super::read_json_report(sandbox, name)?;
            assert_eq!(diff.json["total"]["instructions"][side], report["instructions_executed"]);
            for table in ["loops", "functions"] {
                let rows = diff.get_rows(table).chain([&diff.json[format!("outside_{table}")]]);
                let sum: Option<u64> = rows.map(|row| row["instructions"][side].as_u64()).sum();
                assert_eq!(json!(sum), report["instructions_executed"], "{table} {side}");
            }
        }
        for table in ["loops", "functions"] {
            let rows = diff.get_rows(table).chain([&diff.json[format!("outside_{table}")]]);
            let sum: i64 = rows.filter_map(|row| row["cycles"]["change"].as_i64()).sum();
            assert_eq!(sum, diff.json["total"]["cycles"]["change"].as_i64().unwrap_or(sum), "{table}");
        }
        Ok(diff)
    }

    fn from_flags(sandbox: &Sandbox, before: &str, after: &str) -> Result<Self> {
        record_profile(sandbox, "a", &format!("{before} kernels.c"), ARGUMENTS)?;
        record_profile(sandbox, "b", &format!("{after} kernels.c"), ARGUMENTS)?;
        Self::from_profiles(sandbox, read_kernels_source()?)
    }

    fn from_arguments(sandbox: &Sandbox, before: &str, after: &str) -> Result<Self> {
        record_profile(sandbox, "a", &format!("{SCALAR_FLAGS} kernels.c"), before)?;
        sandbox.run_checked(&format!("env INSTRCC_OUT=b.out ./a {after}"))?;
        Self::from_profiles(sandbox, read_kernels_source()?)
    }

    fn get_rows(&self, table: &str) -> impl Iterator<Item = &Value> + use<'_> {
        super::get_rows(&self.json, table)
    }

    fn get_unique_row(&self, table: &str, field: &str, value: Value) -> &Value {
        let matching_rows: Vec<_> = self.get_rows(table).filter(|row| row[field] == value).collect();
        assert_eq!(matching_rows.len(), 1, "expected one row with {field} = {value} in {:#}", self.json[table]);
        matching_rows[0]
    }

    fn get_loop(&self, name: &str) -> Result<&Value> {
        Ok(self.get_unique_row("loops", "line", find_marked_line(&self.source, name)?.into()))
    }

    fn ensure_all_loops_matched(&self) {
        assert!(self.get_rows("loops").all(|row| row["status"] == "matched"), "{:#}", self.json["loops"]);
        assert_eq!(self.get_rows("loops").count(), LOOP_MARKERS.len());
    }
}

fn get_before_and_after(metric: &Value) -> Value {
    json!([metric["before"], metric["after"]])
}

/// Shifts lines by different offsets, so that loops move to line numbers that other loops had.
fn write_edited_source(sandbox: &Sandbox) -> Result<String> {
    let edited =
        format!("\n\n\n\n{}", read_kernels_source()?).replace(") {\n    for", ") {\n    // A comment.\n    for");
    sandbox.write_file("renamed.c", &edited)?;
    Ok(edited)
}

fn ignores_moved_lines_and_renames(sandbox: &Sandbox) -> Result<()> {
    let edited = write_edited_source(sandbox)?;
    record_profile(sandbox, "a", &format!("{SCALAR_FLAGS} kernels.c"), ARGUMENTS)?;
    record_profile(sandbox, "b", &format!("{SCALAR_FLAGS} -Dread_flags=inspect renamed.c"), ARGUMENTS)?;
    let diff = DiffResult::from_profiles(sandbox, edited)?;
    diff.ensure_all_loops_matched();
    for row in diff.get_rows("loops").chain(diff.get_rows("functions")) {
        assert!(row["status"] == "matched" && row["instructions"]["change"] == 0, "{row:#}");
    }
    let renamed = diff.get_unique_row("functions", "symbol", "inspect".into());
    assert_eq!(renamed["events"], json!([{"what": "renamed", "from": "read_flags"}]));
    Ok(())
}

fn matches_across_edit_and_new_flags(sandbox: &Sandbox) -> Result<()> {
    let edited = write_edited_source(sandbox)?;
    record_profile(sandbox, "a", &format!("{SCALAR_FLAGS} kernels.c"), ARGUMENTS)?;
    record_profile(sandbox, "b", "-O3 -fno-builtin -DINLINE renamed.c", ARGUMENTS)?;
    let diff = DiffResult::from_profiles(sandbox, edited)?;
    diff.ensure_all_loops_matched();
    for (name, iterations) in [("scale", 10_030), ("mix_state", 10_030), ("read_flags", 50), ("rounds", 10)] {
        assert_eq!(diff.get_loop(name)?["iterations"]["before"], iterations, "{name}");
    }
    Ok(())
}

fn groups_vector_body_with_remainder(sandbox: &Sandbox) -> Result<()> {
    let diff = DiffResult::from_flags(sandbox, SCALAR_FLAGS, "-O3 -fno-unroll-loops -fno-builtin")?;
    diff.ensure_all_loops_matched();
    let row = diff.get_loop("scale")?;
    assert_eq!(row["events"], json!([{"what": "vectorized", "bits": 128}]));
    assert_eq!(get_before_and_after(&row["entries"]), json!([10, 10]));
    let versions = row["parts"]["after"].as_array().context("expected an array in `parts.after`")?;
    assert_eq!(json!([versions[0]["role"], versions[0]["iterations"]]), json!(["body", 10 * (1003 / 4)]));
    assert!(versions.iter().any(|version| version["role"] == "remainder" && version["entries"] == 10), "{row:#}");

    let text = sandbox.run_checked("instrcc diff a.out b.out --all")?;
    for expected in ["flags ", "scale (vectorized, 128-bit)", "- scalar", "+ vector, 128-bit", "+ remainder"] {
        assert!(text.contains(expected), "expected {expected:?} in {text}");
    }
    assert!(sandbox.run_checked("instrcc diff b.out a.out")?.contains("scale (no longer vectorized)"));
    Ok(())
}

fn matches_inlined_loop(sandbox: &Sandbox) -> Result<()> {
    let diff = DiffResult::from_flags(sandbox, SCALAR_FLAGS, &format!("{SCALAR_FLAGS} -DINLINE"))?;
    diff.ensure_all_loops_matched();
    let inlined = json!([{"what": "inlined", "into": "main"}]);
    let row = diff.get_loop("mix_state")?;
    assert_eq!((&row["events"], get_before_and_after(&row["iterations"])), (&inlined, json!([10_030, 10_030])));
    assert_eq!(diff.get_loop("rounds")?["events"], json!([{"what": "inlines", "callee": "mix_state"}]));
    assert_eq!(diff.get_unique_row("functions", "symbol", "mix_state".into())["events"], inlined);
    Ok(())
}

fn detects_unrolling_and_library_calls(sandbox: &Sandbox) -> Result<()> {
    let diff = DiffResult::from_flags(sandbox, SCALAR_FLAGS, "-O3 -fno-tree-vectorize -funroll-loops")?;
    diff.ensure_all_loops_matched();
    assert_eq!(diff.get_loop("update_four_times")?["events"], json!([{"what": "fully_unrolled"}]));
    assert_eq!(diff.get_loop("clear_bytes")?["events"], json!([{"what": "replaced", "by": "memset"}]));
    let row = diff.get_loop("mix_state")?;
    let unroll_factor = row["events"][0]["times"].as_u64().with_context(|| format!("{row:#}"))?;
    assert_eq!(row["events"][0]["what"], "unrolled");
    assert_eq!(row["parts"]["after"][0]["iterations"], 10 * (1003 / unroll_factor));
    Ok(())
}

fn lists_removed_and_new_loops(sandbox: &Sandbox) -> Result<()> {
    let diff = DiffResult::from_arguments(sandbox, ARGUMENTS, "10 1003 0")?;
    assert_eq!(diff.get_loop("read_flags")?["status"], "gone");
    assert_eq!(diff.json["differences"], json!([{"what": "arguments", "before": [ARGUMENTS], "after": ["10 1003 0"]}]));
    let location = format!("kernels.c:{} read_flags", find_marked_line(&diff.source, "read_flags")?);
    for (profiles, status) in [("a.out b.out", "gone"), ("b.out a.out", "new")] {
        let text = sandbox.run_checked(&format!("instrcc diff {profiles}"))?;
        assert!(text.lines().any(|line| line.starts_with(status) && line.ends_with(&location)), "{text}");
    }
    Ok(())
}

fn splits_change_by_cause(sandbox: &Sandbox) -> Result<()> {
    for (arguments, cause) in [("30 1003 50", "entries"), ("10 400 50", "trips")] {
        let diff = DiffResult::from_arguments(sandbox, ARGUMENTS, arguments)?;
        let row = diff.get_loop("scale")?;
        let mut expected = json!({"entries": 0, "trips": 0, "per_iteration": 0});
        expected[cause] = row["instructions"]["change"].clone();
        assert_eq!(row["split"]["instructions"], expected);
        assert!(expected[cause] != 0 && row["events"] == json!([]), "{row:#}");
    }
    Ok(())
}

fn matches_loops_across_compilers(sandbox: &Sandbox) -> Result<()> {
    let other_compiler = if sandbox.compiler.get_name() == "gcc" { "clang" } else { "gcc" };
    let edited = write_edited_source(sandbox)?;
    record_profile(sandbox, "a", &format!("{SCALAR_FLAGS} kernels.c"), ARGUMENTS)?;
    sandbox.run_checked(&format!("instrcc {other_compiler} {SCALAR_FLAGS} -DINLINE renamed.c -o b"))?;
    sandbox.run_checked(&format!("env INSTRCC_OUT=b.out ./b {ARGUMENTS}"))?;
    let diff = DiffResult::from_profiles(sandbox, edited)?;
    diff.ensure_all_loops_matched();
    assert_eq!(diff.json["differences"][0]["what"], "compiler");
    assert!(diff.get_rows("loops").all(|row| row["entries"]["change"] == 0), "{:#}", diff.json["loops"]);
    Ok(())
}

fn matches_code_without_line_info(sandbox: &Sandbox) -> Result<()> {
    for (name, flags) in [("a", ""), ("b", "-march=nocona -fno-omit-frame-pointer")] {
        sandbox.run_checked(&format!("gcc {SCALAR_FLAGS} {flags} -S kernels.c -o {name}.s"))?;
        record_profile(sandbox, name, &format!("{name}.s"), ARGUMENTS)?;
    }
    let diff = DiffResult::from_profiles(sandbox, read_kernels_source()?)?;
    diff.ensure_all_loops_matched();
    assert!(diff.get_rows("loops").all(|row| row["iterations"]["change"] == 0), "{:#}", diff.json["loops"]);
    Ok(())
}

fn compares_macros_and_redacts_strings(sandbox: &Sandbox) -> Result<()> {
    let format_flags = |size, key| format!("{SCALAR_FLAGS} -DSAME=1 -D N={size} -DKEY='\"/swordfish {key}\"'");
    let diff = DiffResult::from_flags(sandbox, &format_flags(10, "one"), &format_flags(20, "two"))?;
    let [difference] = diff.get_rows("differences").collect::<Vec<_>>()[..] else {
        panic!("{:#}", diff.json["differences"])
    };
    for (side, size) in [("before", "-DN=10"), ("after", "-DN=20")] {
        let flags = &difference[side];
        assert!(flags[0].to_string().contains("-DKEY=#") && flags[1] == size && flags[2].is_null(), "{difference}");
    }
    assert!(sandbox.run_checked("instrcc diff a.out b.out")?.starts_with("macros "));
    assert!(
        !sandbox.read_file("a.out")?.contains("swordfish")
            && !sandbox.run_checked("instrcc report a.out")?.contains("-DSAME")
    );
    Ok(())
}

fn prints_loop_bodies_side_by_side(sandbox: &Sandbox) -> Result<()> {
    let diff = DiffResult::from_flags(sandbox, SCALAR_FLAGS, "-O3 -fno-unroll-loops")?;
    let text = sandbox.run_checked("instrcc diff a.out b.out --asm scale")?;
    assert!(
        text.lines().any(|line| line.split_once("mulss").is_some_and(|(_, right)| right.contains("ps "))),
        "{text}"
    );
    let id = diff.get_loop("scale")?["id"]["after"].as_str().context("expected a string in `id.after`")?;
    for name in [id, &format!("kernels.c:{}", find_marked_line(&diff.source, "scale")?)] {
        assert_eq!(sandbox.run_checked(&format!("instrcc diff a.out b.out --asm {name}"))?, text);
    }
    ensure_rejected(sandbox, "instrcc diff a.out b.out --asm L99", BAD_INPUT_STATUS, &["no loop L99"])
}

fn detects_interchange_in_example(sandbox: &Sandbox) -> Result<()> {
    ensure_interchange(sandbox, None)
}

fn detects_interchange_with_equal_trip_counts(sandbox: &Sandbox) -> Result<()> {
    ensure_interchange(sandbox, Some("ROWS = 403, INNER = 403, COLUMNS = 403"))
}

fn ensure_interchange(sandbox: &Sandbox, sizes: Option<&str>) -> Result<()> {
    let directory = workspace::get_root().join("examples/interchange");
    for (name, level, file) in [("a", "-O2", "ijk.c"), ("b", "-O3", "ikj.c")] {
        let source = std::fs::read_to_string(directory.join(file))?;
        let original_sizes = source
            .lines()
            .find_map(|line| line.strip_prefix("enum { ")?.strip_suffix(" };"))
            .context("expected an enum of sizes in the example")?;
        sandbox.write_file(file, &source.replace(original_sizes, sizes.unwrap_or(original_sizes)))?;
        record_profile(sandbox, name, &format!("{level} {file}"), "")?;
    }
    let diff = DiffResult::from_profiles(sandbox, sandbox.read_file("ikj.c")?)?;
    let innermost = diff
        .get_rows("loops")
        .max_by_key(|row| row["instructions"]["before"].as_u64())
        .context("expected at least one loop in the diff")?;
    assert_eq!(innermost["events"], json!([{"what": "interchanged"}, {"what": "vectorized", "bits": 128}]));
    assert!(diff.get_rows("loops").all(|row| row["status"] == "matched"), "{:#}", diff.json["loops"]);
    Ok(())
}

const LOOP_HEADER: &str = "for (int i = 0; i < n; i++)";
const FIRST_STATEMENT: &str = "a[i] = a[i] * 3 + 1;";
const SECOND_STATEMENT: &str = "b[i] ^= a[i] >> 3;";

/// Diffs two `bodies` of one function, and returns the status and events of each loop.
fn diff_function_bodies(sandbox: &Sandbox, bodies: [&str; 2], flags: &str) -> Result<Vec<Value>> {
    for (name, body) in ["a", "b"].into_iter().zip(bodies) {
        let prologue = "unsigned a[999], b[999];\n__attribute__((noinline)) void work(int n) {";
        sandbox.write_file(
            "app.c",
            &format!("{prologue}\n{body}\n}}\nint main(int n, char **v) {{ work(998 + n); }}\n"),
        )?;
        record_profile(sandbox, name, &format!("{flags} -DSIDE_{name} app.c"), "")?;
    }
    Ok(DiffResult::from_profiles(sandbox, String::new())?
        .get_rows("loops")
        .map(|row| json!([row["status"], row["events"]]))
        .collect())
}

fn groups_fused_loops(sandbox: &Sandbox) -> Result<()> {
    let create_row = |what| json!(["matched", [{"what": what, "loops": 2}]]);
    let (separate, fused) = (
        format!("{LOOP_HEADER}\n{FIRST_STATEMENT}\n{LOOP_HEADER}\n{SECOND_STATEMENT}"),
        format!("{LOOP_HEADER} {{\n{FIRST_STATEMENT}\n{SECOND_STATEMENT}\n}}"),
    );
    let rewritten = format!("{LOOP_HEADER}\nb[i] ^= (a[i] = a[i] * 3 + 1) >> 3;");
    let conditional = format!("#ifdef SIDE_a\n{separate}\n#else\n{fused}\n#endif");
    for bodies in [[&*separate, &fused], [&separate, &rewritten], [&conditional, &conditional]] {
        for flags in [SCALAR_FLAGS, "-O3 -fno-unroll-loops"] {
            assert_eq!(diff_function_bodies(sandbox, bodies, flags)?, [create_row("fused")], "{flags} {bodies:?}");
        }
    }
    assert!(sandbox.run_checked("instrcc diff a.out b.out")?.contains("work (2 loops fused)"));
    assert_eq!(diff_function_bodies(sandbox, [&fused, &separate], SCALAR_FLAGS)?, [create_row("split")]);
    let [separate, fused] = [separate, fused]
        .map(|body| body.replace(LOOP_HEADER, &format!("for (int j = 990; j < n; j++)\n{LOOP_HEADER}")));
    assert_eq!(
        diff_function_bodies(sandbox, [&separate, &fused], SCALAR_FLAGS)?,
        [create_row("fused"), create_row("fused")]
    );
    Ok(())
}

fn distinguishes_deleted_loop_from_fusion(sandbox: &Sandbox) -> Result<()> {
    for remaining_statement in [FIRST_STATEMENT, "a[i] = a[i] * 77 + i;"] {
        let matching_rows = diff_function_bodies(
            sandbox,
            [
                &format!("{LOOP_HEADER}\n{FIRST_STATEMENT}\n{LOOP_HEADER}\n{SECOND_STATEMENT}"),
                &format!("{LOOP_HEADER}\n{remaining_statement}"),
            ],
            SCALAR_FLAGS,
        )?;
        assert!(
            matching_rows.contains(&json!(["gone", []])) && !json!(matching_rows).to_string().contains("fused"),
            "{matching_rows:?}"
        );
    }
    Ok(())
}
