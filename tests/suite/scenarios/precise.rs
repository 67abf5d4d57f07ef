//! `--counters=none`, the join of passes in `merge`, and `run --precise`.

use super::{BAD_INPUT_STATUS, ensure_rejected, ensure_work_iterations, get_number, get_rows};
use crate::sandbox::Sandbox;
use anyhow::{Context, Result, ensure};
use instrcc_profile::Profile;
use serde_json::Value;

scenarios![
    keeps_bytes_and_addresses_of_plain_build,
    shows_times_without_counts,
    samples_threads_and_children,
    ends_with_last_thread,
    joins_unequal_numbers_of_runs,
    refuses_to_join_different_work,
    runs_source_with_same_input,
    runs_at_ir_level,
    rebuilds_project_for_each_pass,
    explains_failed_and_skipped_builds,
    rejects_contradictory_options,
    passes_run_options_through_cargo,
];

/// Iterations of `reads_input.c` that take over 0.1 s, and so give 20 samples even at the kernel's tick.
const ITERATIONS: u64 = 120_000_000;
/// Builds `./counted` and `./timed`.
const BUILD_PASSES: &str = "instrcc gcc -O2 $PROGRAMS/reads_input.c -o counted
    INSTRCC_COUNTERS=none instrcc gcc -O2 $PROGRAMS/reads_input.c -o timed";

fn sum_samples(profile: &Profile, symbol: &str) -> (u64, u64) {
    let functions = profile.functions.iter().filter(|function| function.code.symbol == symbol);
    let samples = functions.flat_map(|function| &function.samples);
    samples.fold((0, 0), |(count, cycles), (_, samples)| (count + samples.count, cycles + samples.weight))
}

/// Fails unless `prof.out` is joined from `run_count` runs of each pass, and the loop of `work` has counts and a time.
fn ensure_joined(sandbox: &Sandbox, run_count: u64, iterations: u64) -> Result<()> {
    ensure_work_iterations(sandbox, "prof.out", run_count * iterations)?;
    let report = sandbox.run_json("report")?;
    ensure!(report["runs"] == run_count && sandbox.read_profile("prof.out")?.get_counted_run_count() == run_count);
    ensure!(get_number(&report, "loops", "work", "cycles_per_iteration")? > 0.0);
    ensure!(get_rows(&report, "loops").all(|row| row["clock"] == "samples"), "{report}");
    Ok(())
}

fn keeps_bytes_and_addresses_of_plain_build(sandbox: &Sandbox) -> Result<()> {
    // The addresses of data differ, so the bytes are compared before linking.
    let script = r#"for build in "gcc -O2" "gcc -O0 -fcf-protection" "clang -O3 -march=x86-64-v3" "clang -O1 -mrelax-all" "clang-22 -O2"; do
        $build -c $PROGRAMS/code_layout.c -o plain.o; instrcc --counters=none $build -c $PROGRAMS/code_layout.c -o app.o
        $build plain.o -o plain; instrcc --counters=none $build app.o -o app
        for name in plain app; do
            objdump -d $name.o | grep '^ ' | cut -f1,2 >$name.bytes
            nm $name | grep -E ' [tT] (main|interpret|sum_products|handle_signal)' >$name.addresses
        done
        test $(wc -l <app.bytes) -gt 50; test $(wc -l <app.addresses) -ge 4
        diff plain.bytes app.bytes; diff plain.addresses app.addresses
    done"#;
    sandbox.run_script_checked(script)?;
    assert!(sandbox.run_both_programs("./app")?.status.success());
    Ok(())
}

