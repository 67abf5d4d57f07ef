/* What Linux does differently on each instruction set: system calls, the thread pointer and signal contexts.
 * One file in cpu/ implements this header, and the functions of os.h that depend on the same things. */
#pragma once
#include "../../arch/arch.h"
#include "../os.h"

#include <sys/syscall.h>

#ifdef __x86_64__
enum { RESTORER_FLAG = 0x04000000 };
#else
/* The kernel's own code returns from signal handlers. */
enum { RESTORER_FLAG = 0 };
#endif

#ifdef __i386__
/* The plain names denote older calls, with narrower arguments. */
#undef SYS_mmap
#undef SYS_getuid
#undef SYS_geteuid
#undef SYS_getgid
#undef SYS_getegid
#undef SYS_setfsuid
#undef SYS_setfsgid
#define SYS_mmap SYS_mmap2
#define SYS_getuid SYS_getuid32
#define SYS_geteuid SYS_geteuid32
#define SYS_getgid SYS_getgid32
#define SYS_getegid SYS_getegid32
#define SYS_setfsuid SYS_setfsuid32
#define SYS_setfsgid SYS_setfsgid32
#define SYS_newfstatat SYS_fstatat64
#elif defined __riscv
/* It has only the newer call, whose flags are then 0. */
#define SYS_renameat SYS_renameat2
#endif

/* Returns a negative errno value on failure. */
INTERNAL long invoke_syscall(long number, long a, long b, long c, long d, long e, long f);
/* The same, but returns -EPERM instead of making a call that a seccomp filter refuses. */
INTERNAL long invoke_permitted_syscall(long number, long a, long b, long c, long d, long e, long f);
#define SYSCALL_PADDED(number, a, b, c, d, e, f, ...) \
    invoke_permitted_syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define SYSCALL(name, ...) SYSCALL_PADDED(SYS_##name, __VA_ARGS__, 0, 0, 0, 0, 0, 0)

extern HIDDEN void instrcc_return_from_signal(void);
/* The child calls `function(argument)` on the new stack, and exits. */
extern HIDDEN long instrcc_clone(unsigned long flags, void *stack_top, void (*function)(void *), void *argument);
/* Calls `function(argument)` with the stack pointer at `stack_top`. Unwinders continue on the caller's stack. */
extern HIDDEN void instrcc_call_on_stack(void *argument, void (*function)(void *), void *stack_top);
/* Makes a client request of valgrind, whose code and arguments are in `words`. Returns 0 outside valgrind. */
INTERNAL uintptr_t request_from_valgrind(const uintptr_t words[6]);

INTERNAL void set_context_pc(ucontext_t *context, uintptr_t pc);
INTERNAL uintptr_t get_context_dwarf_register(const ucontext_t *context, int number);
/* For a context at the first instruction of a signal handler: returns that handler's context argument. */
INTERNAL const ucontext_t *get_handler_context(const ucontext_t *context);

#ifdef HAS_ASSEMBLY_LEVEL
/* A static program has no thread pointer until its C library sets one up. If so, makes `block` its thread control
 * block, and returns true. */
INTERNAL bool set_temporary_thread_pointer(const uintptr_t *block);
#endif

#ifdef __x86_64__
/* Works while the stack pointer is in the old alternate stack, which the kernel refuses. Signals must be blocked. */
INTERNAL void replace_active_signal_stack(const stack_t *stack);
#endif
