//! Runs csmith trials in parallel until the requested number of programs has been compared.

use anyhow::Result;
use instrcc_bench::csmith::{Trial, Verdict};
use instrcc_bench::workspace;
use std::fs;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

const PROGRESS_INTERVAL: u32 = 100;
/// Many csmith programs never terminate.
const PLAIN_RUN_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Default)]
struct SoakCounters {
    started_count: AtomicU32,
    seed_count: AtomicU32,
    nonterminating_count: AtomicU32,
    failure_count: AtomicU32,
}

/// Returns whether all `count` programs matched their plain builds. A program that does not terminate is replaced by
/// the next seed's.
pub fn run_soak_test(first_seed: u32, count: u32) -> Result<bool> {
    // Report a failed build of instrcc once, instead of for every seed.
    workspace::get_instrcc_path()?;
    let counters = SoakCounters::default();
    let worker_results = rayon::broadcast(|_| {
        loop {
            let index = counters.started_count.fetch_add(1, Relaxed);
            if index >= count {
                return Ok(());
            }
            if index > 0 && index % PROGRESS_INTERVAL == 0 {
                eprintln!("{index} of {count}, {} failed", counters.failure_count.load(Relaxed));
            }
            compare_next_program(first_seed, &counters)?;
        }
    });
    worker_results.into_iter().collect::<Result<()>>()?;

    let failure_count = counters.failure_count.into_inner();
    println!(
        "seeds {first_seed} to {}: {} passed, {failure_count} failed, {} skipped as nonterminating",
        first_seed + counters.seed_count.into_inner() - 1,
        count - failure_count,
        counters.nonterminating_count.into_inner(),
    );
    Ok(failure_count == 0)
}

fn compare_next_program(first_seed: u32, counters: &SoakCounters) -> Result<()> {
    let output_directory = workspace::get_target_directory()?.join("soak");
    fs::create_dir_all(&output_directory)?;
    loop {
        let seed = first_seed + counters.seed_count.fetch_add(1, Relaxed);
        let trial_directory = tempfile::TempDir::with_prefix_in(format!("{seed}-"), &output_directory)?;
        let trial = Trial::new(seed);
        match trial.run_comparison(trial_directory.path(), PLAIN_RUN_TIMEOUT) {
            Ok(Verdict::Matches) => return Ok(()),
            Ok(Verdict::Nonterminating) => counters.nonterminating_count.fetch_add(1, Relaxed),
            Err(error) => {
                println!("{trial}, kept in {}: {error:#}", trial_directory.keep().display());
                counters.failure_count.fetch_add(1, Relaxed);
                return Ok(());
            }
        };
    }
}
