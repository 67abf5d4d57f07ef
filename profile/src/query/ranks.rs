//! The load balance of each loop across MPI ranks.

use super::{Analysis, LoopRow};
use crate::model::{Profile, RankStatistics};
use rustc_hash::FxHashSet;

/// The MPI ranks in a profile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MpiJob {
    /// How many different ranks there are.
    pub rank_count: u64,
    /// The number of rank processes, summed over all runs.
    pub process_count: u64,
    /// The number of ranks without a profile, summed over all runs.
    pub missing_count: u64,
}

/// The distribution of one loop's work across ranks.
pub struct RankRow<'a> {
    pub loop_row: &'a LoopRow<'a>,
    pub iterations: Option<Imbalance>,
    /// Self time.
    pub cycles: Option<Imbalance>,
}

/// Statistics of one rank's work in one run. A rank that never executed the loop counts as 0.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Imbalance {
    pub min: u64,
    pub mean: f64,
    pub max: u64,
    /// The rank whose value is `max`.
    pub max_rank: u32,
}

impl Imbalance {
    /// `max / mean`: the slowdown compared with a perfectly balanced loop.
    pub fn get_max_over_mean(&self) -> Option<f64> {
        (self.mean > 0.0).then(|| self.max as f64 / self.mean)
    }
}

impl Profile {
    /// `None` if no process has an MPI rank.
    pub fn get_mpi_job(&self) -> Option<MpiJob> {
        let iter_ranks = || self.processes.iter().filter_map(|process| Some((process.repetition, process.rank?)));
        let present: FxHashSet<_> = iter_ranks().map(|(run, rank)| (run, rank.world_size, rank.number)).collect();
        let jobs: FxHashSet<_> = iter_ranks().map(|(run, rank)| (run, rank.world_size)).collect();
        let expected_count: u64 = jobs.iter().map(|&(_, size)| u64::from(size)).sum();
        let present_count = present.iter().filter(|(_, size, number)| number < size).count() as u64;
        (!present.is_empty()).then(|| MpiJob {
            rank_count: iter_ranks().map(|(_, rank)| rank.number).collect::<FxHashSet<_>>().len() as u64,
            process_count: iter_ranks().count() as u64,
            missing_count: expected_count - present_count,
        })
    }
}

impl Analysis<'_> {
    /// A row for each of `loops` that a rank ran. There are none unless the profile has several ranks.
    pub fn get_rank_rows<'a>(&self, loops: impl IntoIterator<Item = &'a LoopRow<'a>>) -> Vec<RankRow<'a>> {
        let Some(job) = self.profile.get_mpi_job().filter(|job| job.rank_count > 1) else { return Vec::new() };
        let rows = loops.into_iter().filter_map(|loop_row| {
            let rank_statistics = &loop_row.analyzed.function.rank_statistics;
            let statistics = rank_statistics[rank_statistics
                .binary_search_by_key(&loop_row.index, |statistics| statistics.loop_id.to_index())
                .ok()?];
            let to_imbalance = |RankStatistics { sum, min, max, max_rank }| Imbalance {
                min: if statistics.process_count < job.process_count { 0 } else { min },
                mean: sum as f64 / job.process_count as f64,
                max,
                max_rank,
            };
            Some(RankRow {
                loop_row,
                iterations: statistics.iterations.map(to_imbalance),
                cycles: statistics.cycles.map(to_imbalance),
            })
        });
        rows.collect()
    }
}
