/* x86, in both modes. Include it through arch.h. */
#pragma once

enum {
    MAX_PAGE_BYTES = PAGE_BYTES,
    HAS_ATOMIC_INCREMENT = true,
    HAS_THREAD_LOCAL_BASE = false,
    HAS_SLOW_CLOCK = false
};

#define HAS_ASSEMBLY_LEVEL
#define CLOCK_NAME "rdtsc"
#define TRAMPOLINE_FENCE " .if \\is_fenced\n lfence\n .endif\n"
#define PUBLISHED_ADDRESS OWNER_SYMBOL "+" STRINGIFY(RETURN_ADDRESS_OFFSET)

#ifdef __x86_64__
#include "64.h"
#else
#include "32.h"
#endif

#define CALL_LOOP_ENTRY_HOOK(timer) CALL_HOOK(HOOK_SYMBOL_handle_loop_entry, timer)
#define CALL_LOOP_EXIT_HOOK(timer) CALL_HOOK(HOOK_SYMBOL_handle_loop_exit, timer)
#define CALL_LABEL_HOOK(word) CALL_HOOK(HOOK_SYMBOL_handle_label, word)
#define CALL_LIBRARY_HOOK(word) CALL_HOOK(HOOK_SYMBOL_handle_library_call, word)

enum { NOP_BYTES = 7 };

/* An argument of a hook is the operand of a `nopl` at the address that it returns to. */
static inline uintptr_t get_hook_argument(const u8 *nop) {
    typedef i32 __attribute__((aligned(1), may_alias)) unaligned_i32;
    return (uintptr_t)(nop + NOP_BYTES + *(const unaligned_i32 *)(nop + 3));
}

/* If the loop has an expression, two more arguments follow: its terms, and their address plus its offset. */
static inline struct trip_count_expression get_hook_trip_count(const u8 *return_address) {
    const u8 *nop = return_address + NOP_BYTES;
    if (nop[0] != 0x0f || nop[1] != 0x1f || nop[2] != 0x05) return (struct trip_count_expression){NULL, 0};
    uintptr_t terms = get_hook_argument(nop);
    return (struct trip_count_expression){(const u8 *)terms, (i32)(get_hook_argument(nop + NOP_BYTES) - terms)};
}

static inline u64 read_timestamp_counter(void) { return __builtin_ia32_rdtsc(); }

static inline u64 read_timestamp_counter_fenced(void) {
    u32 low, high;
    __asm__ volatile("lfence\n rdtsc\n lfence" : "=a"(low), "=d"(high) : : "memory");
    return (u64)high << 32 | low;
}

static inline uintptr_t strip_pointer_signature(uintptr_t address) { return address; }

static inline real compute_square_root(real value) {
    __asm__("fsqrt" : "+t"(value));
    return value;
}
