//! Verdicts and regression thresholds, on runs with synthetic times.

use crate::common::{create_example, random};
use instrcc_profile::Profile;
use instrcc_profile::diff::{
    Change, Diff, DiffMetric, RegressionThreshold, ThresholdError, ThresholdResult, Verdict, compute_delta,
};
use instrcc_profile::merge::Merger;
use instrcc_profile::model::{Process, Samples};
use proptest::collection::vec;
use proptest::prelude::*;

/// One run of the example for each of `factors`, which scales the inner loop's time. Sampling error is negligible.
fn create_runs(factors: &[f64]) -> Profile {
    let mut merger = Merger::default();
    for (factor, run) in factors.iter().zip(0..) {
        let mut profile = create_example();
        let inner = (80e6 * factor) as u64;
        let create_samples = |cycles| Samples {
            count: cycles / 100,
            weight: cycles,
            variance: cycles as f64 * 100.0,
            parts: Default::default(),
        };
        profile.functions[0].samples = vec![(3, create_samples(inner)), (5, create_samples(20_000_000))];
        profile.processes[0].cpu_ns.0 = (inner + 20_000_000) / 2;
        merger.add_profile(profile, run);
    }
    merger.into_profile()
}

fn create_steady_runs(factor: f64) -> Profile {
    create_runs(&[0.99, 1.0, 1.01, 1.0, 1.0].map(|variation| variation * factor))
}

fn check_threshold(before: &Profile, after: &Profile, limit: &str) -> Result<ThresholdResult, ThresholdError> {
    Ok(Diff::with_thresholds([before, after], &[limit.parse().unwrap()])?.thresholds.remove(0))
}

fn iter_changes(diff: &Diff) -> impl Iterator<Item = Change> {
    let rows = diff.loops.iter().map(|row| row.change).chain(diff.functions.iter().map(|row| row.change));
    rows.chain([diff.total, diff.outside_loops, diff.outside_functions])
}

fn has_verdict(diff: &Diff) -> bool {
    iter_changes(diff).any(|change| change.verdict != Some(Verdict::WithinNoise))
}

#[test]
fn reports_interval_and_changed_loop() {
    let diff = Diff::new([&create_steady_runs(1.0), &create_steady_runs(1.25)]);
    let [min, max] = diff.ratio.unwrap();
    assert!(1.1 < min && min < 1.2 && 1.2 < max && max < 1.3, "{min} to {max}");
    assert_eq!(diff.total.verdict, Some(Verdict::Slower));
    let rows: Vec<_> = diff.loops.iter().map(|row| (row.get_id(), row.change.verdict.unwrap())).collect();
    assert_eq!(rows, [("L1.1".into(), Verdict::Slower), ("L1".into(), Verdict::WithinNoise)]);
    assert_eq!(Diff::new([&create_steady_runs(1.25), &create_steady_runs(1.0)]).total.verdict, Some(Verdict::Faster));
}

#[test]
fn gives_no_verdict_for_single_run() {
    let diff = Diff::new([&create_steady_runs(1.0), &create_runs(&[2.0])]);
    assert_eq!((diff.ratio, diff.total.verdict, diff.loops[0].change.verdict), (None, None, None));
}

#[test]
fn tolerates_one_slow_run() {
    let diff = Diff::new([&create_steady_runs(1.0), &create_runs(&[1.0, 1.0, 3.0, 1.0, 1.0])]);
    assert_eq!([diff.total.verdict, diff.loops[0].change.verdict], [Some(Verdict::WithinNoise); 2]);
}

#[test]
fn detects_large_change_despite_slow_run() {
    for [slow, fast] in [
        [&[100.0, 150.0, 100.0][..], &[10.0, 15.0, 10.0]],
        [&[100.0, 100.0, 500.0, 100.0, 100.0], &[10.0; 5]],
        [&[100.0; 5], &[10.0, 10.0, 40.0, 10.0, 10.0]],
    ] {
        for (factors, expected) in [([slow, fast], Verdict::Faster), ([fast, slow], Verdict::Slower)] {
            let diff = Diff::new(factors.map(create_runs).each_ref());
            let verdicts = [diff.total, diff.loops[0].change, diff.functions[0].change].map(|change| change.verdict);
            assert_eq!(verdicts, [Some(expected); 3], "{factors:?}");
        }
    }
}

