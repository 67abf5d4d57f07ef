//! The runtime's entry points, and the symbols that probes access directly.

/// Holds the thread pointer of the thread that owns the current thread slot. The name is what a linker prints
/// when the runtime is missing.
pub const OWNER_SYMBOL: &str = "__instrcc_2_runtime_is_missing__link_with_instrcc";
/// A word that is 0 until [`OWNER_SYMBOL`] can be read through the base of every thread. A library's function may be
/// called before its constructor has run.
pub const MAPPED_SYMBOL: &str = "__instrcc_2_runtime_is_not_linked__link_with_instrcc";
/// On targets without a segment register: the thread-local offset of the current thread slot.
pub const SLOT_BASE_SYMBOL: &str = "__instrcc_base";
/// The functions of the C library that the runtime's `interposition.c` defines.
pub const INTERPOSED_FUNCTIONS: [&str; 9] = [
    "sigaction",
    "signal",
    "bsd_signal",
    "sysv_signal",
    "__sysv_signal",
    "siginterrupt",
    "sigaltstack",
    "_exit",
    "_Exit",
];

/// These end the process or replace it without running destructors. The runtime interposes `_exit` itself.
const EXEC_FUNCTIONS: [&str; 10] =
    ["execl", "execle", "execlp", "execv", "execve", "execveat", "execvp", "execvpe", "fexecve", "daemon"];

/// The instrumentation levels whose probes call a hook.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HookLevel {
    Assembly,
    Ir,
    Any,
}

/// What a hook's trampoline does besides calling its handler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trampoline {
    /// Nothing: it is called where flow balances.
    Plain,
    /// It publishes its return address, so that a signal handler can tell where the function was interrupted.
    Publishing,
    /// It also serializes execution before and after, so that its cost is constant.
    Fenced,
}

/// How a hook is linked and implemented.
#[derive(Clone, Copy, Debug)]
pub struct HookDefinition {
    pub symbol: &'static str,
    /// The runtime's C function that the trampoline calls.
    pub handler: &'static str,
    pub level: HookLevel,
    pub trampoline: Trampoline,
}

macro_rules! define_hooks {
    ($($(#[doc = $doc:literal])* $hook:ident: $symbol:literal, $handler:ident, $level:ident, $trampoline:ident;)*) => {
        /// An entry point of the runtime. On x86, each preserves all registers and flags.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Hook {
            $($(#[doc = $doc])* $hook,)*
        }

        /// The definition of each [`Hook`], in order.
        pub const HOOKS: &[HookDefinition] = &[$(HookDefinition {
            symbol: concat!("__instrcc_", $symbol),
            handler: stringify!($handler),
            level: HookLevel::$level,
            trampoline: Trampoline::$trampoline,
        }),*];
    };
}

define_hooks! {
    /// Precedes a call of the C library's `syscall`, which may end the process or install a seccomp filter.
    SystemFunction: "system_function", handle_syscall_function, Any, Plain;
    /// Precedes a call of `prctl`, which may install a seccomp filter.
    BeforePrctl: "before_prctl", handle_prctl_function, Any, Plain;
    /// Precedes a call of libseccomp's `seccomp_load`.
    BeforeSeccompLoad: "before_seccomp_load", handle_libseccomp_load, Any, Plain;
    /// Precedes a call of `clone`, whose child does not run the handlers of `pthread_atfork`.
    BeforeClone: "before_clone", handle_clone_function, Any, Plain;
    /// Follows a call that may have forked without running the handlers of `pthread_atfork`.
    AfterFork: "forked", handle_possible_fork, Any, Plain;
    /// Acquires a thread slot for the calling thread.
    AcquireSlot: "claim", handle_external_entry, Any, Plain;
    /// The same in an ifunc resolver, where there may be no thread pointer yet.
    Resolver: "resolver", handle_ifunc_resolver, Assembly, Plain;
    /// The program starts here, and may have no C library to run the runtime's constructor.
    Start: "start", handle_program_start, Assembly, Plain;
    /// Precedes a system call instruction, which may end the process.
    SystemCall: "system_call", handle_syscall_instruction, Assembly, Plain;
    /// Starts timing a loop entry, after the probe has counted the loop's sample countdown below 0.
    TimeEntry: "time_entry", handle_timed_entry, Assembly, Publishing;
    /// Decrements the sample countdown itself, and starts timing the entry if it expires.
    CountDownEntry: "pass_gate", handle_loop_entry, Assembly, Publishing;
    /// Stops timing a loop entry, if this is the one being timed.
    TimeExit: "time_exit", handle_loop_exit, Assembly, Publishing;
    /// Starts charging time to a block.
    Label: "label", handle_label, Assembly, Fenced;
    /// Starts charging time to uninstrumented code.
    LeaveLabel: "leave_label", handle_library_call, Any, Fenced;
    /// Precedes a call that may end the process without running its destructors.
    BeforeExec: "leaving", handle_exec, Any, Plain;
    /// The thread may be cancelled at any instruction from here on.
    AsyncCancellation: "cancellable", handle_async_cancellation, Any, Publishing;
    /// Starts timing a loop entry. The hooks for IR take their operands as a C function does.
    EnterLoop: "enter_loop", handle_ir_timed_entry, Ir, Publishing;
    /// Stops timing a loop entry.
    ExitLoop: "exit_loop", handle_ir_loop_exit, Ir, Publishing;
    /// Starts charging time to a block.
    OpenLabel: "open_label", handle_ir_label, Ir, Fenced;
}

impl Hook {
    /// Returns the hook that must precede a call of the C library's function `callee`.
    pub fn find_before_call(callee: &str) -> Option<Hook> {
        match callee {
            _ if EXEC_FUNCTIONS.contains(&callee) => Some(Hook::BeforeExec),
            "syscall" => Some(Hook::SystemFunction),
            "prctl" => Some(Hook::BeforePrctl),
            "seccomp_load" => Some(Hook::BeforeSeccompLoad),
            "clone" => Some(Hook::BeforeClone),
            "pthread_setcanceltype" => Some(Hook::AsyncCancellation),
            _ => None,
        }
    }

    /// Returns the hook that must follow a call of the C library's function `callee`.
    pub fn find_after_call(callee: &str) -> Option<Hook> {
        matches!(callee, "_Fork" | "syscall").then_some(Hook::AfterFork)
    }

    /// Whether the hook reads the first four arguments of the call that it precedes.
    pub fn reads_call_arguments(self) -> bool {
        matches!(self, Hook::SystemFunction | Hook::BeforePrctl | Hook::BeforeSeccompLoad)
    }

    /// Returns the hidden symbol that probes call.
    pub fn get_symbol(self) -> &'static str {
        HOOKS[self as usize].symbol
    }
}
