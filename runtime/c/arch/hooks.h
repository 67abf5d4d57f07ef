/* The functions that the hooks' trampolines call. abi/src/hooks.rs says when each runs. `return_address` is where
 * the hook returns to, and `stack` is the stack pointer of the probe. */
#pragma once
#include "arch.h"

#define HOOK_HANDLER INTERNAL USED

HOOK_HANDLER void handle_external_entry(void);
HOOK_HANDLER void handle_async_cancellation(void);
HOOK_HANDLER void handle_library_call(void);
HOOK_HANDLER void handle_exec(void);
HOOK_HANDLER void handle_possible_fork(void);
HOOK_HANDLER void handle_clone_function(void);
HOOK_HANDLER void handle_prctl_function(const u8 *return_address, const long *stack);
HOOK_HANDLER void handle_libseccomp_load(const u8 *return_address, const long *stack);
HOOK_HANDLER void handle_syscall_function(const u8 *return_address, const long *stack);

#ifdef HAS_ASSEMBLY_LEVEL
HOOK_HANDLER void handle_ifunc_resolver(void);
HOOK_HANDLER void handle_program_start(const u8 *return_address, char **stack);
HOOK_HANDLER void handle_syscall_instruction(const u8 *return_address, const long *stack);
HOOK_HANDLER void handle_timed_entry(const u8 *return_address, uintptr_t stack_pointer);
HOOK_HANDLER void handle_loop_entry(const u8 *return_address, uintptr_t stack_pointer);
HOOK_HANDLER void handle_loop_exit(const u8 *return_address, uintptr_t stack_pointer);
HOOK_HANDLER void handle_label(const u8 *return_address);
#endif

#ifdef HAS_IR_LEVEL
HOOK_HANDLER void handle_ir_timed_entry(const u8 *return_address, const long *stack);
HOOK_HANDLER void handle_ir_loop_exit(const u8 *return_address, const long *stack);
HOOK_HANDLER void handle_ir_label(const u8 *return_address, const long *stack);
#endif