fn shows_times_without_counts(sandbox: &Sandbox) -> Result<()> {
    sandbox.run_script_checked(&format!("{BUILD_PASSES}; echo {ITERATIONS} | ./timed"))?;
    assert!(sandbox.read_file("prof.out")?.contains("--counters=none has no counts"));
    let report = sandbox.run_json("report --by instruction")?;
    assert_eq!([&report["exact"], &report["instructions_executed"]], [&Value::Bool(false), &Value::Null]);
    for table in ["functions", "loops", "labels", "lines", "instructions"] {
        assert!(get_rows(&report, table).any(|row| row["cycles"].as_u64() > Some(0)), "{table}");
        for row in get_rows(&report, table) {
            let counts = ["calls", "count", "entries", "iterations", "instructions"].map(|field| &row[field]);
            assert!(row["exact"] == false && counts.iter().all(|count| count.is_null()), "{row}");
        }
    }
    for (command, expected) in [
        ("report", "no counts (--counters=none)"),
        ("annotate L1", "imulq"),
        ("diff prof.out prof.out", "has no counts"),
        ("export --format folded", "main;work"),
        ("export --format callgrind", "work"),
    ] {
        let text = sandbox.run_checked(&format!("instrcc {command}"))?;
        assert!(text.contains(expected) && !text.contains("inexact"), "{command}: {text}");
    }
    sandbox.run_checked("instrcc view -o page.html")?;
    assert!(sandbox.read_file("page.html")?.contains("<html"));
    let gate = "instrcc diff prof.out prof.out --fail-above instructions=1%";
    assert!(sandbox.run_command(gate)?.stderr.contains("withheld or missing"));
    Ok(())
}

fn samples_threads_and_children(sandbox: &Sandbox) -> Result<()> {
    const WORKER_ITERATIONS: u64 = 30_000_000;
    sandbox.run_checked(&format!("instrcc run --precise workers.c {WORKER_ITERATIONS}"))?;
    let (profile, report) = (sandbox.read_profile("prof.out")?, sandbox.read_exact_report("prof.out")?);
    for symbol in ["run_first_thread", "run_second_thread", "run_child", "run_thread_of_child"] {
        assert!(sum_samples(&profile, symbol).0 >= 3, "{symbol} has too few samples");
        assert_eq!(report.sum_iterations(symbol), Some(WORKER_ITERATIONS));
    }
    assert_eq!((profile.processes.len(), profile.iter_thread_slots().count()), (2, 5));
    let report = sandbox.run_json("report --threads")?;
    assert!(get_rows(&report, "threads").all(|row| row["iterations"] == WORKER_ITERATIONS && row["rank"] == 1));
    Ok(())
}

/// The runtime's own thread must not keep the process alive.
fn ends_with_last_thread(sandbox: &Sandbox) -> Result<()> {
    for (statement, status) in [("syscall(SYS_exit, 3)", 3), ("pthread_exit(0)", 0)] {
        let headers = "#include <pthread.h>\n#include <sys/syscall.h>\n#include <unistd.h>\n";
        sandbox.write_file("ends.c", &format!("{headers}int main(void) {{ {statement}; }}\n"))?;
        let outcome = sandbox.run_script("instrcc --counters=none gcc ends.c; ./a.out")?;
        assert_eq!(outcome.status.code(), Some(status), "{outcome:?}");
    }
    Ok(())
}

fn joins_unequal_numbers_of_runs(sandbox: &Sandbox) -> Result<()> {
    sandbox.run_script_checked(&format!(
        "{BUILD_PASSES}; for run in 1 2; do for pass in counted timed; do
            echo {ITERATIONS} | INSTRCC_OUT=$pass.$run ./$pass
        done; done"
    ))?;
    let summary = sandbox.run_command("instrcc merge timed.1 counted.1 timed.2")?.stderr;
    assert!(summary.contains("counts from 1 run with probes (scaled to 2), times from 2 runs without"), "{summary}");
    ensure_work_iterations(sandbox, "prof.out", 2 * ITERATIONS)?;
    let joined = sandbox.read_profile("prof.out")?;
    let [first, second, samples] = [&sandbox.read_profile("timed.1")?, &sandbox.read_profile("timed.2")?, &joined]
        .map(|profile| sum_samples(profile, "work"));
    assert_eq!(samples, (first.0 + second.0, first.1 + second.1));
    assert!(joined.functions.iter().all(|function| function.timestamp_estimates.is_empty()));
    let report = sandbox.run_json("report")?;
    let row = get_rows(&report, "loops").find(|row| row["symbol"] == "work").context("work has no loop")?;
    assert!(row["trips_histogram"][0][0] == 2 && row["cycles_histogram"][0].is_null(), "{row}");

    sandbox.run_checked("instrcc merge counted.1 counted.2 timed.1 -o second")?;
    ensure_work_iterations(sandbox, "second", ITERATIONS)?;
    sandbox.run_checked("instrcc merge prof.out second")?;
    ensure_joined(sandbox, 3, ITERATIONS)?;
    ensure_rejected(sandbox, "instrcc merge prof.out timed.1", BAD_INPUT_STATUS, &["already joined"])?;

    // A mean count that is not whole is marked.
    sandbox.run_script_checked("echo 1 | INSTRCC_OUT=odd ./counted; instrcc merge counted.1 odd timed.1")?;
    assert!(!sandbox.read_report("prof.out")?.exact);
    sandbox.run_script_checked(&format!(
        "instrcc --time=off gcc -O2 $PROGRAMS/reads_input.c -o untimed
        echo {ITERATIONS} | ./untimed; instrcc merge prof.out timed.1"
    ))?;
    ensure_joined(sandbox, 1, ITERATIONS)
}

