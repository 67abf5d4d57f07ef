//! Annotations of synthetic profiles with known times. The pipeline tests need llvm-mca.

#[path = "../../profile/tests/common/mod.rs"]
mod common;

use clap::ValueEnum;
use common::{create_example, create_samples, random};
use instrcc_profile::Profile;
use instrcc_profile::model::LoopCounts;
use instrcc_profile::model::code::{
    Block, BlockId, Edge, EdgeKind, Instruction, InstructionKind, Level, Loop, LoopId, traits,
};
use instrcc_profile::names::is_unprintable;
use instrcc_report::pipeline::Mca;
use instrcc_report::{AnnotationFormat, AnnotationOptions, write_annotation};
use proptest::prelude::*;
use serde_json::{Value, json};

const ITERATIONS: u64 = 100_000;

fn render_annotation(profile: &Profile, options: &AnnotationOptions) -> Option<String> {
    let mut text = Vec::new();
    write_annotation(profile, options, &mut text).ok()?.unwrap();
    Some(String::from_utf8(text).unwrap())
}

fn create_skylake_mca() -> Mca {
    Mca { model: Some("skylake".into()), ..Mca::find_newest_program() }
}

/// A loop of `body` and a branch back, in which the first instruction took `cycles` an iteration.
fn create_loop_profile(body: &str, cycles: u64, trips: u64) -> Profile {
    let mut profile = create_example();
    profile.processes[0].cpu_ns.0 = cycles * ITERATIONS;
    let function = &mut profile.functions[0];
    let texts = body.split("; ").chain(["jne .L1", "ret"]);
    let create_instruction = |text: &str| Instruction {
        text: text.into(),
        debug_location: None,
        traits: if text.contains("),") { traits::LOAD } else { 0 },
        kind: InstructionKind::Unknown,
        accesses_stack: false,
    };
    function.code.instructions = texts.map(create_instruction).collect();
    let last = function.code.instructions.len() as u32 - 1;
    function.code.blocks = vec![
        Block { label: ".L1".into(), first_instruction: 0, innermost_loop: Some(LoopId(0)) },
        Block { label: ".L1+1".into(), first_instruction: last, innermost_loop: None },
    ];
    function.code.edges = [(0, EdgeKind::Jump), (1, EdgeKind::Fall)]
        .map(|(to, kind)| Edge { from: Some(BlockId(0)), to: Some(BlockId(to)), kind })
        .into();
    function.code.loops = vec![Loop { parent: None, header: BlockId(0), debug_location: None, is_irreducible: false }];
    let entries = ITERATIONS / trips;
    function.edges = vec![Some(ITERATIONS - entries), Some(entries)];
    function.blocks = vec![Some(ITERATIONS), Some(entries)];
    function.loops = vec![LoopCounts { entries: Some(entries), iterations: Some(ITERATIONS) }];
    function.samples = vec![(1, create_samples(cycles * ITERATIONS / 1_000))];
    // The reader infers the kinds.
    Profile::from_bytes(common::serialize_profile(&profile).as_bytes()).unwrap()
}

fn render_document(profile: &Profile) -> Value {
    let options =
        AnnotationOptions { format: AnnotationFormat::Json, mca: create_skylake_mca(), ..AnnotationOptions::default() };
    serde_json::from_str(&render_annotation(profile, &options).unwrap()).unwrap()
}

fn analyze_pipeline(body: &str, cycles: u64, trips: u64) -> Value {
    let mut document = render_document(&create_loop_profile(body, cycles, trips));
    assert_eq!(document["no_pipeline"], Value::Null);
    document["pipeline"].take()
}

#[test]
fn interleaves_source_and_assembly() {
    let directory = tempfile::tempdir().unwrap();
    let source = "void work(int) {\n\tfor (10 times)\n\t\tfor (100 times)\n\t\t\tsum += square(x);\n\tputs(\"\");\n}\n";
    std::fs::write(directory.path().join("demo.c"), source).unwrap();
    let mut profile = create_example();
    let directory = directory.path().to_str().unwrap();
    profile.units[0].directory = directory.into();
    let texts = ["L1", "work", "square", "demo.c"].map(|target| {
        render_annotation(&profile, &AnnotationOptions { target: Some(target), ..AnnotationOptions::default() })
            .unwrap()
    });
    insta::assert_snapshot!(texts.join("\n----\n").replace(directory, "."));
}

#[test]
fn finds_longest_loop_carried_chain() {
    for (body, cycles, links) in [
        // The division is slower, but nothing waits for it.
        ("imulq %rax, %rax; movaps %xmm1, %xmm0; divss %xmm2, %xmm0; addq %rbx, %rax; decq %rcx", 4, &[0, 3][..]),
        // Zeroing a register breaks the dependency.
        ("xorl %eax, %eax; imulq %rbx, %rax; decq %rcx", 1, &[2]),
        // The sum does not wait for the load.
        ("addq (%rsi), %rax; imulq %rbx, %rbx; decq %rcx", 3, &[1]),
        ("movq (%rax), %rax; testq %rax, %rax", 5, &[0]),
    ] {
        let chain = analyze_pipeline(body, 4, 1_000)["chain"].take();
        let instruction_indices: Vec<_> =
            chain["links"].as_array().unwrap().iter().map(|link| &link["ordinal"]).collect();
        assert_eq!(
            (json!(instruction_indices), chain["cycles"].as_f64().unwrap().round()),
            (json!(links), f64::from(cycles))
        );
    }
}

