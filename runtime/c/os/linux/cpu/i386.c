/* Linux on 32-bit x86. The C library has %gs, and the runtime %fs. */
#include "../cpu.h"

#ifdef __i386__
#include <asm/ldt.h>

/* The last argument goes in the frame pointer, so this function needs its own unwind rules. */
extern HIDDEN long instrcc_syscall(long number, long a, long b, long c, long d, long e, long f);

/* clang-format off */
__asm__(".text\ninstrcc_syscall:\n .cfi_startproc\n"
        " .irp r, ebx, esi, edi, ebp\n pushl %\\r\n .cfi_adjust_cfa_offset 4\n .cfi_rel_offset %\\r, 0\n .endr\n"
        " movl 20(%esp), %eax\n movl 24(%esp), %ebx\n movl 28(%esp), %ecx\n movl 32(%esp), %edx\n"
        " movl 36(%esp), %esi\n movl 40(%esp), %edi\n movl 44(%esp), %ebp\n int $0x80\n"
        " .irp r, ebp, edi, esi, ebx\n popl %\\r\n .cfi_adjust_cfa_offset -4\n .cfi_restore %\\r\n .endr\n"
        " ret\n .cfi_endproc\n"
        ASM_LABEL(instrcc_return_from_signal) " ud2\n"
        ASM_LABEL(instrcc_clone) " pushl %ebx\n pushl %esi\n"
        " movl 12(%esp), %ebx\n movl 16(%esp), %ecx\n movl 20(%esp), %esi\n movl 24(%esp), %edx\n"
        " movl $" STRINGIFY(SYS_clone) ", %eax\n int $0x80\n testl %eax, %eax\n jz 1f\n popl %esi\n popl %ebx\n ret\n"
        "1: subl $12, %esp\n pushl %edx\n call *%esi\n"
        " movl $" STRINGIFY(SYS_exit) ", %eax\n xorl %ebx, %ebx\n int $0x80\n"
        ASM_LABEL(instrcc_call_on_stack) " .cfi_startproc\n pushl %ebp\n .cfi_def_cfa_offset 8\n .cfi_offset %ebp, -8\n"
        " movl %esp, %ebp\n .cfi_def_cfa_register %ebp\n movl 16(%ebp), %esp\n subl $12, %esp\n pushl 8(%ebp)\n"
        " call *12(%ebp)\n leave\n .cfi_def_cfa %esp, 4\n ret\n .cfi_endproc\n");
/* clang-format on */

inline long invoke_syscall(long number, long a, long b, long c, long d, long e, long f) {
    return instrcc_syscall(number, a, b, c, d, e, f);
}

uintptr_t request_from_valgrind(const uintptr_t words[6]) {
    uintptr_t result = 0;
    __asm__ volatile(".irp count, 3, 13, 29, 19\n roll $\\count, %%edi\n .endr\n xchgl %%ebx, %%ebx"
                     : "+d"(result)
                     : "a"(words)
                     : "cc", "memory");
    return result;
}

STATIC_DATA const uintptr_t *temporary_control_block;

inline uintptr_t get_thread_pointer(void) {
    uintptr_t pointer = temporary_control_block ? *temporary_control_block : 0;
    if (READ_SELECTOR(gs)) __asm__ volatile("movl %%gs:0, %0" : "=r"(pointer));
    return pointer;
}

bool set_temporary_thread_pointer(const uintptr_t *block) {
    if (READ_SELECTOR(gs)) return false;
    temporary_control_block = block;
    if (!READ_SELECTOR(fs)) __asm__ volatile("movl %0, %%fs" : : "r"(READ_SELECTOR(ds)));
    return true;
}

/* A new thread inherits its parent's segment descriptor, and modifies its own copy. */
bool set_slot_base(uintptr_t base) {
    bool has_descriptor = READ_SELECTOR(fs) && READ_SELECTOR(fs) != READ_SELECTOR(ds);
    struct user_desc segment = {.entry_number = has_descriptor ? READ_SELECTOR(fs) >> 3 : ~0U,
                                .base_addr = base,
                                .limit = 0xfffff,
                                .seg_32bit = 1,
                                .limit_in_pages = 1,
                                .useable = 1};
    bool is_set = SYSCALL(set_thread_area, &segment) == 0;
    __asm__ volatile("movl %0, %%fs" : : "r"(is_set ? segment.entry_number << 3 | 3 : READ_SELECTOR(ds)));
    return is_set;
}

uintptr_t get_slot_base_offset(void) { return 0; }

uintptr_t get_context_pc(const ucontext_t *context) { return (uintptr_t)context->uc_mcontext.gregs[REG_EIP]; }

void set_context_pc(ucontext_t *context, uintptr_t pc) { context->uc_mcontext.gregs[REG_EIP] = (greg_t)pc; }

/* The kernel saves them in the reverse of their order in the instruction encoding. */
uintptr_t get_context_register(const ucontext_t *context, int number) {
    return number < 8 ? (uintptr_t)context->uc_mcontext.gregs[REG_EAX - number] : 0;
}

uintptr_t get_context_dwarf_register(const ucontext_t *context, int number) {
    return number < 8 ? get_context_register(context, number) : get_context_pc(context);
}

uintptr_t get_context_return_address(const ucontext_t *context) {
    const u8 *code = (const u8 *)get_context_pc(context);
    const uintptr_t *stack = (const uintptr_t *)context->uc_mcontext.gregs[REG_ESP];
    const uintptr_t *frame = (const uintptr_t *)context->uc_mcontext.gregs[REG_EBP];
    bool is_push_or_return = code[0] == 0x55 || code[0] == 0xc3, is_frame_setup = code[0] == 0x89 && code[1] == 0xe5;
    return is_push_or_return ? stack[0] : is_frame_setup ? stack[1] : frame[1];
}

const ucontext_t *get_handler_context(const ucontext_t *context) {
    return (const ucontext_t *)context->uc_mcontext.gregs[REG_ECX];
}
#endif