fn refuses_to_join_different_work(sandbox: &Sandbox) -> Result<()> {
    sandbox.run_script_checked(&format!(
        "{BUILD_PASSES}; instrcc gcc -O1 $PROGRAMS/reads_input.c -o other
        echo {ITERATIONS} | INSTRCC_OUT=times ./timed
        echo 5 | INSTRCC_OUT=flags ./other; echo 5 | INSTRCC_OUT=arguments ./counted 0
        echo none | INSTRCC_OUT=status ./counted || true; echo -5 | INSTRCC_OUT=path ./counted"
    ))?;
    for (name, reason) in [
        ("flags", "flags -O1 -> -O2"),
        ("arguments", "the arguments are [\"0\"] with probes"),
        ("status", "the exit status is [\"exit 9\"] with probes, but [\"exit 0\"] without"),
        ("path", "count of 0, most of them in work"),
    ] {
        ensure_rejected(
            sandbox,
            &format!("instrcc merge {name} times"),
            BAD_INPUT_STATUS,
            &["different work", reason],
        )?;
    }
    Ok(())
}

fn runs_source_with_same_input(sandbox: &Sandbox) -> Result<()> {
    let run = "instrcc run --precise --repeat 2 $PROGRAMS/reads_input.c";
    let outcome = sandbox.run_script(&format!("echo {ITERATIONS} | {run}"))?;
    assert_eq!(outcome.stdout, format!("output {ITERATIONS}\n").repeat(2), "{outcome:?}");
    assert_eq!(outcome.stderr.matches("message\n").count(), 2);
    assert!(outcome.stderr.contains("passes  counts from 2 runs with probes, times from 2 runs without"));
    ensure_joined(sandbox, 2, ITERATIONS)?;

    // A file is read from its current offset, and a pipe need not end.
    sandbox.run_script_checked(&format!("printf '1\\n7\\n' >input; (read first; {run}) <input"))?;
    ensure_work_iterations(sandbox, "prof.out", 14)?;
    let outcome = sandbox.run_script(&format!("yes 5 | {run} 3"))?;
    assert!(outcome.status.code() == Some(3) && outcome.stderr.contains("stopped after run 1 of 2"), "{outcome:?}");
    ensure_work_iterations(sandbox, "prof.out", 5)
}

fn runs_at_ir_level(sandbox: &Sandbox) -> Result<()> {
    sandbox.run_script_checked(&format!(
        "echo {ITERATIONS} | CC=clang-22 instrcc run --precise --level=ir $PROGRAMS/reads_input.c"
    ))?;
    ensure_joined(sandbox, 1, ITERATIONS)
}

const MAKEFILE: &str =
    "app: reads_input.o\n\t$(CC) $^ -o $@\nclean:\n\trm -f app *.o\nCFLAGS = -O2\nVPATH = $(PROGRAMS)\n";

