/* Each sampled thread has a stack for the runtime's signal handlers, so that they use none of the program's. The stack
 * that a signal interrupts may be a fiber's or a goroutine's, with no space to spare. */
#pragma once
#include "../../core/thread_slots.h"

/* Needs the process lock. Gives the calling thread the runtime's stack, and makes that its alternate stack unless the
 * program has a usable one. */
INTERNAL void install_signal_stack(struct thread_slot *slot);
/* Keeps a stack that a signal handler installed, which the return from `context` would otherwise undo. */
INTERNAL void keep_signal_stack(const struct thread_slot *slot, ucontext_t *context);
INTERNAL void remove_signal_stack(const struct thread_slot *slot);
/* sigaltstack, as the program sees it. */
INTERNAL long change_signal_stack(const stack_t *stack, stack_t *previous);

/* Whether the caller, a signal handler with `context`, is on an alternate stack too small for the runtime's work. */
INTERNAL bool is_on_small_signal_stack(const ucontext_t *context);
/* Calls `function(argument)` from a signal handler, on the runtime's stack if the current one is small. All signals
 * must be blocked. */
INTERNAL void run_on_large_stack(const ucontext_t *context, void (*function)(void *), void *argument);
/* If the caller is on the runtime's stack, makes that the alternate stack until the handler returns. Another signal
 * would otherwise overwrite the handler's frame on the program's alternate stack. */
INTERNAL void prepare_stack_for_nested_signals(const ucontext_t *context);
/* A handler for a stack overflow, such as Rust's, often aborts. Its small stack has no space for a second signal,
 * so that one gets the runtime's stack. The kernel restores the program's when the handler returns. */
INTERNAL void prepare_stack_for_abort(const ucontext_t *context);
