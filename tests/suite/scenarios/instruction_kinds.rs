//! The build records each instruction's kind and the architecture, and the reader infers the same from the text.

use crate::sandbox::Sandbox;
use anyhow::Result;
use instrcc_profile::model::code::{Architecture, InstructionKind};
use instrcc_profile::{FORMAT_VERSION, Profile, SIGNATURE};

scenarios![records_kinds_that_match_inferred_kinds];

const SOURCE: &str = "
volatile int input = 3, output;
int total;
int main(void) {
    static void *volatile interpret[] = {&&divide, &&add};
    volatile int local = 100;
    int index = 0;
next:
    if (index >= input) return 0;
    goto *interpret[index++ & 1];
divide:
    output = local / input;
    goto next;
add:
    __atomic_fetch_add(&total, 1, __ATOMIC_SEQ_CST);
    goto next;
}
";

fn records_kinds_that_match_inferred_kinds(sandbox: &Sandbox) -> Result<()> {
    sandbox.write_file("kinds.c", SOURCE)?;
    for (command, architecture, is_intel_syntax) in [
        ("gcc -O2 -fno-pie -no-pie", Architecture::X86_64, false),
        ("gcc -O2 -masm=intel", Architecture::X86_64, true),
        ("gcc -O2 -m32", Architecture::X86, false),
        ("--level=ir clang-22 -O2", Architecture::X86_64, false),
    ] {
        sandbox.run_script_checked(&format!("instrcc {command} kinds.c; ./a.out"))?;
        let recorded = sandbox.read_profile("prof.out")?;
        let main = recorded.functions.iter().position(|function| function.code.symbol == "main").expect("main ran");
        let code = &recorded.functions[main].code;
        assert_eq!(recorded.units[recorded.functions[main].unit].architecture, Some(architecture), "{command}");
        assert_eq!(code.is_intel_syntax, is_intel_syntax, "{command}");
        use InstructionKind::*;
        for kind in [Return, IndirectJump, ConditionalBranch, Division, Synchronization] {
            assert!(code.instructions.iter().any(|instruction| instruction.kind == kind), "{command}: no {kind:?}");
        }

        let mut stripped = recorded.clone();
        stripped.units.iter_mut().for_each(|unit| unit.architecture = None);
        stripped.functions[main].code.instructions.iter_mut().for_each(|instruction| instruction.kind = Unknown);
        let mut bytes = format!("{SIGNATURE}{FORMAT_VERSION}\n").into_bytes();
        stripped.write_records(&mut bytes)?;
        let inferred = Profile::from_bytes(&bytes)?;
        assert_eq!((&inferred.functions[main].code, &inferred.units), (code, &recorded.units), "{command}");
    }
    Ok(())
}