proptest! {
    #![proptest_config(random::get_config())]

    #[test]
    fn never_contradicts_interval(
        exponents in [vec(-1.0..1.0_f64, 2..8), vec(-1.0..1.0_f64, 2..8)],
        spread in prop_oneof![0.0..0.1, 0.0..2.0],
        shift in -3.0..3.0_f64,
    ) {
        let profiles = [0, 1].map(|side| {
            let get_factor = |exponent: &f64| f64::exp(spread * exponent + shift * side as f64);
            create_runs(&Vec::from_iter(exponents[side].iter().map(get_factor)))
        });
        let diff = Diff::new(profiles.each_ref());
        let get_verdict = |is_faster, is_slower| match (is_faster, is_slower) {
            (true, _) => Some(Verdict::Faster),
            (_, true) => Some(Verdict::Slower),
            _ => Some(Verdict::WithinNoise),
        };
        let ([min, max], [before, after]) = (diff.ratio.unwrap(), diff.total.cycles.map(|cycles| cycles.unwrap() as f64));
        prop_assert!(0.0 < min && (min..=max).contains(&(after / before)));
        prop_assert_eq!(diff.total.verdict, get_verdict(max < 1.0, min > 1.0));
        for change in iter_changes(&diff) {
            let (delta, error) = (compute_delta(change.cycles).unwrap(), i128::from(change.error.0));
            prop_assert_eq!(change.verdict, get_verdict(delta + error < 0, delta - error > 0));
        }
    }
}

/// The delay of a run has a Pareto distribution of shape 1.5, whose variance is infinite.
#[test]
fn has_few_false_positives_under_heavy_tails() {
    let mut random = fastrand::Rng::with_seed(1);
    for (run_count, scale) in [(2, 0.3), (3, 0.03), (3, 0.3), (5, 0.3), (10, 0.1)] {
        let mut create_noisy_runs = || {
            let factors = (0..run_count).map(|_| 1.0 + scale * ((1.0 - random.f64()).powf(-1.0 / 1.5) - 1.0));
            create_runs(&Vec::from_iter(factors))
        };
        let count = (0..200).filter(|_| has_verdict(&Diff::new([&create_noisy_runs(), &create_noisy_runs()]))).count();
        assert!(count <= 10, "{count} false positives in 200, with run_count {run_count} and scale {scale}");
    }
}

/// Runs vary by up to 5%, and all runs of a profile share a drift of up to 2%.
#[test]
fn detects_changes_with_few_false_positives() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut create_noisy_runs = |factor: f64| {
        let mut add_noise = |middle: f64, max: f64| middle * (1.0 + max * (2.0 * random.f64() - 1.0));
        let drifted = add_noise(factor, 0.02);
        create_runs(&[(); 5].map(|()| add_noise(drifted, 0.05)))
    };
    let mut count_detections = |factor: f64| {
        let mut is_detected = || {
            let diff = Diff::new([&create_noisy_runs(1.0), &create_noisy_runs(factor)]);
            has_verdict(&diff)
        };
        (0..200).filter(|_| is_detected()).count()
    };
    let (false_positives, true_positives) = (count_detections(1.0), count_detections(1.3));
    assert!(
        false_positives <= 10 && true_positives >= 190,
        "{false_positives} false positives and {true_positives} true positives"
    );
}

#[test]
fn fails_cycle_threshold_only_on_significant_change() {
    let result = check_threshold(&create_steady_runs(1.0), &create_steady_runs(1.25), "cycles=10%").unwrap();
    assert!(result.failed);
    assert_eq!(result.loops, [(0, 20_000_000)]);
    assert!(check_threshold(&create_steady_runs(1.0), &create_steady_runs(1.25), "work:cycles=10%").unwrap().failed);
    assert!(!check_threshold(&create_steady_runs(1.0), &create_steady_runs(1.25), "cycles=25%").unwrap().failed);
    let noisy_result =
        check_threshold(&create_steady_runs(1.0), &create_runs(&[0.7, 1.9, 1.0, 1.5]), "cycles=10%").unwrap();
    assert!(noisy_result.is_above && !noisy_result.failed);
}

#[test]
fn applies_instruction_threshold_exactly() {
    let mut after = create_example();
    after.functions[0].blocks[2] = Some(1_020);
    // `square` is inlined, and has one instruction in the inner loop.
    let has_failed = |limit| check_threshold(&create_example(), &after, limit).unwrap().failed;
    assert_eq!(["square:instructions=2%", "square:instructions=1.99%"].map(has_failed), [false, true]);
    assert_eq!(["instructions=1.98%", "instructions=1.97%"].map(has_failed), [false, true]);
}