#[test]
fn gives_hint_only_with_evidence() {
    let chase = "movq (%rax), %rax; testq %rax, %rax";
    let stream = "movq (%rsi), %rax; addq $4096, %rsi; cmpq %rsi, %rdi";
    let squares = "imulq %rax, %rax; decq %rcx";
    let products = "imulq $3, %rsi, %rax; imulq $5, %rsi, %rbx; imulq $7, %rsi, %rdx; decq %rcx";
    let spilled = "movsd sum(%rip), %xmm0; addsd %xmm1, %xmm0; movsd %xmm0, sum(%rip); decq %rcx";
    let unrelated = "movsd one(%rip), %xmm0; addsd %xmm1, %xmm0; movsd %xmm0, other(%rip); decq %rcx";
    // The chase is not the model's longest chain.
    let chase_with_longer_chain =
        "movq (%rax), %rax; imulq %rbx, %rbx; imulq %rbx, %rbx; imulq %rbx, %rbx; testq %rax, %rax";
    for (body, cycles, trips, hint) in [
        (chase, 80, 1_000, Some("pointer_chase")),
        (chase_with_longer_chain, 80, 1_000, Some("pointer_chase")),
        ("addq 8(%rax), %rdx; movq (%rax), %rax; testq %rax, %rax", 80, 1_000, Some("pointer_chase")),
        (chase, 5, 1_000, Some("chain")),
        (chase, 8, 1_000, None),
        (stream, 40, 1_000, Some("memory")),
        (squares, 3, 1_000, Some("chain")),
        (squares, 3, 4, None),
        (squares, 40, 1_000, None),
        (squares, 9, 4, Some("short_loop")),
        (products, 3, 1_000, Some("port")),
        (spilled, 10, 1_000, Some("store_and_reload")),
        (unrelated, 10, 1_000, None),
        ("lock addq $1, (%rdi); addq $64, %rdi; decq %rcx", 80, 1_000, None),
    ] {
        let document = analyze_pipeline(body, cycles, trips);
        assert_eq!(document["hint"]["kind"].as_str(), hint, "{body} in {cycles}: {document}");
    }
    let mut imprecise = create_loop_profile(chase, 80, 1_000);
    imprecise.functions[0].samples[0].1.parts.probe_error.0 = 40 * ITERATIONS;
    assert_eq!(render_document(&imprecise)["pipeline"]["hint"], Value::Null);
}

#[test]
fn shows_prediction_and_measurement() {
    let mut profile = create_loop_profile("movq (%rax), %rax; testq %rax, %rax", 80, 1_000);
    profile.processes[0].cpuid = 0x0005_06e3;
    let text = render_annotation(
        &profile,
        &AnnotationOptions { mca: Mca::find_newest_program(), ..AnnotationOptions::default() },
    )
    .unwrap();
    let expected =
        ["predicted 5.00", "measured ~80.0", "16.0x", "skylake of llvm-mca", "the profiled processor", "SKLPort"];
    assert!(expected.iter().all(|part| text.contains(part)) && text.contains("# feeds its own next address"), "{text}");
}

#[test]
fn lists_code_that_llvm_mca_rejects() {
    let mut ir_profile = create_loop_profile("%2 = add i64 %1, 1", 1, 1_000);
    ir_profile.units[0].level = Level::Ir;
    for (profile, reason) in [
        (ir_profile, "LLVM IR"),
        (create_loop_profile(".include \"absent\"; decq %rcx", 1, 1_000), "not a plain instruction"),
        (create_loop_profile("frobnicate %rax; decq %rcx", 1, 1_000), "cannot read the hot path"),
    ] {
        let document = render_document(&profile);
        assert!(document["no_pipeline"].as_str().unwrap().contains(reason), "{document}");
        assert_eq!(document["instructions"][0]["text"], profile.functions[0].code.instructions[0].text);
    }
}

proptest! {
    #![proptest_config(random::get_config())]

    #[test]
    fn annotates_any_valid_file_printably(file in random::generate_mutated_file(), show_all: bool) {
        if let Ok(profile) = Profile::from_bytes(file.as_bytes()) {
            let names = profile.functions.iter().flat_map(|function| [&function.code.symbol, &function.code.strings[0]]);
            for target in names.map(String::as_str).chain(["L1", "L1.1", "square"]) {
                for &format in AnnotationFormat::value_variants() {
                    let options = AnnotationOptions { target: Some(target), format, show_all, ..AnnotationOptions::default() };
                    let text = render_annotation(&profile, &options).unwrap_or_default();
                    prop_assert!(!text.contains(|c| c != '\n' && is_unprintable(c)));
                }
            }
        }
    }
}
