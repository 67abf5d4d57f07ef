/* Linux on x86-64. The C library has %fs, and the runtime %gs. */
#include "../cpu.h"

#ifdef __x86_64__
#include "../../../core/process.h"

#include <asm/prctl.h>

/* Unwinders recognize a signal frame by these exact bytes, and debuggers by the name __restore_rt. */
/* clang-format off */
__asm__(".text\n nop\n .p2align 4\n"
        ASM_LABEL(instrcc_return_from_signal) "__restore_rt:\n movq $" STRINGIFY(SYS_rt_sigreturn) ", %rax\n syscall\n"
        ASM_LABEL(instrcc_clone) " movq %rcx, %r9\n movl $" STRINGIFY(SYS_clone) ", %eax\n syscall\n"
        " testl %eax, %eax\n jz 1f\n ret\n"
        "1: movq %r9, %rdi\n call *%rdx\n movl $" STRINGIFY(SYS_exit) ", %eax\n xorl %edi, %edi\n syscall\n"
        ASM_LABEL(instrcc_call_on_stack) " .cfi_startproc\n pushq %rbp\n .cfi_def_cfa_offset 16\n .cfi_offset %rbp, -16\n"
        " movq %rsp, %rbp\n .cfi_def_cfa_register %rbp\n movq %rdx, %rsp\n call *%rsi\n"
        " leave\n .cfi_def_cfa %rsp, 8\n ret\n .cfi_endproc\n");
/* clang-format on */

inline long invoke_syscall(long number, long a, long b, long c, long d, long e, long f) {
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

uintptr_t request_from_valgrind(const uintptr_t words[6]) {
    uintptr_t result = 0;
    __asm__ volatile(".irp count, 3, 13, 61, 51\n rolq $\\count, %%rdi\n .endr\n xchgq %%rbx, %%rbx"
                     : "+d"(result)
                     : "a"(words)
                     : "cc", "memory");
    return result;
}

inline uintptr_t get_thread_pointer(void) {
    uintptr_t pointer;
    __asm__ volatile("movq %%fs:0, %0" : "=r"(pointer));
    return pointer;
}

bool set_temporary_thread_pointer(const uintptr_t *block) {
    uintptr_t pointer = 0;
    return !SYSCALL(arch_prctl, ARCH_GET_FS, &pointer) && !pointer && !SYSCALL(arch_prctl, ARCH_SET_FS, block);
}

/* The system call refuses a negative base, and a sandbox may refuse it altogether. */
bool set_slot_base(uintptr_t base) {
    enum { HAS_FSGSBASE = 2 };
    if (!SYSCALL(arch_prctl, ARCH_SET_GS, base)) return true;
    if (process->os.capabilities & HAS_FSGSBASE) __asm__ volatile("wrgsbase %0" : : "r"(base) : "memory");
    return process->os.capabilities & HAS_FSGSBASE;
}

uintptr_t get_slot_base_offset(void) { return 0; }

void replace_active_signal_stack(const stack_t *stack) {
    long number = SYS_sigaltstack;
    __asm__ volatile("movq %%rsp, %%r8\n xorl %%esp, %%esp\n syscall\n movq %%r8, %%rsp"
                     : "+a"(number)
                     : "D"(stack), "S"(0L)
                     : "rcx", "r8", "r11", "memory");
}

uintptr_t get_context_pc(const ucontext_t *context) { return (uintptr_t)context->uc_mcontext.gregs[REG_RIP]; }

void set_context_pc(ucontext_t *context, uintptr_t pc) { context->uc_mcontext.gregs[REG_RIP] = (greg_t)pc; }

uintptr_t get_context_register(const ucontext_t *context, int number) {
    static const u8 indices[INDUCTION_REGISTER_COUNT] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                                         REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                                         REG_R12, REG_R13, REG_R14, REG_R15};
    return (uintptr_t)context->uc_mcontext.gregs[indices[number]];
}

uintptr_t get_context_dwarf_register(const ucontext_t *context, int number) {
    static const u8 encodings[] = {0, 2, 1, 3, 6, 7, 5, 4};
    if (number == DWARF_REGISTER_COUNT - 1) return get_context_pc(context);
    return get_context_register(context, number < 8 ? encodings[number] : number);
}

uintptr_t get_context_return_address(const ucontext_t *context) {
    return *(const uintptr_t *)context->uc_mcontext.gregs[REG_RSP];
}

const ucontext_t *get_handler_context(const ucontext_t *context) {
    return (const ucontext_t *)context->uc_mcontext.gregs[REG_RDX];
}
#endif
