use crate::common::{create_example, create_samples};
use instrcc_profile::Profile;
use instrcc_profile::model::code::{BlockId, Edge, EdgeKind, InstructionKind, LoopId, TimeMode, traits};
use instrcc_profile::model::{Cycles, LoopCounts, PartialBlock, SlotCounts, ThreadSlot, TimestampEstimate};
use instrcc_profile::query::{Analysis, Clock, ThreadGroup, Time};

fn get_cycles(time: Option<Time>) -> Option<u64> {
    time.map(|time| time.cycles.0)
}

/// The line's count, self time and inclusive time.
fn get_line_values(profile: &Profile, number: u32) -> [Option<u64>; 3] {
    let analysis = Analysis::new(profile);
    let rows = analysis.get_line_rows();
    let row = rows.iter().find(|row| row.location.line == number).unwrap();
    [row.count, get_cycles(row.self_time), get_cycles(row.inclusive_time)]
}

/// The self and inclusive time of the outer loop, then of the inner loop.
fn get_loop_times(profile: &Profile) -> Vec<Option<(u64, Clock)>> {
    let analysis = Analysis::new(profile);
    let times = analysis.get_loop_rows().into_iter().flat_map(|row| [row.self_time, row.inclusive_time]);
    times.map(|time| time.map(|time| (time.cycles.0, time.clock))).collect()
}

fn create_timestamps(loop_id: u32, cycles: u64, bias: u64) -> TimestampEstimate {
    TimestampEstimate {
        loop_id: LoopId(loop_id),
        timed_entries: 1,
        cycles: Cycles(cycles),
        variance: 0.0,
        bias: Cycles(bias),
        parts: Default::default(),
    }
}

#[test]
fn includes_continuation_blocks_in_label() {
    let profile = create_example();
    let analysis = Analysis::new(&profile);
    let labels = analysis.get_label_rows();
    let rows: Vec<_> =
        labels.iter().map(|row| (row.label, row.count.unwrap(), get_cycles(row.self_time).unwrap())).collect();
    assert_eq!(
        rows,
        [(".L3", 1_000, 80_000), (".L3+1", 10, 19_000), (".L3+2", 1, 1_000), (".L2", 10, 0), ("_Z4worki", 1, 0)]
    );
    assert_eq!(labels[0].self_time.unwrap().error.0, 8_081, "1.96 * sqrt(100 * 0.8 * 0.2 + 1) periods");
}

#[test]
fn subtracts_interruptions_from_rest_of_block() {
    let mut function = create_example().functions.remove(0);
    function.partial_blocks = vec![PartialBlock { instruction: 3, interruption_count: 1 }];
    assert_eq!(function.get_instruction_counts()[2..6], [1_000, 999, 999, 10].map(Some));
}

#[test]
fn includes_inlined_time_in_calling_line() {
    assert_eq!(get_line_values(&create_example(), 20), [1_000, 80_000, 80_000].map(Some));
    assert_eq!(get_line_values(&create_example(), 4), [1_000, 0, 80_000].map(Some));
    assert_eq!(get_line_values(&create_example(), 3)[0], Some(1_000));
    assert_eq!(get_line_values(&create_example(), 5), [Some(1), Some(0), None]);
}

#[test]
fn counts_recursive_inlining_once() {
    let mut profile = create_example();
    profile.functions[0].code.debug_locations[6].line = 4;
    assert_eq!(get_line_values(&profile, 4)[1..], [Some(80_000); 2]);
}

#[test]
fn omits_inclusive_time_of_caller_without_stacks() {
    let get_inclusive_cycles =
        |profile: &Profile| get_cycles(Analysis::new(profile).get_function_rows()[0].inclusive_time);
    let mut leaf = create_example();
    assert_eq!(get_inclusive_cycles(&leaf), None);
    leaf.functions[0].code.instructions[7].traits = 0;
    assert_eq!(get_inclusive_cycles(&leaf), Some(100_000));

    let mut through_pointer = leaf.clone();
    through_pointer.functions[0].code.instructions[8].kind = InstructionKind::IndirectJump;
    assert_eq!(get_inclusive_cycles(&through_pointer), None);
    leaf.functions[0].code.edges.push(Edge { from: Some(BlockId(5)), to: None, kind: EdgeKind::Jump });
    leaf.functions[0].edges.push(Some(1));
    assert_eq!(get_inclusive_cycles(&leaf), None);
}

