/* Unwinds a stack in a signal handler. The C library's unwinder takes locks, and trusts what it reads. */
#pragma once
#include "../../arch/arch.h"
#include "../../core/stack_tree.h"

/* By DWARF number. */
struct register_set {
    uintptr_t values[DWARF_REGISTER_COUNT];
    u64 known_mask;
    uintptr_t readable_page; /* 1 + the number of the last page that was checked */
};

/* The stack tree must exist. An incomplete trace ends in a NULL site. */
INTERNAL void unwind_stack(struct stack_trace *trace, uintptr_t pc, struct register_set *registers);
/* Adds the stack of `context` to the stack tree. Returns the number of frames that it unwound. */
INTERNAL size_t record_context_stack(const ucontext_t *context, u32 slot_index, struct sample sample);
