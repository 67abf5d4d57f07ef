//! Selects the cases that also run with probes in LLVM IR. clang builds them at their last optimization level.

/// An instrumentation level and a target architecture.
pub struct Backend {
    pub level: &'static str,
    /// A foreign architecture, whose programs run under qemu-user. `None` is the host.
    pub architecture: Option<&'static str>,
    /// Space-separated file stems.
    pub case_names: &'static str,
}

/// Omits the cases that test only the runtime, which their assembly-level builds cover.
const IR_CASES: &str = "asm_goto before_and_after_main computed_goto coroutines counted_loops end_in_callee exceptions \
    fork_unannounced irreducible jump_tables longjmp loop_shapes shared_library signal_returns \
    static_resolver tail_calls thread_exit threads threads_openmp vectorized weak_definitions";
const SOURCE_LEVEL_CASES: &str = "computed_goto counted_loops exceptions longjmp tail_calls";
const EMULATED_CASES: &str = "counted_loops exceptions fork shared_library threads";

pub const BACKENDS: [Backend; 4] = [
    Backend { level: "ir", architecture: None, case_names: IR_CASES },
    Backend { level: "source", architecture: None, case_names: SOURCE_LEVEL_CASES },
    Backend { level: "ir", architecture: Some("aarch64"), case_names: EMULATED_CASES },
    Backend { level: "ir", architecture: Some("riscv64"), case_names: EMULATED_CASES },
];

impl Backend {
    pub fn format_name(&self) -> String {
        format!("{}-{}", self.level, self.architecture.unwrap_or("x86_64"))
    }

    pub fn has_case(&self, case: &str) -> bool {
        self.case_names.split_whitespace().any(|name| name == case)
    }

    pub fn get_target_option(&self) -> Option<String> {
        self.architecture.map(|architecture| format!("--target={architecture}-linux-gnu"))
    }

    pub fn get_emulator_command(&self) -> Option<String> {
        self.architecture.map(|architecture| format!("qemu-{architecture} -L /usr/{architecture}-linux-gnu"))
    }
}