#[test]
fn rejects_incomparable_profiles() {
    let get_error = |limit, change: fn(&mut Profile)| {
        let mut after = create_steady_runs(1.0);
        change(&mut after);
        check_threshold(&create_steady_runs(1.0), &after, limit).err()
    };
    let get_instruction_error = |change| get_error("instructions=2%", change);
    assert_eq!(
        get_instruction_error(|after| after.processes[0].partial = true),
        Some(ThresholdError::Incomplete("later"))
    );
    assert_eq!(
        get_instruction_error(|after| after.processes[4].termination = "exit 1".into()),
        Some(ThresholdError::DifferentTerminations)
    );
    assert_eq!(
        get_instruction_error(|after| after.functions[0].blocks[2] = None),
        Some(ThresholdError::WithheldCounts)
    );
    assert_eq!(get_instruction_error(|after| after.functions.clear()), Some(ThresholdError::NothingRan("later")));
    assert_eq!(
        get_instruction_error(mark_function_uninstrumented),
        Some(ThresholdError::Uninstrumented("work".into(), "later"))
    );
    let change_processor = |after: &mut Profile| after.processes[0].processor = "another".into();
    assert_eq!(get_instruction_error(change_processor), None);
    assert_eq!(get_error("cycles=2%", change_processor), Some(ThresholdError::DifferentClocks));
    assert_eq!(get_error("cycles=2%", |after| *after = create_runs(&[1.0])), Some(ThresholdError::SingleRun));
}

#[test]
fn rejects_failed_commands_and_missing_processes() {
    let create_run = |processes: &[(u64, &str)], command_termination: Option<&str>| {
        let mut profile = create_example();
        let template = profile.processes.remove(0);
        profile.processes.extend(processes.iter().map(|&(fork_group_id, termination)| Process {
            fork_group_id,
            termination: termination.into(),
            ..template.clone()
        }));
        profile.processes[0].command_termination = command_termination.map(Into::into);
        profile
    };
    let get_error = |before: &Profile, after: &Profile| check_threshold(before, after, "instructions=2%").err();
    for (profile, expected) in [
        (create_run(&[(1, "exit 0")], Some("exit 3")), Some("exit 3")),
        (create_run(&[(1, "exit 2"), (1, "exit 0")], None), Some("exit 2")),
        (create_run(&[(1, "signal 11 (SIGSEGV)")], None), Some("signal 11 (SIGSEGV)")),
        // The command is a script that succeeded.
        (create_run(&[(1, "exit 1"), (2, "exit 0")], None), None),
    ] {
        assert_eq!(
            get_error(&profile, &profile),
            expected.map(|text| ThresholdError::FailedCommand("earlier", text.into()))
        );
    }
    let complete = create_run(&[(1, "exit 0"), (2, "exit 0"), (3, "exit 1")], None);
    for processes in [&[(1, "exit 0"), (3, "exit 1")][..], &[(1, "exit 0"), (2, "exit 1"), (3, "exit 1")]] {
        assert_eq!(get_error(&complete, &create_run(processes, None)), Some(ThresholdError::FewerProcesses(2, 1)));
    }
}

#[test]
fn rejects_qualified_name_if_scope_is_unknown() {
    let mut profile = create_example();
    let limit = "Physics::square:instructions=2%";
    let error = check_threshold(&profile, &profile, limit).err();
    assert_eq!(error, Some(ThresholdError::UnknownScope("Physics::square".into(), "earlier")));
    profile.functions[0].code.strings[2] = "game::Physics::square".into();
    assert_eq!(check_threshold(&profile, &profile, limit).unwrap().change.instructions, [Some(1_000); 2]);
}

fn mark_function_uninstrumented(profile: &mut Profile) {
    let symbol = std::mem::replace(&mut profile.functions[0].code.symbol, "other".into());
    profile.uninstrumented.push((0, instrcc_profile::model::code::UninstrumentedCode { symbol, reason: "odd".into() }));
}

#[test]
fn parses_threshold_with_operator_name() {
    let text = "Matrix::operator+=:cycles=2.5%";
    let threshold =
        RegressionThreshold { function: Some("Matrix::operator+=".into()), metric: DiffMetric::Cycles, percent: 2.5 };
    assert_eq!(threshold.to_string(), text);
    assert_eq!(text.parse(), Ok(threshold));
}
