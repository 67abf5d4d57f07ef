//! The instruction sequences that an instruction set provides for probes.

use super::instruction::{Register, RegisterSet};
use instrcc_planner::Hook;
use std::fmt::{Display, Write};

/// The text that probes are appended to.
pub struct Output<'a> {
    pub text: &'a mut String,
    /// The register that the canonical frame address is relative to here, if there is one.
    pub cfa_register: Option<&'a str>,
}

impl Output<'_> {
    /// Appends one instruction or directive.
    pub fn emit_line(&mut self, line: impl Display) {
        let _ = writeln!(self.text, "\t{line}");
    }
}

/// The operands of a probe that adds 1 to a counter.
pub struct CounterIncrement {
    pub counter: String,
    pub live: RegisterSet,
    /// The induction register of the enclosing loop. A signal handler must find it unchanged at every instruction.
    pub induction_register: Option<Register>,
    /// An unused label, for position-independent addressing.
    pub pc_label: String,
}

/// Emits probes, with the CFI directives for any change of the stack pointer. A `counter` or `timer` is the address
/// expression of a word in the module's counters, to which the emitter adds the thread's base.
pub trait ProbeEmitter {
    /// Emits up to and including the instruction that updates the counter, so that a signal handler that runs the same
    /// code loses no count. Returns whether [`Self::emit_increment_end`] must follow.
    fn emit_increment_start(&self, output: &mut Output, increment: &CounterIncrement) -> bool;

    /// Restores what [`Self::emit_increment_start`] saved.
    fn emit_increment_end(&self, output: &mut Output, increment: &CounterIncrement);

    /// Adds `register` to `counter`, or subtracts it if `sign` is negative.
    fn emit_register_add(&self, output: &mut Output, counter: &str, register: Register, sign: i64);

    /// Calls `hook` and preserves all registers and flags. `arguments` are address expressions.
    fn emit_hook_call(&self, output: &mut Output, hook: Hook, arguments: &[String]);

    /// Branches to `target` unless the owner of the current thread slot can be read. Clobbers the flags.
    fn emit_mapped_check(&self, output: &mut Output, target: &str);

    /// Branches to `target` unless the thread owns the current thread slot. Valid only at a compiled function's entry.
    fn emit_owner_check(&self, output: &mut Output, live: RegisterSet, target: &str);

    /// Decrements the sample countdown of `timer`, and branches to `target` if it becomes negative.
    fn emit_countdown_check(&self, output: &mut Output, timer: &str, target: &str);

    /// Branches to `target` if `timer` is timing the loop entry of the current stack frame.
    fn emit_timed_entry_check(&self, output: &mut Output, timer: &str, target: &str);

    fn emit_jump(&self, output: &mut Output, target: &str);
}
