use crate::common::{create_example, random};
use instrcc_profile::Profile;
use instrcc_profile::diff::{Change, Diff, DiffMetric, Presence, compute_delta};
use instrcc_profile::model::code::LoopId;
use instrcc_profile::model::{Cycles, LoopCounts, TimestampEstimate};
use instrcc_profile::query::Analysis;
use proptest::prelude::*;

/// The presence and the change in instructions of each function row, then of each loop row.
fn summarize_diff(before: &Profile, after: &Profile) -> Vec<(Presence, i128)> {
    let diff = Diff::new([before, after]);
    let functions = diff.functions.iter().map(|row| (row.presence, row.change));
    let loops = diff.loops.iter().map(|row| (row.presence, row.change));
    let rows = functions.chain(loops);
    rows.map(|(presence, change)| (presence, compute_delta(change.instructions).unwrap())).collect()
}

const UNCHANGED: [(Presence, i128); 3] = [(Presence::Both, 0); 3];

#[test]
fn matches_despite_new_labels_lines_files_and_suffixes() {
    let mut after = create_example();
    after.units[0].source = "renamed.c".into();
    let code = &mut after.functions[0].code;
    code.symbol += ".isra.0";
    code.strings[0] = "renamed.c".into();
    code.blocks[1].label = ".L9".into();
    // The outer loop moves to the inner loop's former line.
    code.debug_locations.iter_mut().for_each(|debug_location| debug_location.line += 1);
    assert_eq!(summarize_diff(&create_example(), &after), UNCHANGED);

    for instruction in &mut after.functions[0].code.instructions {
        instruction.text.insert(0, 'v');
    }
    assert_eq!(summarize_diff(&create_example(), &after), UNCHANGED);
}

#[test]
fn matches_renamed_function_by_body() {
    let mut after = create_example();
    after.functions[0].code.symbol = "other".into();
    after.functions[0].code.strings[1] = "other".into();
    assert_eq!(summarize_diff(&create_example(), &after), UNCHANGED);
}

#[test]
fn matches_loop_inlined_into_caller() {
    let mut after = create_example();
    after.functions[0].code.symbol = "main".into();
    after.functions[0].code.instructions[0].text = "nop".into();
    let rows = summarize_diff(&create_example(), &after);
    assert_eq!(rows[..2], [(Presence::New, 3_033), (Presence::Removed, -3_033)]);
    assert_eq!(rows[2..], UNCHANGED[1..]);
}

#[test]
fn reports_unexecuted_loop_as_removed() {
    let mut after = create_example();
    after.functions[0].blocks[2] = Some(0);
    assert_eq!(
        summarize_diff(&create_example(), &after),
        [(Presence::Both, -3_000), (Presence::Removed, -3_000), (Presence::Both, 0)]
    );
}

#[test]
fn compares_means_of_repeated_runs() {
    let mut twice = create_example();
    twice.processes[0].repetition = 1;
    twice.merge_profile(create_example());
    assert_eq!(summarize_diff(&create_example(), &twice), UNCHANGED);
}

#[test]
fn reports_negative_remainder_when_estimates_exceed_run() {
    let mut after = create_example();
    after.processes[0].cpu_ns.0 = 49_600;
    after.functions[0].timestamp_estimates = vec![TimestampEstimate {
        loop_id: LoopId(1),
        timed_entries: 1,
        cycles: Cycles(85_000),
        variance: 0.0,
        bias: Cycles(10),
        parts: Default::default(),
    }];
    let diff = Diff::new([&create_example(), &after]);
    assert_eq!(diff.total.cycles, [Some(100_000), Some(99_200)]);
    assert_eq!(diff.outside_loops.cycles, [Some(1_000), Some(-4_800)]);
    assert!(diff.outside_loops.is_unchanged() && diff.loops[0].change.is_unchanged());
}

proptest! {
    #![proptest_config(random::get_config())]

    #[test]
    fn sums_rows_to_total(before in random::generate_profile(), after in random::generate_profile()) {
        let diff = Diff::new([&before, &after]);
        let [before, after] = [&before, &after].map(Analysis::new);
        let functions = diff.functions.iter().map(|row| &row.change);
        let loops = diff.loops.iter().map(|row| &row.change);
        for sum in [Change::sum_changes(functions.chain([&diff.outside_functions])), Change::sum_changes(loops.chain([&diff.outside_loops]))] {
            prop_assert_eq!((sum.cycles, sum.instructions), (diff.total.cycles, diff.total.instructions));
        }
        let libraries = diff.library_functions.iter().map(|row| &row.change);
        prop_assert_eq!(Change::sum_changes(libraries.chain([&diff.outside_library_functions])).cycles, diff.outside_functions.cycles);
        prop_assert_eq!(diff.total.cycles, [&before, &after].map(|side| side.summary.program_cycles.map(u64::from).map(i128::from)));
        prop_assert_eq!(diff.total.instructions[1], after.count_executed_instructions());
    }

    #[test]
    fn finds_no_change_in_identical_profiles(profile in random::generate_profile()) {
        let diff = Diff::new([&profile, &profile]);
        let functions = diff.functions.iter().map(|row| (row.presence, &row.events, row.change));
        for (presence, events, change) in functions.chain(diff.loops.iter().map(|row| (row.presence, &row.events, row.change))) {
            prop_assert_eq!((presence, events), (Presence::Both, &Vec::new()));
            prop_assert_eq!((change.cycles[0], change.instructions[0]), (change.cycles[1], change.instructions[1]));
        }
    }

    #[test]
    fn splits_change_exactly_and_antisymmetrically(counts in [(1..1_000_u64, 1..1_000_u64, 1..20_u64), (1..1_000_u64, 1..1_000_u64, 1..20_u64)]) {
        let [before, after] = counts.map(|(entries, trips, weight)| {
            let mut profile = create_example();
            profile.functions[0].loops[1] = LoopCounts { entries: Some(entries), iterations: Some(entries * trips) };
            profile.functions[0].blocks[2] = Some(entries * trips * weight);
            profile
        });
        let [forward, backward] = [[&before, &after], [&after, &before]].map(|profiles| {
            let diff = Diff::new(profiles);
            let row = diff.find_loop("L1.1").unwrap();
            let split = row.split_by_factor(DiffMetric::Instructions).unwrap();
            assert_eq!(Some(split.entries + split.trips + split.per_iteration), compute_delta(row.change.instructions));
            [split.entries, split.trips, split.per_iteration]
        });
        prop_assert_eq!(forward, backward.map(|effect| -effect));
        prop_assert!(forward[0] * (i128::from(counts[1].0) - i128::from(counts[0].0)) >= 0);
    }
}
