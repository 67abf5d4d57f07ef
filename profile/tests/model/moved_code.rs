//! Diffs in which time moves between rows: by inlining, by renumbered lambdas, and into libraries or the kernel.

use crate::common::{create_example, create_profile};
use instrcc_profile::Profile;
use instrcc_profile::diff::{Change, Diff, Event, Presence, Verdict};
use instrcc_profile::merge::Merger;
use instrcc_profile::model::code::Call;
use instrcc_profile::model::stacks::{Frame, Library, SampledEvent, Site, Stacks, TIME};
use instrcc_profile::model::{Cycles, Function, Samples};

const MILLION: u64 = 1_000_000;

/// Samples of `millions` of cycles, with a negligible error.
fn create_samples(millions: u64) -> Samples {
    let weight = millions * MILLION;
    Samples { count: weight / 100, weight, variance: weight as f64 * 100.0, ..Samples::default() }
}

/// Five equal runs, whose CPU time is that of the samples.
fn repeat_profile(mut profile: Profile) -> Profile {
    let in_code: u64 =
        profile.functions.iter().flat_map(|function| &function.samples).map(|(_, samples)| samples.weight).sum();
    profile.processes[0].cpu_ns.0 = (in_code + profile.processes[0].library_samples.weight) / 2;
    let mut merger = Merger::default();
    (0..5).for_each(|run| merger.add_profile(profile.clone(), run));
    merger.into_profile()
}

/// The example's function under the name `symbol`, with `millions` of cycles in its inner loop.
fn create_function(symbol: &str, millions: u64) -> Function {
    let mut function = create_example().functions.remove(0);
    (function.code.symbol, function.code.strings[1]) = (symbol.into(), symbol.into());
    function.samples = vec![(3, create_samples(millions))];
    function
}

/// `work` takes 20M cycles, and calls `square`, which takes 80M.
fn create_outlined_profile() -> Profile {
    let (mut caller, mut callee) = (create_function("work", 20), create_function("square", 0));
    caller.code.debug_locations[6] = caller.code.debug_locations[3];
    caller.code.instructions[2].text = "call square".into();
    caller.code.calls = vec![Call { instruction: 2, callee: 2 }];
    callee.code.debug_locations.iter_mut().for_each(|location| (location.line, location.caller) = (20, None));
    callee.code.blocks.iter_mut().for_each(|block| block.innermost_loop = None);
    (callee.code.loops, callee.loops, callee.edges) = (Vec::new(), Vec::new(), vec![Some(1_000)]);
    callee.samples = vec![(3, create_samples(80))];
    let mut profile = create_profile(vec![caller, callee]);
    profile.modules[0].build = "2".into();
    repeat_profile(profile)
}

fn create_inlined_profile(millions: u64) -> Profile {
    repeat_profile(create_profile(vec![create_function("work", millions)]))
}

#[test]
fn gives_no_verdict_for_inlining_alone() {
    let (outlined, inlined) = (create_outlined_profile(), create_inlined_profile(100));
    let callee = || "square".to_owned();
    for (profiles, event) in [
        ([&outlined, &inlined], Event::Inlines { callee: callee() }),
        ([&inlined, &outlined], Event::Calls { callee: callee() }),
    ] {
        let diff = Diff::new(profiles);
        let rows = diff.functions.iter().map(|row| row.change).chain(diff.loops.iter().map(|row| row.change));
        assert_eq!(
            Vec::from_iter(rows.chain([diff.outside_loops]).map(|change| change.verdict)),
            [Some(Verdict::WithinNoise); 5]
        );
        assert_eq!(diff.functions.iter().find(|row| row.symbol == "work").unwrap().events, [event]);
    }
}

#[test]
fn detects_slowdown_beyond_inlined_time() {
    let diff = Diff::new([&create_outlined_profile(), &create_inlined_profile(150)]);
    let rows = Vec::from_iter(diff.functions.iter().map(|row| (row.symbol.as_str(), row.change.verdict.unwrap())));
    assert_eq!(rows, [("work", Verdict::Slower), ("square", Verdict::WithinNoise)]);
    assert_eq!(diff.loops[0].change.verdict, Some(Verdict::Slower));
}