#[test]
fn selects_clock_with_smaller_error() {
    let (expect_sampled, expect_timestamped) = (|n| Some((n, Clock::Samples)), |n| Some((n, Clock::Timestamps)));
    let mut profile = create_example();
    assert_eq!(get_loop_times(&profile), [19_000, 99_000, 80_000, 80_000].map(expect_sampled));

    profile.functions[0].timestamp_estimates = vec![create_timestamps(0, 95_000, 10)];
    assert_eq!(get_loop_times(&profile)[..2], [expect_sampled(19_000), expect_timestamped(95_000)]);

    profile.functions[0].timestamp_estimates.push(create_timestamps(1, 70_000, 8_000));
    assert_eq!(
        get_loop_times(&profile),
        [expect_sampled(19_000), expect_timestamped(95_000), expect_timestamped(70_000), expect_timestamped(70_000)]
    );

    profile.functions[0].timestamp_estimates[1].bias.0 = 10;
    assert_eq!(get_loop_times(&profile)[0], expect_timestamped(25_000));

    profile.functions[0].code.instructions[5].traits = traits::CALL;
    assert_eq!(get_loop_times(&profile)[0], expect_sampled(19_000));
}

#[test]
fn times_only_loops_in_short_run() {
    let mut profile = create_example();
    profile.functions[0].samples = vec![(3, create_samples(19))];
    profile.functions[0].timestamp_estimates = vec![create_timestamps(1, 70_000, 10)];
    assert_eq!(get_line_values(&profile, 20), [Some(1_000), None, None]);
    assert_eq!(get_loop_times(&profile)[1..3], [None, Some((70_000, Clock::Timestamps))]);
    profile.processes[0].library_samples = create_samples(1);
    assert_eq!(get_line_values(&profile, 20)[1], Some(19_000));
}

#[test]
fn does_not_split_label_time_of_block() {
    let mut profile = create_example();
    profile.units[0].time_mode = TimeMode::Labels;
    profile.functions[0].block_cycles = [1, 20, 3_000, 40, 5, 6].map(Cycles).into();
    assert_eq!(get_loop_times(&profile), [60, 3_060, 3_000, 3_000].map(|n| Some((n, Clock::Labels))));
    assert_eq!(get_line_values(&profile, 2)[1], Some(40));
    assert_eq!(get_line_values(&profile, 3)[1], None);
    let analysis = Analysis::new(&profile);
    let rows = analysis.get_instruction_rows();
    let mut timed: Vec<_> =
        rows.iter().filter(|row| row.self_time.is_some()).map(|row| row.instruction_index).collect();
    timed.sort();
    assert_eq!(timed, [0, 1, 7, 8]);
}

#[test]
fn reports_no_time_when_timing_is_off() {
    let mut profile = create_example();
    profile.units[0].time_mode = TimeMode::Off;
    profile.functions[0].timestamp_estimates = vec![create_timestamps(1, 70_000, 10)];
    assert_eq!(get_loop_times(&profile), [None; 4]);
    assert_eq!(get_line_values(&profile, 4), [Some(1_000), None, None]);
}

#[test]
fn propagates_withheld_count_to_sums() {
    let mut profile = create_example();
    profile.functions[0].blocks[2] = None;
    assert_eq!(get_line_values(&profile, 3)[0], None);
    assert_eq!(Analysis::new(&profile).get_function_rows()[0].instructions, None);
}

#[test]
fn keeps_unsampled_time_out_of_row_errors() {
    let mut profile = create_example();
    profile.processes[0].unsampled_cycles.0 = 5_000;
    assert_eq!(Analysis::new(&profile).get_label_rows()[0].self_time.unwrap().error.0, 8_081);
}

#[test]
fn adds_probe_errors_to_row_and_share() {
    let mut profile = create_example();
    let (_, samples) = profile.functions[0].samples.iter_mut().max_by_key(|(_, samples)| samples.weight).unwrap();
    samples.parts.probe_error.0 = 9_000;
    profile.processes[0].probe_error.0 = 29_000;
    let time = Analysis::new(&profile).get_label_rows()[0].self_time.unwrap();
    // The other 20,000 may shorten the run to 80,000 cycles, which would raise the share of 80% by a quarter.
    let expected_error = f64::hypot(8_081.0, 9_000.0).hypot(20_000.0) as u64;
    assert_eq!((time.cycles.0, time.measurement_error.0, time.error.0), (80_000, 8_081, expected_error));
    assert!(time.is_perturbed());
}

#[test]
fn widens_samples_that_timestamps_contradict() {
    let mut profile = create_example();
    profile.functions[0].timestamp_estimates = vec![create_timestamps(1, 50_000, 100)];
    let analysis = Analysis::new(&profile);
    let time = analysis.get_label_rows()[0].self_time.unwrap();
    assert_eq!((time.cycles.0, time.error.0), (80_000, 8_081 + 30_000));
}

