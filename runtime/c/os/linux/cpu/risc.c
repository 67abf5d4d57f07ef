/* Linux on AArch64 and 64-bit RISC-V. */
#include "../cpu.h"

#ifdef __aarch64__
/* clang-format off */
__asm__(".text\n" ASM_LABEL(instrcc_return_from_signal) " brk 0\n"
        ASM_LABEL(instrcc_clone) " mov x8, " STRINGIFY(SYS_clone) "\n svc 0\n cbz x0, 1f\n ret\n"
        "1: mov x0, x3\n blr x2\n mov x0, 0\n mov x8, " STRINGIFY(SYS_exit) "\n svc 0\n"
        ASM_LABEL(instrcc_call_on_stack) " .cfi_startproc\n stp x29, x30, [sp, -16]!\n mov x29, sp\n"
        " .cfi_def_cfa x29, 16\n .cfi_offset x29, -16\n .cfi_offset x30, -8\n mov sp, x2\n blr x1\n"
        " mov sp, x29\n ldp x29, x30, [sp], 16\n ret\n .cfi_endproc\n");
/* clang-format on */

inline long invoke_syscall(long number, long a, long b, long c, long d, long e, long f) {
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = f;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
    return x0;
}

#define CONTEXT_PC uc_mcontext.pc
enum { RETURN_ADDRESS_REGISTER = 30, THIRD_ARGUMENT_REGISTER = 2 };

uintptr_t get_context_dwarf_register(const ucontext_t *context, int number) {
    return number == DWARF_STACK_POINTER ? context->uc_mcontext.sp : context->uc_mcontext.regs[number];
}
#endif

#ifdef __riscv
/* clang-format off */
__asm__(".text\n" ASM_LABEL(instrcc_return_from_signal) " unimp\n"
        ASM_LABEL(instrcc_clone) " li a7, " STRINGIFY(SYS_clone) "\n ecall\n beqz a0, 1f\n ret\n"
        "1: mv a0, a3\n jalr a2\n li a0, 0\n li a7, " STRINGIFY(SYS_exit) "\n ecall\n"
        ASM_LABEL(instrcc_call_on_stack) " .cfi_startproc\n addi sp, sp, -16\n sd s0, 0(sp)\n sd ra, 8(sp)\n mv s0, sp\n"
        " .cfi_def_cfa s0, 16\n .cfi_offset s0, -16\n .cfi_offset ra, -8\n mv sp, a2\n jalr a1\n"
        " mv sp, s0\n ld s0, 0(sp)\n ld ra, 8(sp)\n addi sp, sp, 16\n ret\n .cfi_endproc\n");
/* clang-format on */

inline long invoke_syscall(long number, long a, long b, long c, long d, long e, long f) {
    register long a7 __asm__("a7") = number, a0 __asm__("a0") = a, a1 __asm__("a1") = b, a2 __asm__("a2") = c;
    register long a3 __asm__("a3") = d, a4 __asm__("a4") = e, a5 __asm__("a5") = f;
    __asm__ volatile("ecall" : "+r"(a0) : "r"(a7), "r"(a1), "r"(a2), "r"(a3), "r"(a4), "r"(a5) : "memory");
    return a0;
}

/* The kernel saves it at the index of the zero register. */
#define CONTEXT_PC uc_mcontext.__gregs[0]
enum { RETURN_ADDRESS_REGISTER = 1, THIRD_ARGUMENT_REGISTER = 12 };

uintptr_t get_context_dwarf_register(const ucontext_t *context, int number) {
    return number ? context->uc_mcontext.__gregs[number] : 0;
}
#endif

#if defined __aarch64__ || defined __riscv
uintptr_t request_from_valgrind(const uintptr_t words[6]) { return (void)words, 0; }

inline uintptr_t get_thread_pointer(void) { return (uintptr_t)__builtin_thread_pointer(); }

bool set_slot_base(uintptr_t base) {
    thread_slot_base = base;
    return true;
}

uintptr_t get_slot_base_offset(void) { return (uintptr_t)&thread_slot_base - get_thread_pointer(); }

uintptr_t get_context_pc(const ucontext_t *context) { return context->CONTEXT_PC; }

void set_context_pc(ucontext_t *context, uintptr_t pc) { context->CONTEXT_PC = pc; }

uintptr_t get_context_register(const ucontext_t *context, int number) { return (void)context, (void)number, 0; }

uintptr_t get_context_return_address(const ucontext_t *context) {
    return get_context_dwarf_register(context, RETURN_ADDRESS_REGISTER);
}

const ucontext_t *get_handler_context(const ucontext_t *context) {
    return (const ucontext_t *)get_context_dwarf_register(context, THIRD_ARGUMENT_REGISTER);
}
#endif
