//! Assembly as input, written by hand or by `-S`.

use super::ensure_profiled;
use crate::sandbox::Sandbox;
use anyhow::{Context, Result, ensure};

scenarios![
    options_for_the_assembler,
    bare_32_bit_program,
    att_syntax,
    intel_syntax,
    listings,
    listing_on_standard_output,
    listing_of_the_plain_compiler
];

fn att_syntax(s: &Sandbox) -> Result<()> {
    check_by_hand(s, "work_att.S")
}

fn intel_syntax(s: &Sandbox) -> Result<()> {
    check_by_hand(s, "work_intel.S")
}

fn check_by_hand(s: &Sandbox, source: &str) -> Result<()> {
    for (definition, debugging) in [("", ""), ("", "-g"), ("-DDESCRIBED", ""), ("-DDESCRIBED", "-g")] {
        s.script(&format!("cp $PROGRAMS/{source} hand.S; $CC -E -P {definition} hand.S >bare.s"))?;
        for (file, flags) in [("hand.S", format!("{definition} {debugging}")), ("bare.s", debugging.to_owned())] {
            check_lines(s, file, &flags).with_context(|| format!("{file} {definition} {debugging}"))?;
        }
    }
    Ok(())
}

fn check_lines(s: &Sandbox, file: &str, flags: &str) -> Result<()> {
    s.build_both(&format!("caller.c {file} {flags}"))?;
    s.run_both("./app 1000")?.success()?;
    ensure_profiled(s, "./app")?;
    let first = s.read(file)?.lines().position(|line| line.contains("xor")).context("no first instruction")? as u32 + 1;
    let report = s.report("prof.out")?;
    let mut found: Vec<_> =
        report.lines.iter().filter(|row| row.file.ends_with(file)).map(|row| (row.line, row.count)).collect();
    found.sort_unstable();
    let wanted: Vec<_> = (first..).zip([1, 1, 1000, 1000, 1000, 1000, 1].map(Some)).collect();
    ensure!(found == wanted, "the lines are {found:?}, not {wanted:?}");
    Ok(())
}

fn listings(s: &Sandbox) -> Result<()> {
    s.instrument("-O2 -S work.c caller.c")?;
    assert_eq!(s.files("")?, ["caller.s", "work.s"]);
    assert!(s.read("work.s")?.contains("%gs:"));
    s.instrument("-c work.s")?;
    s.instrument("caller.s work.o")?;
    ensure_profiled(s, "./a.out")?;
    assert!(s.report("prof.out")?.loops_in("work").all(|row| row.line == Some(8)));
    Ok(())
}

fn listing_on_standard_output(s: &Sandbox) -> Result<()> {
    s.script("instrcc $CC -S $PROGRAMS/work.c -o - | tee work.txt | instrcc $CC $PROGRAMS/caller.c -x assembler -")?;
    assert!(s.read("work.txt")?.contains("%gs:"));
    ensure_profiled(s, "./a.out")
}

fn listing_of_the_plain_compiler(s: &Sandbox) -> Result<()> {
    s.script("$CC -O2 -fno-unroll-loops -S $PROGRAMS/work.c")?;
    s.instrument("caller.c work.s")?;
    ensure_profiled(s, "./a.out")
}

fn options_for_the_assembler(s: &Sandbox) -> Result<()> {
    let stack_note = ".section .note.GNU-stack,\"\",@progbits";
    s.write(
        "i.s",
        &format!(".globl main\nmain: mov ecx, TRIPS\n.La: dec ecx\njnz .La\nxor eax, eax\nret\n{stack_note}\n"),
    )?;
    let syntax = if s.compiler.name() == "gcc" { "-Wa,-msyntax=intel,-mnaked-reg,--MD,i.d" } else { "-masm=intel" };
    s.instrument(&format!("{syntax} -Wa,-defsym,TRIPS=1234 i.s"))?;
    s.succeed("./a.out")?;
    assert_eq!(s.exact_report("prof.out")?.iterations("main"), Some(1234));
    ensure!(s.compiler.name() != "gcc" || s.read("i.d")?.contains("i.s"), "the source is no dependency");
    Ok(())
}

fn bare_32_bit_program(s: &Sandbox) -> Result<()> {
    s.write("s.s", ".globl _start\n_start: mov $1234, %ecx\n1: loop 1b\nmov $1, %eax\nxor %ebx, %ebx\nint $0x80\n")?;
    s.build_both("-m32 -nostdlib -static -Wl,--fatal-warnings s.s")?;
    s.run_both("./app")?.success()?;
    assert_eq!(s.exact_report("prof.out")?.iterations("_start"), Some(1234));
    Ok(())
}
