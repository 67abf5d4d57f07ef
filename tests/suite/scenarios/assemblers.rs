//! Assembly that the GNU assembler and clang's treat differently, and instructions that the decoder does not know.

use super::ensure_profiled;
use crate::sandbox::Sandbox;
use anyhow::{Context, Result};

scenarios![
    matches_messages_of_clang_assembler,
    keeps_llvm_sections,
    counts_loops_with_apx_and_avx10,
    preserves_r11_around_apx,
    follows_apx_control_flow,
    writes_valid_sframe,
];

const CLANG_VERSIONS: [&str; 3] = ["clang-14", "clang-19", "clang-22"];

fn matches_messages_of_clang_assembler(sandbox: &Sandbox) -> Result<()> {
    let main = "volatile int sink; int main() { for (int i = 0; i < 31; i++) sink = get(); }\n";
    sandbox.write_file("tls.c", &format!("__thread int value; static int get(void) {{ return ++value; }}\n{main}"))?;
    // A `#line` directive gives a file without an MD5 checksum.
    sandbox.write_file(
        "modern.cc",
        &format!("static int get();\n{main}#line 1 \"other.h\"\nstatic int get() {{ return sink; }}\n"),
    )?;
    // Only the GNU assembler warns of a prefix on its own line.
    sandbox
        .write_file("inline.c", &format!("static int get(void) {{ __asm__(\"data16\\nnop\"); return 1; }}\n{main}"))?;
    for compiler in CLANG_VERSIONS {
        for input in
            ["-fPIC tls.c", "-std=c++20 -gdwarf-4 modern.cc", "-std=c++20 -faddrsig -g modern.cc", "-g -gz inline.c"]
        {
            let build = format!("{compiler} -O1 -Wa,--fatal-warnings -Werror {input}");
            let plain = sandbox.run_command(&build)?;
            sandbox.run_command(&format!("instrcc {build}"))?.ensure_same_as(&plain).context(build.clone())?;
            sandbox.run_checked("./a.out")?;
            let report = sandbox.read_exact_report("prof.out")?;
            let loops: Vec<_> = report.get_loops("main").map(|row| (row.line, row.iterations)).collect();
            assert_eq!(loops, [(Some(2), Some(31))], "{build}");
        }
    }
    Ok(())
}

fn keeps_llvm_sections(sandbox: &Sandbox) -> Result<()> {
    sandbox.write_file(
        "main.c",
        "#pragma comment(lib, \"m\")\n#include <math.h>\nvolatile double value = 27;\n\
         __attribute__((used, retain)) static const char retained[] = \"retained text\";\n\
         int main(void) { return cbrt(value) < 2.9; }\n",
    )?;
    for compiler in CLANG_VERSIONS {
        let stdout = sandbox.run_script_checked(&format!(
            "instrcc {compiler} -O1 -faddrsig -fdata-sections -c main.c 2>&1
            instrcc {compiler} -fuse-ld=lld -Wl,--gc-sections,--icf=safe main.o 2>&1; ./a.out
            grep -c 'retained text' a.out; readelf -SW main.o | grep -c llvm_addrsig"
        ))?;
        assert_eq!(stdout, "1\n1\n", "{compiler}");
        assert_eq!(sandbox.read_exact_report("prof.out")?.sum_calls("main"), Some(1), "{compiler}");
    }
    Ok(())
}

fn counts_loops_with_apx_and_avx10(sandbox: &Sandbox) -> Result<()> {
    sandbox.run_script_checked("instrcc clang-22 -O2 $PROGRAMS/apx.c; ./a.out")?;
    let report = sandbox.read_exact_report("prof.out")?;
    for function in ["increment_r16", "add_three_operands", "multiply_bytes"] {
        assert_eq!(report.sum_iterations(function), Some(100), "{function}");
    }
    Ok(())
}

fn preserves_r11_around_apx(sandbox: &Sandbox) -> Result<()> {
    let assembly = sandbox.run_checked("instrcc --only=write_r27 clang-22 -O2 -S apx.c -o -")?;
    assert_eq!(assembly.matches("movq\t%r11, -8(%rsp)").count(), 1, "{assembly}");
    Ok(())
}

fn follows_apx_control_flow(sandbox: &Sandbox) -> Result<()> {
    let source = ".globl main\n.type main,@function\nmain: test %edi, %edi\njnz 1f\n\
                  call *%r17\npush2 %r16, %r18\npop2 %r18, %r16\njmp *%r19\n1: xor %eax, %eax\nret\n\
                  .section .note.GNU-stack,\"\",@progbits\n";
    sandbox.write_file("main.s", source)?;
    sandbox.run_script_checked("instrcc clang-22 main.s; ./a.out")?;
    assert_eq!(sandbox.read_exact_report("prof.out")?.sum_calls("main"), Some(1));
    // The call and the jump each end a block.
    let profile = sandbox.read_profile("prof.out")?;
    let block_starts: Vec<_> = profile.functions[0].code.blocks.iter().map(|block| block.first_instruction).collect();
    assert_eq!(block_starts, [0, 2, 3, 6]);
    Ok(())
}

fn writes_valid_sframe(sandbox: &Sandbox) -> Result<()> {
    for options in ["gcc -O0", "gcc -O2", "--time=labels gcc -O2"] {
        sandbox.run_checked(&format!("instrcc {options} -fno-unroll-loops -Wa,--gsframe caller.c work.c"))?;
        ensure_profiled(sandbox, "./a.out")?;
        // A call of the runtime moves the stack pointer past the red zone.
        let table = sandbox.run_checked("readelf --sframe a.out")?;
        assert!(table.contains("sp+136"), "{options}: {table}");
    }
    Ok(())
}
