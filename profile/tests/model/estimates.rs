//! The estimators on recorded and synthetic data. No clock is read, so the results do not depend on machine load.
//! Each expected value is derived in a comment from the raw records.

use crate::common::{create_example, create_samples};
use instrcc_profile::Profile;
use instrcc_profile::diff::{Diff, Verdict};
use instrcc_profile::merge::Merger;
use instrcc_profile::model::code::LoopId;
use instrcc_profile::model::stacks::{Frame, Library, SampledEvent, Site, Stacks, TIME};
use instrcc_profile::model::{Cycles, Nanoseconds, Samples, TimestampEstimate};
use instrcc_profile::query::{Analysis, Clock, EventCount, Target, Time};

fn read_saved_profile(name: &str) -> Profile {
    Profile::read(format!("{}/../tests/profiles/format1/{name}.out", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn create_time(cycles: u64, error: u64, clock: Clock) -> Option<Time> {
    Some(Time::new(Cycles(cycles), Cycles(error), clock))
}

/// The self time and inclusive time of the loop `id`.
fn get_loop_times(profile: &Profile, id: &str) -> [Option<Time>; 2] {
    let analysis = Analysis::new(profile);
    let row = analysis.get_loop_rows().into_iter().find(|row| row.id == id).unwrap();
    [row.self_time, row.inclusive_time]
}

fn create_samples_with_period(count: u64, period: u64) -> Samples {
    Samples { count, weight: count * period, variance: (count * period * period) as f64, parts: Default::default() }
}

/// One event with `samples`, each at an outermost frame of its own.
fn create_stacks(event_name: &str, samples: &[(Site, Samples)]) -> Stacks {
    let frames = samples.iter().map(|&(site, _)| Frame { caller: None, site }).collect();
    let samples = (0..).zip(samples.iter().map(|&(_, samples)| samples)).collect();
    let event = SampledEvent { name: event_name.into(), unavailable_reason: None, samples };
    Stacks { libraries: vec![Library::default()], frames, events: vec![event] }
}

#[test]
fn reports_recorded_label_times() {
    let profile = read_saved_profile("labels");
    let analysis = Analysis::new(&profile);
    // The sums of each function's `block_cycles`. Several blocks of `main` took less than one probe, and still count.
    let rows = analysis.get_function_rows();
    let times = Vec::from_iter(rows.iter().map(|row| (row.analyzed.get_symbol(), row.self_time.unwrap().cycles.0)));
    assert_eq!(times, [("touch_pages.constprop.0", 23_849_079), ("add_rows", 353_358), ("main", 2_215)]);
    // Those three, and `library_cycles` of 402,996.
    assert_eq!(analysis.summary.program_cycles, Some(Cycles(24_607_648)));

    // A probe costs 129 cycles. The inner loop is one block, executed 54,850 times: 54,850 * 129 / 8. A clock step is
    // 1.197 cycles, and rounding to it adds 1.96 * sqrt(executions) * 1.197 / 2: here 274, and below 28 and 276.
    let get_measurements = |id| {
        get_loop_times(&profile, id)
            .map(|time| time.map(|time| Time::new(time.cycles, time.measurement_error, time.clock)))
    };
    assert_eq!(get_measurements("L2.1"), [create_time(349_620, 884_456 + 274, Clock::Labels); 2]);
    // The outer loop has two blocks, of 2,813 and 700 cycles, executed 300 times each: 2 * (300 * 129 / 8).
    let expected = [create_time(3_513, 9_674 + 28, Clock::Labels), create_time(353_133, 894_130 + 276, Clock::Labels)];
    assert_eq!(get_measurements("L2"), expected);
    // The inner loop has 6 instructions, so without fences it may overlap with others for 1 - 6 / 128 of its time.
    let mut profile = profile.clone();
    profile.processes[0].probe_error.0 = 333_232;
    let inner = get_loop_times(&profile, "L2.1")[0].unwrap();
    assert_eq!((inner.parts.probe_error.0, inner.error.0), (333_232, f64::hypot(884_730.0, 333_232.0) as u64));
}

#[test]
fn estimates_recorded_samples() {
    let profile = read_saved_profile("threads");
    // 2,113,896,688 ns at 2,872,128,011 Hz, of which the runtime took 107,534,635 cycles.
    let summary = Analysis::new(&profile).summary;
    assert_eq!([summary.cpu_cycles, summary.program_cycles], [6_071_381_889, 5_963_847_254].map(|n| Some(Cycles(n))));
    // The inner loop has the samples at instructions 15 to 19, and the outer loop those at 20. With `share` of the CPU
    // cycles, the error is 1.96 * sqrt((1 - share)^2 * own variance + share^2 * other variance + mean period^2).
    assert_eq!(get_loop_times(&profile, "L1.1"), [create_time(5_897_537_542, 48_965_051, Clock::Samples); 2]);
    assert_eq!(get_loop_times(&profile, "L1")[0], create_time(25_513_845, 33_260_194, Clock::Samples));
    // Without a sample only the mean period remains: 1.96 * 6,030,586,022 / 1,326.
    assert_eq!(get_loop_times(&profile, "L2")[0], create_time(0, 8_913_988, Clock::Samples));
}

#[test]
fn selects_clock_for_each_recorded_loop() {
    let profile = read_saved_profile("events");
    // Both entries of the outer loop were timed, so its record has no variance, and the error is its bias.
    assert_eq!(get_loop_times(&profile, "L1")[1], create_time(2_507_311_298, 13_336_169, Clock::Timestamps));
    // Only 253 entries of the inner loop were timed, with a bias of 805,476,993 cycles.
    let inner = get_loop_times(&profile, "L1.1")[1].unwrap();
    assert_eq!((inner.cycles, inner.clock), (Cycles(2_474_326_484), Clock::Samples));
}

#[test]
fn finds_hottest_recorded_loop() {
    for name in ["threads", "repeats", "ranks", "events"] {
        let profile = read_saved_profile(name);
        let analysis = Analysis::new(&profile);
        let loops = analysis.get_loop_rows();
        let Ok(Target::Loop(hottest)) = analysis.find_hottest_target(&loops) else { panic!("{name} has no loop") };
        assert_eq!((hottest.id.as_str(), hottest.analyzed.get_symbol(), hottest.label), ("L1.1", "add_rows", ".L3"));
    }
}

#[test]
fn adds_variances_and_biases_when_subtracting_timestamps() {
    let mut profile = create_example();
    let create_timestamps = |loop_id, cycles, variance, bias| TimestampEstimate {
        loop_id: LoopId(loop_id),
        timed_entries: 1,
        cycles: Cycles(cycles),
        variance,
        bias: Cycles(bias),
        parts: Default::default(),
    };
    profile.functions[0].timestamp_estimates =
        vec![create_timestamps(0, 90_000, 9e4, 10), create_timestamps(1, 70_000, 16e4, 20)];
    // 1.96 * sqrt(300^2 + 400^2) + 10 + 20, and 1.96 * 300 + 10.
    let expected = [create_time(20_000, 1_010, Clock::Timestamps), create_time(90_000, 598, Clock::Timestamps)];
    assert_eq!(get_loop_times(&profile, "L1"), expected);
}

#[test]
fn covers_true_time_in_95_percent_of_sampled_runs() {
    let mut random = fastrand::Rng::with_seed(1);
    for true_share in [0.1, 0.5, 0.8] {
        let mut is_covered = || {
            let inner_count = (0..400).filter(|_| random.f64() < true_share).count() as u64;
            let mut profile = create_example();
            profile.processes[0].cpu_ns = Nanoseconds(200_000);
            profile.functions[0].samples =
                vec![(3, create_samples(inner_count)), (8, create_samples(400 - inner_count))];
            let time = get_loop_times(&profile, "L1.1")[0].unwrap();
            (time.cycles.to_f64() - true_share * 400_000.0).abs() <= time.error.to_f64()
        };
        // The standard deviation of this count is 7.
        let covered_count = (0..1_000).filter(|_| is_covered()).count();
        assert!(
            (925..=975).contains(&covered_count),
            "{covered_count} of 1,000 intervals cover the share {true_share}"
        );
    }
}

#[test]
fn widens_inclusive_error_when_stacks_are_subsampled() {
    // 200 samples of 1,000 cycles, half of them under the call on line 5. Every fourth sample has a stack.
    let mut profile = create_example();
    profile.processes[0].cpu_ns = Nanoseconds(100_000);
    profile.processes[0].library_samples = create_samples(100);
    let half = create_samples_with_period(25, 4_000);
    profile.stacks = create_stacks(
        TIME,
        &[(Site::Code(0, 7), Samples::default()), (Site::Library(0, 0), half), (Site::Code(0, 3), half)],
    );
    profile.stacks.frames[1].caller = Some(0);
    let analysis = Analysis::new(&profile);
    let call = analysis.get_line_rows().into_iter().find(|row| row.location.line == 5).unwrap();
    // Sampling: 1.96 * sqrt(0.5^2 * 25 * 4,000^2 + 1,000^2). Subsampling: 1.96 * sqrt(0.5 * (8e8 - 2e8)).
    assert_eq!(call.inclusive_time, create_time(100_000, 19_697 + 33_948, Clock::Samples));
}

#[test]
fn estimates_event_counts_with_binomial_error() {
    let estimate_inner_count = |period| {
        let samples = [(3, 25), (5, 75)]
            .map(|(instruction, count)| (Site::Code(0, instruction), create_samples_with_period(count, period)));
        let profile = Profile { stacks: create_stacks("page-faults", &samples), ..create_example() };
        Analysis::new(&profile).get_loop_rows()[1].events[0].exclusive
    };
    assert_eq!(estimate_inner_count(1), EventCount { value: 25, error: 0 });
    // Each sample has the variance 10 * 9: 1.96 * sqrt((100 * 0.25 * 0.75 + 1) * 90).
    assert_eq!(estimate_inner_count(10), EventCount { value: 250, error: 82 });
}

#[test]
fn computes_welch_interval_with_drift() {
    let [before, after] = [[98, 100, 102], [118, 120, 122]].map(|run_megacycles| {
        let mut merger = Merger::default();
        for (megacycles, run) in run_megacycles.into_iter().zip(0..) {
            let mut profile = create_example();
            profile.processes[0].cpu_ns = Nanoseconds(megacycles * 500_000);
            merger.add_profile(profile, run);
        }
        merger.into_profile()
    });
    let total = Diff::new([&before, &after]).total;
    assert_eq!((total.cycles, total.verdict), ([Some(100_000_000), Some(120_000_000)], Some(Verdict::Slower)));
    // The means of the logarithms differ by 0.18236, with a standard error of 0.015033 and 3.87 degrees of freedom. The
    // 98.75% quantile of Student's t with 3 is 4.1765. Drift is 2% plus twice the relative median deviation of 2%.
    let expected = 120e6 - 100e6 * f64::exp(0.18236 - 4.1765 * 0.015033 - 0.06);
    assert!(
        (total.error.to_f64() / expected - 1.0).abs() < 1e-3,
        "the error is {:?}, expected {expected}",
        total.error
    );
}
