//! Instruction kinds and architectures: their serialization, and their inference for a profile that has none.

use crate::common::{create_example, serialize_profile};
use instrcc_profile::Profile;
use instrcc_profile::model::code::InstructionKind::{self, *};
use instrcc_profile::model::code::{Architecture, BlockId, Edge, EdgeKind, Instruction, Level, traits};
use instrcc_profile::query::Analysis;

fn write_and_read(profile: &Profile) -> Profile {
    Profile::from_bytes(serialize_profile(profile).as_bytes()).unwrap()
}

/// Reads a function without `kinds` whose instructions are `cases`, and compares their kinds and stack accesses.
fn assert_inferred(level: Level, is_intel_syntax: bool, cases: &[(&str, InstructionKind, bool)]) {
    let mut profile = create_example();
    profile.units[0].level = level;
    let instructions = cases.iter().map(|&(text, kind, _)| Instruction {
        text: text.into(),
        traits: if kind == Call { traits::CALL } else { traits::LOAD },
        kind: Unknown,
        ..Instruction::default()
    });
    profile.functions[0].code.instructions = instructions.collect();
    assert!(!serialize_profile(&profile).contains("kinds"));
    let code = &write_and_read(&profile).functions[0].code;
    for (instruction, &expected) in code.instructions.iter().zip(cases) {
        assert_eq!((instruction.text.as_str(), instruction.kind, instruction.accesses_stack), expected);
    }
    assert_eq!(code.is_intel_syntax, is_intel_syntax);
}

#[test]
fn infers_kinds_from_att_syntax() {
    let cases = [
        ("jmp *interpret(,%rax,8)", IndirectJump, false),
        ("notrack jmp *%rax", IndirectJump, false),
        ("jmp interpret", Jump, false),
        ("jne .L3", ConditionalBranch, false),
        ("rep ret", Return, true),
        ("call longjmp@PLT", Call, false),
        ("lock orq $0, (%rsp)", Synchronization, true),
        ("mfence", Synchronization, false),
        ("rep;movsq (%rsi), %es:(%rdi)", RepeatedString, false),
        ("rep bsfl (%rdi), %eax", Other, false),
        ("vsqrtsd 8(%rsp), %xmm0, %xmm0", Division, true),
        ("popq %rbx", Other, true),
        ("popcntq (%rdi), %rax", Other, false),
        ("movl population(%rip), %eax", Other, false),
        ("movl 8(%rsp,%rax,4), %eax", Other, false),
    ];
    assert_inferred(Level::Asm, false, &cases);
}

#[test]
fn infers_kinds_from_intel_syntax() {
    let cases = [
        ("jmp rax", IndirectJump, false),
        ("jmp r10", IndirectJump, false),
        ("jmp [QWORD PTR interpret[0+rax*8]]", IndirectJump, false),
        ("jmp reduce", Jump, false),
        ("ret", Return, true),
        ("idiv DWORD PTR [rsp+12]", Division, true),
        ("mov eax, dword ptr [rsp + 8]", Other, true),
        ("mov eax, DWORD PTR -8[rsp]", Other, true),
        ("mov eax, DWORD PTR [rsp+rax*4]", Other, false),
    ];
    assert_inferred(Level::Asm, true, &cases);
}

#[test]
fn infers_kinds_from_ir() {
    let cases = [
        ("ret i32 %0", Return, false),
        ("%retval = load i32, ptr %p", Other, false),
        ("br label %exit", Jump, false),
        ("br i1 %c, label %a, label %b", ConditionalBranch, false),
        ("switch i32 %x, label %a [", ConditionalBranch, false),
        ("indirectbr ptr %p, [label %a]", IndirectJump, false),
        ("call void @longjmp(ptr %p, i32 1)", Call, false),
        ("%q = udiv i64 %a, %b", Division, false),
        ("%v = atomicrmw add ptr %p, i32 1 seq_cst", Synchronization, false),
    ];
    assert_inferred(Level::Ir, false, &cases);
}

#[test]
fn infers_missing_architecture() {
    for (clock, flags, expected) in [
        ("rdtsc", "-O2", Architecture::X86_64),
        ("rdtsc", "-O2 -m32", Architecture::X86),
        ("cntvct_el0", "", Architecture::Aarch64),
        ("rdtime", "", Architecture::Riscv64),
    ] {
        let mut profile = create_example();
        profile.processes[0].clock = clock.into();
        (profile.units[0].flags, profile.units[0].architecture) = (flags.into(), None);
        assert_eq!(write_and_read(&profile).units[0].architecture, Some(expected));
    }
}

#[test]
fn keeps_recorded_kinds_through_merge() {
    // None of these values could be inferred from the example's text.
    let mut profile = create_example();
    profile.units[0].architecture = Some(Architecture::X86);
    let code = &mut profile.functions[0].code;
    code.is_intel_syntax = true;
    let kinds = [Return, Jump, IndirectJump, ConditionalBranch, Call, Division, Synchronization, RepeatedString, Other];
    for (index, instruction) in code.instructions.iter_mut().enumerate() {
        (instruction.kind, instruction.accesses_stack) = (kinds[index], index % 2 == 0);
    }
    let mut merged = write_and_read(&profile);
    merged.merge_profile(write_and_read(&profile));
    let merged = write_and_read(&merged);
    assert_eq!(merged.units, profile.units);
    assert_eq!(Vec::from_iter(merged.functions.iter().map(|function| &function.code)), [&profile.functions[0].code]);
}

#[test]
fn rejects_wrong_kind_count() {
    let text = serialize_profile(&create_example()).replace("\"kinds\":\"", "\"kinds\":\"o");
    let message = Profile::from_bytes(text.as_bytes()).unwrap_err().to_string();
    assert!(message.contains("there are 10 instruction kinds, expected 9"), "{message}");
}

#[test]
fn follows_indirect_jump_whose_operand_contains_ret() {
    let mut profile = create_example();
    let function = &mut profile.functions[0];
    function.code.instructions[4] =
        Instruction { text: "jmp *interpret(,%rax,8)".into(), kind: Unknown, ..Instruction::default() };
    function.code.edges.push(Edge { from: None, to: Some(BlockId(2)), kind: EdgeKind::Indirect });
    function.edges.push(Some(990));
    let profile = write_and_read(&profile);
    let analysis = Analysis::new(&profile);
    let inner_loop = analysis.get_loop_rows().into_iter().find(|row| row.index == 1).unwrap();
    assert_eq!(inner_loop.find_hot_path().map(|path| path.instructions), Ok(vec![2, 3, 4]));
}
