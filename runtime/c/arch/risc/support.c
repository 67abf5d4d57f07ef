/* The functions of arch.h for AArch64 and RISC-V. */
#include "../arch.h"

#if defined __aarch64__ || defined __riscv
USED __thread uintptr_t thread_slot_base __attribute__((tls_model("initial-exec")));

/* The empty asm statements keep the compiler from turning these loops into recursive calls. */
void *copy_bytes(void *destination, const void *source, size_t size) {
    for (size_t i = 0; i < size; i++) {
        ((u8 *)destination)[i] = ((const u8 *)source)[i];
        __asm__("" : "+r"(i));
    }
    return destination;
}

void *assign_bytes(void *destination, const void *source, size_t size) { return copy_bytes(destination, source, size); }

void *fill_bytes(void *destination, int byte, size_t size) {
    for (size_t i = 0; i < size; i++) {
        ((u8 *)destination)[i] = (u8)byte;
        __asm__("" : "+r"(i));
    }
    return destination;
}

/* The calling convention already covers the vector registers. */
void call_with_vectors_saved(void (*function)(void *), void *argument) { function(argument); }

void run_dependency_chain(size_t hundreds) {
    size_t sum = 1;
    __asm__ volatile(ADDITION_CHAIN : "+r"(sum), "+r"(hundreds) : : "cc");
}

void get_processor_name(struct processor_name *name) { copy_bytes(name, PROCESSOR_NAME, sizeof PROCESSOR_NAME); }

u32 get_processor_signature(void) { return 0; }

/* Calls are not decoded, so the stack of a sleeping thread ends at a frame that needs the frame pointer. */
uintptr_t find_call_target(uintptr_t return_address) { return (void)return_address, 0; }

uintptr_t find_pc_thunk(uintptr_t pc) { return (void)pc, 0; }

/* A counter update is a load, an addition and a store, recognized by their opcodes and scratch register. */
uintptr_t find_increment_start(uintptr_t pc) {
    typedef u32 __attribute__((aligned(2), may_alias)) instruction;
    static const struct {
        u32 mask, bits;
    } pattern[3] = INCREMENT_PATTERN;
    for (int executed_count = 1; executed_count < 3; executed_count++) {
        const instruction *start = (const instruction *)pc - executed_count;
        int index = 0;
        while (index < 3 && (start[index] & pattern[index].mask) == pattern[index].bits) index++;
        if (index == 3) return (uintptr_t)start;
    }
    return pc;
}
#endif
