//! Runs LLVM on several threads, within the job limit of Cargo or make.

use anyhow::Result;
use jobserver::Client;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

/// The code generator recurses deeply.
const STACK_SIZE: usize = 64 << 20;
const TOKEN_POLL_INTERVAL: Duration = Duration::from_millis(5);

/// Connects to the inherited jobserver. It closes the jobserver for child processes, so call it after rustc has run.
pub fn connect_to_jobserver() -> Option<Client> {
    // SAFETY: the descriptors that the environment names are checked to be pipes, and this process has no other pipe open.
    unsafe { Client::from_env_ext(true) }.client.ok()
}

/// Applies `run_job` to each input, the largest first, and returns the results in the order of `inputs`.
pub fn map_in_parallel<Output: Send>(
    jobserver: Option<&Client>,
    inputs: &[&[u8]],
    run_job: impl Fn(&[u8]) -> Result<Output> + Sync,
) -> Result<Vec<Output>> {
    let mut order = Vec::from_iter(0..inputs.len());
    order.sort_by_key(|&index| std::cmp::Reverse(inputs[index].len()));
    let next_position = AtomicUsize::new(0);
    // The first worker runs on the token of this process.
    let run_worker = |jobserver: Option<&Client>| {
        let mut results = Vec::new();
        while next_position.load(Ordering::Relaxed) < order.len() {
            let token = jobserver.map(Client::try_acquire);
            if let Some(Ok(None) | Err(_)) = token {
                thread::sleep(TOKEN_POLL_INTERVAL);
            } else if let Some(&index) = order.get(next_position.fetch_add(1, Ordering::Relaxed)) {
                results.push((index, run_job(inputs[index])));
            }
        }
        results
    };
    let worker_count = thread::available_parallelism().map_or(1, usize::from).min(inputs.len());
    let mut results = thread::scope(|scope| {
        let spawn_worker = |index| {
            let builder = thread::Builder::new().stack_size(STACK_SIZE);
            builder.spawn_scoped(scope, move || run_worker(jobserver.filter(|_| index > 0)))
        };
        let workers = (0..worker_count).map(spawn_worker).collect::<Result<Vec<_>, _>>()?;
        let join_worker = |worker: thread::ScopedJoinHandle<_>| {
            worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        anyhow::Ok(Vec::from_iter(workers.into_iter().flat_map(join_worker)))
    })?;
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
