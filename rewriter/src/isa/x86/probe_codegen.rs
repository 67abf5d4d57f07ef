//! The x86 instructions of probes. A thread's counters are at the address of the module's counters plus the base of
//! `%gs`, or of `%fs` in 32-bit code.

use super::{R11, RAX, X86};
use crate::isa::{CounterIncrement, Isa, Output, ProbeEmitter, Register, RegisterSet, to_register_set};
use instrcc_planner::{Hook, MAPPED_SYMBOL, OWNER_SYMBOL};
use std::fmt::Display;

const REGISTER_NAMES: [&str; 16] =
    ["rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15"];
/// A leaf function may keep data this many bytes below its stack pointer.
const RED_ZONE_SIZE: i64 = 128;

impl X86 {
    /// Emits `instruction`, which grows the stack by `growth` bytes.
    fn emit_stack_instruction(self, output: &mut Output, instruction: impl Display, growth: i64) {
        output.emit_line(instruction);
        if output.cfa_register.is_some_and(|name| name == self.get_entry_cfa().0 || name.ends_with("sp")) {
            output.emit_line(format_args!(".cfi_adjust_cfa_offset {growth}"));
        }
    }

    fn grow_stack(self, output: &mut Output, growth: i64) {
        let (mnemonic, register) = if self == X86::Bits64 { ("leaq", "%rsp") } else { ("leal", "%esp") };
        self.emit_stack_instruction(output, format_args!("{mnemonic}\t{}({register}), {register}", -growth), growth);
    }
}

impl ProbeEmitter for X86 {
    fn emit_increment_start(&self, output: &mut Output, increment: &CounterIncrement) -> bool {
        let CounterIncrement { counter, pc_label, .. } = increment;
        let saves_flags = !self.can_increment_counter(increment.live);
        if *self == X86::Bits32 {
            self.emit_stack_instruction(output, "pushl\t%eax", 4);
            if saves_flags {
                self.emit_stack_instruction(output, "pushfl", 4);
            }
            self.emit_stack_instruction(output, format_args!("call\t{pc_label}\n{pc_label}:"), 4);
            self.emit_stack_instruction(output, "popl\t%eax", -4);
            output.emit_line(format_args!("addl\t$1, %fs:{counter}-{pc_label}(%eax)"));
            return true;
        }
        if saves_flags {
            self.grow_stack(output, RED_ZONE_SIZE);
            if increment.induction_register == Some(RAX) {
                self.emit_stack_instruction(output, "pushfq", 8);
            } else {
                // This takes a third of the time of `pushfq` and `popfq`.
                self.emit_stack_instruction(output, "pushq\t%rax", 8);
                output.emit_line("lahf");
                output.emit_line("seto\t%al");
            }
        }
        output.emit_line(format_args!("incq\t%gs:{counter}(%rip)"));
        saves_flags
    }

    fn emit_increment_end(&self, output: &mut Output, increment: &CounterIncrement) {
        let CounterIncrement { counter, pc_label, .. } = increment;
        if *self == X86::Bits32 {
            output.emit_line(format_args!("adcl\t$0, %fs:{counter}+4-{pc_label}(%eax)"));
            if !self.can_increment_counter(increment.live) {
                self.emit_stack_instruction(output, "popfl", -4);
            }
            return self.emit_stack_instruction(output, "popl\t%eax", -4);
        }
        if increment.induction_register == Some(RAX) {
            self.emit_stack_instruction(output, "popfq", -8);
        } else {
            output.emit_line("addb\t$127, %al");
            output.emit_line("sahf");
            self.emit_stack_instruction(output, "popq\t%rax", -8);
        }
        self.grow_stack(output, -RED_ZONE_SIZE);
    }

    fn emit_register_add(&self, output: &mut Output, counter: &str, register: Register, sign: i64) {
        let mnemonic = if sign < 0 { "subq" } else { "addq" };
        output.emit_line(format_args!("{mnemonic}\t%{}, %gs:{counter}(%rip)", REGISTER_NAMES[usize::from(register)]));
    }

    /// The runtime reads `arguments` from the `nop`s at the return address.
    fn emit_hook_call(&self, output: &mut Output, hook: Hook, arguments: &[String]) {
        self.grow_stack(output, RED_ZONE_SIZE);
        output.emit_line(format_args!("call\t{}", hook.get_symbol()));
        for argument in arguments {
            match self {
                X86::Bits64 => output.emit_line(format_args!("nopl\t{argument}(%rip)")),
                // The same encoding, written as data because 32-bit code has no PC-relative operands.
                X86::Bits32 => output.emit_line(format_args!(".byte\t0x0f, 0x1f, 0x05\n\t.long\t{argument}-.-4")),
            }
        }
        self.grow_stack(output, -RED_ZONE_SIZE);
    }

    fn emit_mapped_check(&self, output: &mut Output, target: &str) {
        output.emit_line(format_args!("cmpb\t$0, {MAPPED_SYMBOL}(%rip)"));
        output.emit_line(format_args!("je\t{target}"));
    }

    /// Clobbers the flags, and the red zone if no register is dead.
    fn emit_owner_check(&self, output: &mut Output, live: RegisterSet, target: &str) {
        let dead_register =
            [R11, RAX, 10, 9, 8, 1, 2, 6, 7].into_iter().find(|&register| live & to_register_set(register) == 0);
        let scratch = REGISTER_NAMES[usize::from(dead_register.unwrap_or(R11))];
        if dead_register.is_none() {
            output.emit_line(format_args!("movq\t%{scratch}, -8(%rsp)"));
        }
        output.emit_line(format_args!("movq\t%fs:0, %{scratch}"));
        output.emit_line(format_args!("cmpq\t%{scratch}, %gs:{OWNER_SYMBOL}(%rip)"));
        if dead_register.is_none() {
            output.emit_line(format_args!("movq\t-8(%rsp), %{scratch}"));
        }
        output.emit_line(format_args!("jne\t{target}"));
    }

    /// The countdown is the first word of `timer`.
    fn emit_countdown_check(&self, output: &mut Output, timer: &str, target: &str) {
        output.emit_line(format_args!("decq\t%gs:{timer}(%rip)"));
        output.emit_line(format_args!("js\t{target}"));
    }

    /// The second word of `timer` is the stack pointer of the timed entry, which differs in a recursive call.
    fn emit_timed_entry_check(&self, output: &mut Output, timer: &str, target: &str) {
        let offset = size_of::<u64>() * instrcc_planner::LoopTimer::STACK_POINTER_WORD;
        output.emit_line(format_args!("cmpq\t%rsp, %gs:{timer}+{offset}(%rip)"));
        output.emit_line(format_args!("je\t{target}"));
    }

    fn emit_jump(&self, output: &mut Output, target: &str) {
        output.emit_line(format_args!("jmp\t{target}"));
    }
}
