/* Where a signal interrupted a function. Flow does not balance in a function that is exited part-way, so the
 * address is recorded before a handler runs, and removed if the handler returns. The counts are fixed up for the
 * interruptions that remain when the profile is written. */
#pragma once
#include "thread_slots.h"

/* An address at which signals took one thread out of instrumented code, and did not resume it. */
struct interruption_site {
    struct interruption_site *next;
    u64 module_address; /* 0 if the site is free for reuse */
    i64 count;
    u64 register_sums[INDUCTION_REGISTER_COUNT];
};

/* What begin_interruption saves for end_interruption. */
struct interruption {
    struct thread_slot *slot;
    struct slot_header *hook_header; /* of the module whose hook was running, if any */
    uintptr_t hook_return_address;
};

/* Both need the sampling signal blocked. `context` is that of the program, not of another handler. */
INTERNAL void begin_interruption(struct interruption *interruption, const cpu_context *context);
/* If the handler changed `context`, the function continues from the new address, and the counts reflect that. */
INTERNAL void end_interruption(const struct interruption *interruption, const cpu_context *context);
