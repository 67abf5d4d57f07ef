/* AArch64 and RISC-V. Include it through arch.h. They have probes only in IR, which call a hook as a C function.
 * A thread's counters are at the module's counters plus a thread-local offset. */
#pragma once

enum { MAX_PAGE_BYTES = 64 << 10, HAS_ATOMIC_INCREMENT = false, HAS_THREAD_LOCAL_BASE = true, HAS_SLOW_CLOCK = true };

#define HAS_IR_LEVEL
#define PROBE_COST_FACTOR 2
#define PUBLISHED_OFFSET STRINGIFY(RETURN_ADDRESS_OFFSET)

extern HIDDEN __thread uintptr_t thread_slot_base __asm__(SLOT_BASE_SYMBOL) __attribute__((tls_model("initial-exec")));

#ifdef __aarch64__
#include "aarch64.h"
#else
#include "riscv64.h"
#endif

extern HIDDEN void call_timed_entry_hook(void *timer, uintptr_t frame, const u8 *terms,
                                         long offset) __asm__(HOOK_SYMBOL_handle_ir_timed_entry);
extern HIDDEN void call_loop_exit_hook(void *timer, uintptr_t frame, const u8 *terms,
                                       long offset) __asm__(HOOK_SYMBOL_handle_ir_loop_exit);
extern HIDDEN void call_label_hook(void *word) __asm__(HOOK_SYMBOL_handle_ir_label);
extern HIDDEN void call_library_hook(void) __asm__(HOOK_SYMBOL_handle_library_call);

#define CALL_LOOP_ENTRY_HOOK(timer) ((timer).sample_countdown--, call_timed_entry_hook(&(timer), 1, NULL, 0))
#define CALL_LOOP_EXIT_HOOK(timer) call_loop_exit_hook(&(timer), 1, NULL, 0)
#define CALL_LABEL_HOOK(word) call_label_hook(&(word))
#define CALL_LIBRARY_HOOK(word) call_library_hook()

/* Returns one of the four arguments of a hook, which its trampoline stored at `stack`. */
static inline uintptr_t get_call_argument(const long *stack, int index) { return (uintptr_t)stack[index]; }

static inline struct syscall_arguments get_syscall_function_arguments(const long *stack) {
    return (struct syscall_arguments){stack[0], {stack[1], stack[2], stack[3]}};
}

static inline uintptr_t read_slot_word(const void *word) {
    return *(const volatile uintptr_t *)((uintptr_t)word + thread_slot_base);
}

static inline u64 read_timestamp_counter_fenced(void) {
    __asm__ volatile(FENCE_INSTRUCTION : : : "memory");
    u64 count = read_timestamp_counter();
    __asm__ volatile(FENCE_INSTRUCTION : : : "memory");
    return count;
}