/// A new lambda precedes a slow and a fast one. They differ in their text, or else in their code.
#[test]
fn matches_renumbered_lambdas() {
    let gcc_symbols = ["_ZZ4mainENKUliE_clEi", "_ZZ4mainENKUliE0_clEi", "_ZZ4mainENKUliE1_clEi"];
    let clang_symbols = ["_ZZ4mainENK3$_0clEi", "_ZZ4mainENK3$_1clEi", "_ZZ4mainENK3$_2clEi"];
    for (symbols, has_source) in [(gcc_symbols, true), (gcc_symbols, false), (clang_symbols, true)] {
        let create_lambda = |(&millions, symbol): (&u16, &str)| {
            let mut function = create_function(symbol, millions.into());
            if has_source {
                function.code.line_digests = vec![millions; function.code.debug_locations.len()];
            } else {
                function.code.instructions[0].text = format!("op{millions}");
            }
            function
        };
        let profiles = [&[80, 20][..], &[5, 80, 20]]
            .map(|times| repeat_profile(create_profile(times.iter().zip(symbols).map(create_lambda).collect())));
        let diff = Diff::new(profiles.each_ref());
        let rows = diff.functions.iter().map(|row| (row.symbol.as_str(), row.presence, row.change.is_unchanged()));
        let mut rows = Vec::from_iter(rows);
        rows.sort_by_key(|row| symbols.iter().position(|&symbol| symbol == row.0));
        let expected = [
            (symbols[0], Presence::New, false),
            (symbols[1], Presence::Both, true),
            (symbols[2], Presence::Both, true),
        ];
        assert_eq!(rows, expected);
    }
}

/// `work` takes 50M cycles and calls `puts` once, which takes 60M in a callee, 40M of them in the kernel.
fn create_library_profile() -> Profile {
    let mut profile = create_profile(vec![create_function("work", 50)]);
    let code = &mut profile.functions[0].code;
    code.strings.push("puts".into());
    code.calls = vec![Call { instruction: 7, callee: 3 }];
    let mut samples = create_samples(60);
    samples.parts.kernel = Cycles(40 * MILLION);
    profile.processes[0].library_samples = samples;
    let frames = [(None, Site::Code(0, 7)), (Some(0), Site::Library(0, 1)), (Some(1), Site::Library(0, 2))];
    let symbols = vec![(1, "puts".into()), (2, "write".into())];
    profile.stacks = Stacks {
        libraries: vec![Library { path: "libc.so".into(), symbols, ..Library::default() }],
        frames: frames.map(|(caller, site)| Frame { caller, site }).into(),
        events: vec![SampledEvent { name: TIME.into(), unavailable_reason: None, samples: vec![(2, samples)] }],
    };
    repeat_profile(profile)
}

#[test]
fn reports_library_and_kernel_time() {
    let diff = Diff::new([&create_library_profile(), &create_inlined_profile(70)]);
    let summarize =
        |change: Change| (change.cycles.map(|cycles| cycles.unwrap() / i128::from(MILLION)), change.verdict.unwrap());
    let [row] = &diff.library_functions[..] else { panic!("expected one row in {:?}", diff.library_functions) };
    assert_eq!((row.symbol.as_str(), row.presence, row.calls), ("puts", Presence::Removed, [Some(1), Some(0)]));
    assert_eq!(summarize(row.change), ([60, 0], Verdict::Faster));
    assert_eq!(summarize(diff.outside_library_functions), ([0, 0], Verdict::WithinNoise));
    assert_eq!(summarize(diff.kernel), ([40, 0], Verdict::Faster));
}

#[test]
fn lists_changed_library_calls_of_instruction_threshold() {
    let limits = ["instructions=2%", "work:instructions=2%", "square:instructions=2%", "cycles=2%"];
    let profiles = [&create_inlined_profile(70), &create_library_profile()];
    let diff = Diff::with_thresholds(profiles, &limits.map(|limit| limit.parse().unwrap())).unwrap();
    let calls = Vec::from_iter(diff.thresholds.into_iter().map(|result| result.library_calls));
    let expected = vec![("puts".to_owned(), [Some(0), Some(1)])];
    assert_eq!(calls, [expected.clone(), expected, Vec::new(), Vec::new()]);
}
