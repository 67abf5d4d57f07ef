/* x86-64. A thread's counters are addressed through %gs. */
#pragma once

enum { DWARF_FRAME_POINTER = 6, DWARF_STACK_POINTER = 7, DWARF_REGISTER_COUNT = 17 };

#define HAS_IR_LEVEL
#define PROBE_COST_FACTOR 1

/* clang-format off */
/* Whenever the return address is not published, it is on top of the stack. */
#define TRAMPOLINE_BODY \
    TRAMPOLINE_FENCE \
    " .if \\publishes\n pushq (%rsp)\n .cfi_adjust_cfa_offset 8\n" \
    " popq %gs:" PUBLISHED_ADDRESS "(%rip)\n .cfi_adjust_cfa_offset -8\n .endif\n" \
    " pushq %rbp\n .cfi_adjust_cfa_offset 8\n .cfi_offset %rbp, -16\n movq %rsp, %rbp\n .cfi_def_cfa_register %rbp\n" \
    " pushfq\n .irp r, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11\n pushq %\\r\n .endr\n" \
    " andq $-16, %rsp\n cld\n movq 8(%rbp), %rdi\n leaq 144(%rbp), %rsi\n call \\handler\n leaq -80(%rbp), %rsp\n" \
    " .irp r, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax\n popq %\\r\n .endr\n popfq\n" \
    " popq %rbp\n .cfi_def_cfa %rsp, 8\n .cfi_restore %rbp\n" \
    " .if \\publishes\n movq $0, %gs:" PUBLISHED_ADDRESS "(%rip)\n .endif\n" \
    TRAMPOLINE_FENCE

/* `argument` must be a static variable. */
#define CALL_HOOK(symbol, argument) \
    __asm__ volatile("leaq -128(%%rsp), %%rsp\n call " symbol "\n nopl %0\n leaq 128(%%rsp), %%rsp" \
                     : : "m"(argument) : "memory")
/* clang-format on */

/* Where the trampoline saved these registers, in words from the probe's stack pointer. */
enum { SAVED_RAX = -20, SAVED_RDI = -24 };

/* Returns one of the first four arguments of a hook that was called as a C function. */
static inline uintptr_t get_call_argument(const long *stack, int index) { return (uintptr_t)stack[SAVED_RDI + index]; }

static inline struct syscall_arguments get_syscall_instruction_arguments(const long *stack) {
    return (struct syscall_arguments){stack[SAVED_RAX], {stack[SAVED_RDI], stack[SAVED_RDI + 1], stack[SAVED_RDI + 2]}};
}

static inline struct syscall_arguments get_syscall_function_arguments(const long *stack) {
    const long *saved = stack + SAVED_RDI;
    return (struct syscall_arguments){saved[0], {saved[1], saved[2], saved[3]}};
}

static inline uintptr_t read_slot_word(const void *word) {
    uintptr_t value;
    __asm__ volatile("movq %%gs:(%1), %0" : "=r"(value) : "r"(word) : "memory");
    return value;
}