#[test]
fn takes_function_time_from_timestamps_under_timer() {
    let mut profile = create_example();
    profile.functions[0].timestamp_estimates = vec![create_timestamps(1, 50_000, 100)];
    let get_cycles = |profile: &Profile| Analysis::new(profile).get_function_rows()[0].self_time.unwrap().cycles.0;
    let sampled_cycles = get_cycles(&profile);
    profile.processes[0].sampler = instrcc_profile::model::Sampler::Timer;
    assert_eq!(get_cycles(&profile), sampled_cycles - 80_000 + 50_000);
}

#[test]
fn clamps_inclusive_time_to_run_and_parent() {
    let get_inclusive_cycles = |outer, inner| {
        let mut profile = create_example();
        profile.functions[0].timestamp_estimates = vec![outer, inner];
        Analysis::new(&profile)
            .get_loop_rows()
            .iter()
            .map(|row| row.inclusive_time.unwrap().cycles.0)
            .collect::<Vec<_>>()
    };
    assert_eq!(
        get_inclusive_cycles(create_timestamps(0, 300_000, 10), create_timestamps(1, 200_000, 10)),
        [100_000; 2]
    );
    assert_eq!(get_inclusive_cycles(create_timestamps(0, 50_000, 10), create_timestamps(1, 70_000, 500)), [50_010; 2]);
    assert_eq!(get_inclusive_cycles(create_timestamps(0, 50_000, 500), create_timestamps(1, 70_000, 10)), [70_000; 2]);
}

#[test]
fn clamps_self_time_to_more_precise_timestamps() {
    let get_inner_times = |bias| {
        let mut profile = create_example();
        profile.functions[0].samples = vec![(2, create_samples(100))];
        profile.functions[0].timestamp_estimates = vec![create_timestamps(0, 60_000, bias)];
        let analysis = Analysis::new(&profile);
        let inner = &analysis.get_loop_rows()[1];
        [inner.self_time, inner.inclusive_time].map(|time| time.unwrap().cycles.0)
    };
    assert_eq!(get_inner_times(500), [60_500; 2]);
    assert_eq!(get_inner_times(5_000), [100_000; 2]);
}

#[test]
fn omits_cycles_per_iteration_without_samples() {
    let mut profile = create_example();
    profile.functions[0].samples = vec![(5, create_samples(100))];
    let analysis = Analysis::new(&profile);
    let values: Vec<_> = analysis.get_loop_rows().iter().map(|row| row.get_cycles_per_iteration()).collect();
    assert_eq!(values, [Some(10_000.0), None]);
}

#[test]
fn reports_no_width_for_scalar_outer_loop() {
    let mut profile = create_example();
    for instruction in [1, 2, 5] {
        profile.functions[0].code.instructions[instruction].traits = traits::VECTOR_128;
    }
    let widths: Vec<_> = Analysis::new(&profile).get_loop_rows().iter().map(|row| row.vector_bits).collect();
    assert_eq!(widths, [None, Some(128)]);
}

#[test]
fn sorts_threads_and_sums_runs_by_order() {
    let create_run = |repetition, iterations: [u64; 2]| {
        let mut profile = create_example();
        profile.processes[0].repetition = repetition;
        profile.processes[0].thread_slots.push(ThreadSlot { tid: 8, thread_count: 1 });
        let thread_slots = (0..).zip(iterations).map(|(slot, iterations)| SlotCounts {
            slot,
            blocks: vec![Some(0); 6],
            loops: vec![LoopCounts { entries: Some(5), iterations: Some(iterations) }; 2],
            loop_cycles: Vec::new(),
        });
        profile.functions[0].thread_slots = thread_slots.collect();
        profile
    };
    let get_shares = |profile: &Profile| {
        let analysis = Analysis::new(profile);
        let loops = analysis.get_loop_rows();
        analysis
            .get_thread_rows(&loops[1..])
            .iter()
            .map(|row| (row.group, row.get_iteration_share().unwrap()))
            .collect::<Vec<_>>()
    };
    let mut profile = create_run(0, [200, 800]);
    assert_eq!(
        get_shares(&profile)[0],
        (ThreadGroup::ThreadSlot { number: 1, pid: 7, slot: ThreadSlot { tid: 8, thread_count: 1 } }, 0.8)
    );
    profile.merge_profile(create_run(1, [700, 300]));
    assert_eq!(get_shares(&profile), [(ThreadGroup::Rank(1), 0.75), (ThreadGroup::Rank(2), 0.25)]);
}
