use super::{create_example, serialize_profile};
use instrcc_profile::Profile;
use instrcc_profile::model::code::{LoopId, TimeMode, UninstrumentedCode};
use instrcc_profile::model::stacks::{Frame, Library, SampledEvent, Site, Stacks, TIME};
use instrcc_profile::model::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

pub fn get_config() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

fn generate_count() -> impl Strategy<Value = Count> {
    proptest::option::weighted(0.95, prop_oneof![1 => Just(0), 4 => 0..1_000_000_u64])
}

fn generate_loop_counts() -> impl Strategy<Value = Vec<LoopCounts>> {
    vec((generate_count(), generate_count()).prop_map(|(entries, iterations)| LoopCounts { entries, iterations }), 2)
}

prop_compose! {
    /// The example's code, with any name and any measurements.
    fn generate_function()(
        name in "(?s).{0,6}",
        blocks in vec(generate_count(), 6),
        loops in generate_loop_counts(),
        samples in vec((0..9_u32, (1..50_u64).prop_map(super::create_samples)), 0..4),
        timestamp_estimates in vec((0..2_u32, 0..100_000_u64, 0..1_000_u64), 0..3),
        block_cycles in vec((0..100_000_u64).prop_map(Cycles), 6),
        slot in proptest::option::of((vec(generate_count(), 6), generate_loop_counts())),
    ) -> Function {
        let mut function = create_example().functions.remove(0);
        function.code.strings[0].clone_from(&name);
        function.code.symbol = name;
        let create_timestamps = |(loop_id, cycles, bias)| TimestampEstimate { loop_id: LoopId(loop_id), timed_entries: 1, cycles: Cycles(cycles), variance: 4.0, bias: Cycles(bias), parts: Default::default() };
        Function {
            blocks,
            loops,
            samples,
            block_cycles,
            timestamp_estimates: timestamp_estimates.into_iter().map(create_timestamps).collect(),
            partial_blocks: vec![PartialBlock { instruction: 4, interruption_count: 0 }],
            thread_slots: Vec::from_iter(slot.map(|(blocks, loops)| SlotCounts { slot: 0, blocks, loops, loop_cycles: Vec::new() })),
            ..function
        }
    }
}

/// Each of `frames` selects a caller, a function, an instruction or library address, and a sample count.
fn build_stacks(frames: &[(Index, Index, u32, u64)], functions: usize, name: &str) -> Stacks {
    let library = Library { path: name.into(), symbols: vec![(9, name.into())], ..Library::default() };
    let mut stacks = Stacks { libraries: vec![library], ..Stacks::default() };
    let mut samples = Vec::new();
    for &(caller, function, site_number, count) in frames {
        let caller = caller.index(stacks.frames.len() + 1).checked_sub(1).map(|caller| caller as u32);
        let site = match site_number {
            11 if caller.is_none() => Site::Lost,
            ..9 if functions > 0 => Site::Code(function.index(functions) as u32, site_number),
            _ => Site::Library(0, site_number.into()),
        };
        if !stacks.frames.contains(&Frame { caller, site }) {
            samples.push((stacks.frames.len() as u32, super::create_samples(count)));
            stacks.frames.push(Frame { caller, site });
        }
    }
    let create_event = |name: String| SampledEvent { name, unavailable_reason: None, samples: samples.clone() };
    stacks.events = vec![create_event(TIME.into()), create_event(format!("{name}-misses"))];
    stacks
}

prop_compose! {
    pub fn generate_profile()(
        functions in vec(generate_function(), 0..4),
        time in select(&[TimeMode::Auto, TimeMode::Labels, TimeMode::Off]),
        reason in "(?s).{0,6}",
        frames in vec((any::<Index>(), any::<Index>(), 0..12_u32, 0..20_u64), 0..20),
    ) -> Profile {
        let mut profile = super::create_profile(functions);
        profile.units[0].time_mode = time;
        profile.modules.push(Module { path: "plugin.so".into(), build: "2".into() });
        for (i, function) in profile.functions.iter_mut().enumerate() {
            function.code.symbol += &i.to_string();
            function.module = i % 2;
        }
        profile.stacks = build_stacks(&frames, profile.functions.len(), &reason);
        profile.processes[0].command.push(reason.clone());
        profile.uninstrumented.push((0, UninstrumentedCode { symbol: "asm".into(), reason }));
        profile
    }
}

prop_compose! {
    /// A profile file in which a few numbers were replaced.
    pub fn generate_mutated_file()(
        profile in generate_profile(),
        edits in vec((any::<Index>(), select(&["0", "1", "2", "5", "9", "-1", "null", "1e308", "4294967295", "18446744073709551615"])), 1..4),
    ) -> String {
        let file = serialize_profile(&profile);
        let runs = file.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
        let mut runs: Vec<_> = runs.collect();
        for (number, replacement) in edits {
            // The file begins with a letter, so the numbers are the odd runs.
            let run_index = 2 * number.index(runs.len() / 2) + 1;
            runs[run_index] = replacement.as_bytes();
        }
        String::from_utf8(runs.concat()).unwrap()
    }
}
