/* 32-bit x86. A thread's counters are addressed through %fs. */
#pragma once

enum { DWARF_STACK_POINTER = 4, DWARF_FRAME_POINTER = 5, DWARF_REGISTER_COUNT = 9 };

#define PROBE_COST_FACTOR 4

/* During the call, the frame address is read from the stack and not from %ebp. clang's unwind rules keep naming the
 * slot of a register that a function has popped, and without a red zone a signal frame overwrites that slot. */
#define CFA_IS_AT_ESP_PLUS_8 " .cfi_escape 0x0f, 3, 0x74, 8, 0x06\n"

/* clang-format off */
/* get_context_return_address recognizes the first two instructions and the last. */
#define TRAMPOLINE_BODY \
    " pushl %ebp\n .cfi_adjust_cfa_offset 4\n .cfi_offset %ebp, -8\n movl %esp, %ebp\n .cfi_def_cfa_register %ebp\n" \
    TRAMPOLINE_FENCE \
    " pushfl\n .irp r, eax, ebx, ecx, edx\n pushl %\\r\n .endr\n .cfi_offset %ebx, -20\n" \
    " .if \\publishes\n call 1f\n1: popl %ebx\n addl $" PUBLISHED_ADDRESS "-1b, %ebx\n" \
    " movl 4(%ebp), %eax\n movl %eax, %fs:(%ebx)\n .endif\n" \
    " andl $-16, %esp\n subl $4, %esp\n leal 8(%ebp), %eax\n pushl %eax\n" \
    " leal 136(%ebp), %eax\n pushl %eax\n pushl 4(%ebp)\n" CFA_IS_AT_ESP_PLUS_8 " cld\n call \\handler\n .cfi_def_cfa %ebp, 8\n" \
    " .if \\publishes\n movl $0, %fs:(%ebx)\n .endif\n" \
    " leal -20(%ebp), %esp\n .irp r, edx, ecx, ebx, eax\n popl %\\r\n .endr\n .cfi_restore %ebx\n popfl\n" \
    TRAMPOLINE_FENCE \
    " popl %ebp\n .cfi_def_cfa %esp, 4\n .cfi_restore %ebp\n"

/* `argument` must be a static variable. */
#define CALL_HOOK(symbol, argument) \
    __asm__ volatile("leal -128(%%esp), %%esp\n call " symbol "\n" \
                     " .byte 0x0f, 0x1f, 0x05\n .long " #argument "-.-4\n leal 128(%%esp), %%esp" : : : "memory")
/* clang-format on */

/* A segment register that was never loaded holds 0, and an access through it faults. */
#define READ_SELECTOR(segment) \
    __extension__({ \
        u32 selector; \
        __asm__ volatile("movl %%" #segment ", %0" : "=r"(selector)); \
        selector & 0xffff; \
    })

/* Where the trampoline saved these registers, in words from the probe's stack pointer. */
enum { SAVED_EAX = -36, SAVED_EBX = -37, SAVED_ECX = -38, SAVED_EDX = -39 };

static inline struct syscall_arguments get_syscall_instruction_arguments(const long *stack) {
    return (struct syscall_arguments){stack[SAVED_EAX], {stack[SAVED_EBX], stack[SAVED_ECX], stack[SAVED_EDX]}};
}

static inline struct syscall_arguments get_syscall_function_arguments(const long *stack) {
    return (struct syscall_arguments){stack[0], {stack[1], stack[2], stack[3]}};
}

static inline uintptr_t read_slot_word(const void *word) {
    uintptr_t value = 0;
    if (READ_SELECTOR(fs)) __asm__ volatile("movl %%fs:(%1), %0" : "=r"(value) : "r"(word) : "memory");
    return value;
}
