use crate::common::{create_example, random, serialize_profile};
use instrcc_profile::Profile;
use instrcc_profile::merge::{Merger, join_passes};
use instrcc_profile::model::code::LoopId;
use instrcc_profile::model::{Cycles, Sampler, SlotCounts, TimestampEstimate};
use instrcc_profile::query::{Analysis, ThreadGroup};
use proptest::prelude::*;

fn merge_pair(mut first: Profile, second: Profile) -> Profile {
    first.merge_profile(second);
    first
}

#[test]
fn sums_same_build_and_keeps_other_build_separate() {
    let (mut copy, mut other) = (create_example(), create_example());
    copy.modules[0].path = "/elsewhere/demo".into();
    other.modules[0].build = "2".into();
    let all = merge_pair(merge_pair(create_example(), copy), other);
    assert_eq!((all.processes.len(), all.modules.len(), all.units.len()), (3, 2, 1));
    let calls: Vec<_> = all.functions.iter().map(|f| (f.module, f.get_call_count())).collect();
    assert_eq!(calls, [(0, Some(2)), (1, Some(1))]);
    assert_eq!(all.functions[0].samples[0].1.count, 160);
}

#[test]
fn sums_duplicate_function_records() {
    let mut twice = create_example();
    twice.functions.push(twice.functions[0].clone());
    let read = Profile::from_bytes(serialize_profile(&twice).as_bytes()).unwrap();
    assert_eq!(read.functions.len(), 1);
    assert_eq!(read.functions[0].loops[1].iterations, Some(2_000));
}

#[test]
fn renumbers_slots_and_reports_unlisted_remainder() {
    let mut threaded = create_example();
    let function = &mut threaded.functions[0];
    function.thread_slots = vec![SlotCounts {
        slot: 0,
        blocks: function.blocks.clone(),
        loops: function.loops.clone(),
        loop_cycles: Vec::new(),
    }];
    let both = merge_pair(create_example(), threaded);
    let analysis = Analysis::new(&both);
    let loops = analysis.get_loop_rows();
    let rows = analysis.get_thread_rows(&loops[1..]);
    let get_slot = |group| if let ThreadGroup::ThreadSlot { number, .. } = group { Some(number) } else { None };
    let statistics: Vec<_> = rows.iter().map(|row| (get_slot(row.group), row.iterations)).collect();
    assert_eq!(statistics, [(Some(1), Some(1_000)), (None, Some(1_000))]);
}

#[test]
fn keeps_timestamps_only_if_both_runs_have_them() {
    let mut timed = create_example();
    timed.functions[0].timestamp_estimates = vec![TimestampEstimate {
        loop_id: LoopId(1),
        timed_entries: 10,
        cycles: Cycles(500),
        variance: 0.0,
        bias: Cycles(5),
        parts: Default::default(),
    }];
    assert_eq!(merge_pair(timed.clone(), timed.clone()).functions[0].timestamp_estimates[0].cycles.0, 1_000);
    assert_eq!(merge_pair(timed, create_example()).functions[0].timestamp_estimates, []);
}

#[test]
fn groups_many_runs_into_batches() {
    let mut merger = Merger::default();
    (0..100).for_each(|run| merger.add_profile(create_example(), run));
    let sum = merger.into_profile();
    let inner_loop_batches = sum.functions[0].block_batches.iter().filter(|time| time.id == 2);
    let batches: Vec<_> = inner_loop_batches.map(|time| (time.run, time.cycles.0)).collect();
    assert_eq!(batches, Vec::from_iter((0..100).step_by(4).map(|run| (run, 4 * 80_000))));
}

proptest! {
    #![proptest_config(random::get_config())]

    #[test]
    fn preserves_sums(first in random::generate_profile(), second in random::generate_profile()) {
        let get_totals = |profile: &Profile| {
            let analysis = Analysis::new(profile);
            (analysis.count_executed_instructions(), analysis.summary.samples.weight)
        };
        let (a, b) = (get_totals(&first), get_totals(&second));
        let instructions = a.0.zip(b.0).map(|(a, b)| a + b);
        prop_assert_eq!(get_totals(&merge_pair(first, second)), (instructions, a.1 + b.1));
    }
}

/// The inner loop has samples of 80,000 cycles in the pass without probes.
#[test]
fn joins_timestamps_only_where_timer_aliased() {
    for (sampler, stamped_cycles, expected_cycles) in
        [(Sampler::Timer, 30_000, 30_000), (Sampler::Timer, 70_000, 80_000), (Sampler::Perf, 30_000, 80_000)]
    {
        let (mut counted, mut probe_free) = (create_example(), create_example());
        counted.functions[0].timestamp_estimates = vec![TimestampEstimate {
            loop_id: LoopId(1),
            timed_entries: 10,
            cycles: Cycles(stamped_cycles),
            variance: 0.0,
            bias: Cycles(100),
            parts: Default::default(),
        }];
        probe_free.processes[0].sampler = sampler;
        let joined = join_passes(counted, probe_free).unwrap();
        let analysis = Analysis::new(&joined);
        assert_eq!(analysis.get_loop_rows()[1].self_time.unwrap().cycles, Cycles(expected_cycles), "{sampler:?}");
    }
}