fn rebuilds_project_for_each_pass(sandbox: &Sandbox) -> Result<()> {
    sandbox.write_file("Makefile", MAKEFILE)?;
    let build = "--build 'echo $INSTRCC_COUNTERS >>builds; make clean app CC=\"instrcc gcc\"'";
    let stdout = sandbox.run_script_checked(&format!("echo {ITERATIONS} | instrcc run --precise {build} app"))?;
    assert_eq!(stdout, format!("output {ITERATIONS}\n"));
    ensure_joined(sandbox, 1, ITERATIONS)?;
    sandbox.run_script_checked(&format!("echo 7 | instrcc run --counters=block {build} ./app"))?;
    ensure_work_iterations(sandbox, "prof.out", 7)?;
    assert_eq!(sandbox.read_file("builds")?, "none\ntree\nblock\n");
    Ok(())
}

fn explains_failed_and_skipped_builds(sandbox: &Sandbox) -> Result<()> {
    ensure_rejected(sandbox, "instrcc run --precise --build 'exit 5' app", 5, &["`exit 5` failed"])?;
    sandbox.write_file("Makefile", MAKEFILE)?;
    let make = "make app CC=\"instrcc gcc\"";
    // The second pass finds the objects of the first, or the first those of an earlier build.
    for (preparation, expected) in
        [("true", " with probes".to_owned()), (&format!("make clean; {make}"), "reads_input.c without probes".into())]
    {
        let outcome =
            sandbox.run_script(&format!("{preparation}; echo 7 | instrcc run --precise --build '{make}' app"))?;
        assert_eq!(outcome.status.code(), Some(BAD_INPUT_STATUS));
        assert!(outcome.stderr.contains("did not rebuild") && outcome.stderr.contains(&expected), "{outcome:?}");
    }
    sandbox.write_file("broken.c", "int main(void) { return missing; }\n")?;
    let outcome = sandbox.run_command("instrcc run --precise broken.c")?;
    assert!(outcome.status.code() == Some(1) && outcome.stderr.matches("error").count() == 1, "{outcome:?}");
    assert!(sandbox.list_files("prof.out")?.is_empty());
    Ok(())
}

fn rejects_contradictory_options(sandbox: &Sandbox) -> Result<()> {
    for (arguments, expected) in [
        ("--counters=none --time=off gcc work.c", "not --time=off"),
        ("run --counters=none --time=labels work.c", "not --time=labels"),
        ("run --precise --time=off work.c", "needs --time=auto"),
        ("run --precise --counters=none work.c", "needs counts"),
        ("run --precise true", "needs a source file or --build"),
        ("run --build make work.c", "not the source file"),
    ] {
        ensure_rejected(sandbox, &format!("instrcc {arguments}"), BAD_INPUT_STATUS, &[expected])?;
    }
    Ok(())
}

fn passes_run_options_through_cargo(sandbox: &Sandbox) -> Result<()> {
    sandbox.write_file("Cargo.toml", "[package]\nname = \"app\"\nedition = \"2024\"\n[workspace]\n")?;
    sandbox.run_script_checked("mkdir src")?;
    let source = format!(
        "#[unsafe(no_mangle)] #[inline(never)] fn work(count: u64) -> u64 {{
            (0..count).fold(1, |state: u64, _| {{ unsafe {{ std::arch::asm!(\"\") }}; (state ^ state >> 7).wrapping_mul(1000003) }})
        }}
        fn main() {{
            std::hint::black_box(work(std::hint::black_box({ITERATIONS})));
            println!(\"{{:?}}\", Vec::from_iter(std::env::args().skip(1)));
        }}"
    );
    sandbox.write_file("src/main.rs", &source)?;
    let script = "export RUSTFLAGS=-Copt-level=s; instrcc --precise cargo run --repeat 2 --release -- --repeat 5";
    assert_eq!(super::cargo::run_cargo(sandbox, script)?, "[\"--repeat\", \"5\"]\n".repeat(2));
    assert_eq!(sandbox.read_report("prof.out")?.sum_iterations("work"), Some(2 * ITERATIONS));
    let profile = sandbox.read_profile("prof.out")?;
    assert!(profile.get_counted_run_count() == 2 && sum_samples(&profile, "work").0 > 0);
    Ok(())
}
