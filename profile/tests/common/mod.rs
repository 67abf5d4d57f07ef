//! Test profiles: one with known values, and random ones.

pub mod random;

use instrcc_profile::Profile;
use instrcc_profile::model::code::*;
use instrcc_profile::model::*;

/// The whole text of a profile file, without a report.
pub fn serialize_profile(profile: &Profile) -> String {
    let mut bytes = b"instrcc profile, format 1\nfor people\n".to_vec();
    profile.write_records(&mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

/// `count` samples of 1,000 cycles each.
pub fn create_samples(count: u64) -> Samples {
    Samples { count, weight: count * 1_000, variance: count as f64 * 1e6, parts: Default::default() }
}

/// A run of 100,000 cycles in which only `functions` were instrumented.
pub fn create_profile(functions: Vec<Function>) -> Profile {
    Profile {
        processes: vec![Process {
            command: vec!["./demo".into(), "10".into()],
            pid: 7,
            termination: "exit 0".into(),
            wall_ns: Nanoseconds(60_000),
            cpu_ns: Nanoseconds(50_000),
            core_hz: 2_000_000_000,
            clock: "rdtsc".into(),
            tsc_hz: 1_000_000_000,
            sampler: Sampler::Perf,
            thread_slots: vec![ThreadSlot { tid: 7, thread_count: 1 }],
            ..Process::default()
        }],
        modules: vec![Module { path: "/bin/demo".into(), build: "1".into() }],
        units: vec![Unit {
            source: "demo.c".into(),
            compiler: "gcc 12.2.0".into(),
            flags: "-O2".into(),
            architecture: Some(Architecture::X86_64),
            ..Unit::default()
        }],
        functions,
        ..Profile::default()
    }
}

/// One call of this function, with 100 samples:
///
/// ```text
/// 1  void work(int) {
/// 2      for (10 times)
/// 3          for (100 times)
/// 4              sum += square(x);    // inlined from line 20
/// 5      puts("");
/// 6  }
/// ```
pub fn create_example() -> Profile {
    let create_debug_location = |line, function, caller| DebugLocation { file: 0, line, function, caller };
    let mut debug_locations: Vec<_> = (1..=6).map(|line| create_debug_location(line, 1, None)).collect();
    debug_locations.push(create_debug_location(20, 2, Some(3)));
    let instructions = [
        ("xorl %eax, %eax", 0, InstructionKind::Other),
        ("movl $100, %ecx", 2, InstructionKind::Other),
        ("imull %edx, %edx", 6, InstructionKind::Other),
        ("decl %ecx", 2, InstructionKind::Other),
        ("jne .L3", 2, InstructionKind::ConditionalBranch),
        ("decl %edi", 1, InstructionKind::Other),
        ("jne .L2", 1, InstructionKind::ConditionalBranch),
        ("call puts", 4, InstructionKind::Call),
        ("ret", 5, InstructionKind::Return),
    ];
    let create_instruction = |(text, debug_location, kind): (&str, _, _)| Instruction {
        text: text.into(),
        debug_location: Some(debug_location),
        traits: if kind == InstructionKind::Call { traits::CALL } else { 0 },
        kind,
        accesses_stack: false,
    };
    let blocks = [
        ("_Z4worki", 0, None, 1),
        (".L2", 1, Some(0), 10),
        (".L3", 2, Some(1), 1_000),
        (".L3+1", 5, Some(0), 10),
        (".L3+2", 7, None, 1),
        ("", 8, None, 1),
    ];
    let create_block = |(label, first_instruction, loop_index, _): (&str, _, Option<u32>, _)| Block {
        label: label.into(),
        first_instruction,
        innermost_loop: loop_index.map(LoopId),
    };
    let create_loop =
        |parent, header| Loop { parent, header: BlockId(header), debug_location: Some(header), is_irreducible: false };
    let create_counts = |entries, iterations| LoopCounts { entries: Some(entries), iterations: Some(iterations) };
    create_profile(vec![Function {
        code: Code {
            symbol: "_Z4worki".into(),
            strings: ["demo.c", "_Z4worki", "square"].map(Into::into).into(),
            debug_locations,
            instructions: instructions.map(create_instruction).into(),
            blocks: blocks.map(create_block).into(),
            edges: vec![Edge { from: None, to: Some(BlockId(0)), kind: EdgeKind::Call }],
            loops: vec![create_loop(None, 1), create_loop(Some(LoopId(0)), 2)],
            ..Code::default()
        },
        exact: true,
        blocks: blocks.map(|(.., count)| Some(count)).into(),
        edges: vec![Some(1)],
        loops: vec![create_counts(1, 10), create_counts(10, 1_000)],
        samples: vec![(3, create_samples(80)), (5, create_samples(19)), (8, create_samples(1))],
        ..Function::default()
    }])
}
