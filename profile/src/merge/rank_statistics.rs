//! The sum, minimum and maximum of each loop's work across MPI ranks.

use super::coalesce_by_key;
use crate::model::code::LoopId;
use crate::model::{LoopRankStatistics, Profile, RankStatistics};
use crate::query::Analysis;
use std::cmp::Reverse;

/// If `profile` is a single rank, initializes the statistics of each loop with that rank's values.
pub(super) fn initialize_statistics(profile: &mut Profile) {
    let [process] = &profile.processes[..] else { return };
    let Some(rank) = process.rank else { return };
    let create_statistics = |value| RankStatistics { sum: value, min: value, max: value, max_rank: rank.number };
    let mut rank_statistics = vec![Vec::new(); profile.functions.len()];
    for row in Analysis::new(profile).get_loop_rows() {
        rank_statistics[row.analyzed.index].push(LoopRankStatistics {
            loop_id: LoopId::new(row.index),
            process_count: 1,
            iterations: row.iterations.map(create_statistics),
            cycles: row.self_time.map(|time| create_statistics(time.cycles.0)),
        });
    }
    for (function, rank_statistics) in profile.functions.iter_mut().zip(rank_statistics) {
        function.rank_statistics.clear();
        merge_statistics(&mut function.rank_statistics, rank_statistics);
    }
}

pub(super) fn merge_statistics(sums: &mut Vec<LoopRankStatistics>, addend: Vec<LoopRankStatistics>) {
    sums.extend(addend);
    coalesce_by_key(
        sums,
        |statistics| statistics.loop_id,
        |sum, addend| {
            sum.process_count = sum.process_count.saturating_add(addend.process_count);
            sum.iterations = sum.iterations.zip(addend.iterations).map(combine_statistics);
            sum.cycles = sum.cycles.zip(addend.cycles).map(combine_statistics);
        },
    );
}

fn combine_statistics((a, b): (RankStatistics, RankStatistics)) -> RankStatistics {
    let larger = std::cmp::max_by_key(a, b, |statistics| (statistics.max, Reverse(statistics.max_rank)));
    RankStatistics { sum: a.sum.saturating_add(b.sum), min: a.min.min(b.min), ..larger }
}
