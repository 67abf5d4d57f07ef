//! Memory use per thread, and the per-thread report. `cases/` checks the counts of threaded programs.

use super::{ensure_work_iterations, get_rows, read_json_report};
use crate::sandbox::Sandbox;
use anyhow::Result;

scenarios![reuses_memory_of_exited_threads, reports_iterations_per_thread];

fn reuses_memory_of_exited_threads(sandbox: &Sandbox) -> Result<()> {
    for flag in ["", "-DOWN_FREE"] {
        sandbox.build_instrumented_program(&format!("-O2 -pthread {flag} thread_memory.c -o app"))?;
        let growth_kib: i64 = sandbox.run_checked("./app")?.trim().parse()?;
        // Leaking one page per thread would add 40,000 KiB.
        assert!(growth_kib < 1000, "{flag}: resident memory grew by {growth_kib} KiB, expected less than 1000");
        assert!(sandbox.read_file("prof.out")?.contains(" 11,001 threads"), "{flag}");
        ensure_work_iterations(sandbox, "prof.out", 110_000)?;
    }
    Ok(())
}

fn reports_iterations_per_thread(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program("-O2 -pthread uneven_threads.c -o app")?;
    sandbox.run_checked("./app")?;
    let report = read_json_report(sandbox, "--threads")?;
    let rows = get_rows(&report, "threads").filter(|row| row["symbol"] == "work");
    let mut iterations: Vec<_> = rows.filter_map(|row| row["iterations"].as_u64()).collect();
    iterations.sort_unstable();
    assert_eq!(iterations, [111, 222, 333]);

    let text = sandbox.run_checked("instrcc report --threads")?;
    assert!(["111", "222", "333"].iter().all(|count| text.contains(count)), "{text}");
    Ok(())
}
