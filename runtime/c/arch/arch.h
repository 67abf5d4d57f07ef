/* What the runtime needs of an instruction set. Each one's header also defines:
 *   - HAS_ASSEMBLY_LEVEL and HAS_IR_LEVEL, for the kinds of probes that it has;
 *   - PROBE_COST_FACTOR, the cost of a probe relative to one in x86-64 code;
 *   - MAX_PAGE_BYTES, HAS_ATOMIC_INCREMENT, HAS_THREAD_LOCAL_BASE, HAS_SLOW_CLOCK and CLOCK_NAME;
 *   - DWARF_STACK_POINTER, DWARF_FRAME_POINTER and DWARF_REGISTER_COUNT, and DWARF_LINK_REGISTER if calls use one;
 *   - TRAMPOLINE_BODY, the assembly code of a hook, and CALL_..._HOOK, which call hooks as probes do. */
#pragma once
#include "../core/records.h"

/* The registers that can hold a loop's induction variable. */
enum { INDUCTION_REGISTER_COUNT = 16 };

/* The size of `struct slot_header`, and the offset of its `return_address`, for assembly code. */
#define SLOT_HEADER_BYTES (3 * __SIZEOF_POINTER__)
#define RETURN_ADDRESS_OFFSET (2 * __SIZEOF_POINTER__)

/* Labels in hooks.c. The first pair encloses the hooks that publish their return address. */
extern HIDDEN char instrcc_hooks[], instrcc_hooks_end[], instrcc_text[], instrcc_text_end[];

/* A call that a probe precedes: of the kernel, or of the C library's `syscall` or `prctl`. */
struct syscall_arguments {
    long number; /* for `prctl`, its operation */
    long values[3];
};

/* An expression over counters that grows by 1 with each iteration of a loop. */
struct trip_count_expression {
    const u8 *terms; /* their number, then each trip_count_term; NULL if the loop has no expression */
    i32 offset;
};

/* A string, in the words that cpuid returns. */
struct processor_name {
    u32 words[13];
};

/* The compiler also emits calls of these three. The program's own may be instrumented, or use vector registers. */
INTERNAL USED void *copy_bytes(void *destination, const void *source, size_t size) __asm__("memcpy");
/* The compiler calls it to assign a struct, so the two ranges are equal or disjoint. */
INTERNAL USED void *assign_bytes(void *destination, const void *source, size_t size) __asm__("memmove");
INTERNAL USED void *fill_bytes(void *destination, int byte, size_t size) __asm__("memset");

/* Calls `function` from a hook, where the vector registers may hold the program's values. */
INTERNAL void call_with_vectors_saved(void (*function)(void *), void *argument);
/* Executes a chain of dependent additions, each of which takes one cycle on every core. */
INTERNAL void run_dependency_chain(size_t hundreds);
INTERNAL void get_processor_name(struct processor_name *name);
/* Returns the family, model and stepping, or 0. */
INTERNAL u32 get_processor_signature(void);
/* Returns the target of the direct call that returns to `return_address`, or 0. */
INTERNAL uintptr_t find_call_target(uintptr_t return_address);
/* If the instruction at `pc` is in a thunk that reads the program counter, returns the thunk's start. Otherwise 0. */
INTERNAL uintptr_t find_pc_thunk(uintptr_t pc);
/* If `pc` is inside a counter update that a signal handler could race with, returns its start. Otherwise `pc`. */
INTERNAL uintptr_t find_increment_start(uintptr_t pc);

static inline u64 read_timestamp_counter(void);
/* Waits for earlier instructions to finish, and holds later ones back. */
static inline u64 read_timestamp_counter_fenced(void);
/* Reads the calling thread's copy of `word`, which is among a module's counters. */
static inline uintptr_t read_slot_word(const void *word);
/* `stack` is a handler's second argument, in a hook that precedes a call of `syscall` or `prctl`. */
static inline struct syscall_arguments get_syscall_function_arguments(const long *stack);
/* Removes the pointer authentication code from a return address. */
static inline uintptr_t strip_pointer_signature(uintptr_t address);
static inline real compute_square_root(real value);

#if defined __x86_64__ || defined __i386__
#include "x86/common.h"
#else
#include "risc/common.h"
#endif
