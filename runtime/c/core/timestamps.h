/* Timestamps around loops and at labels. */
#pragma once
#include "../base/prelude.h"

/* A deviation in a loop timer's `large_squares` was shifted right by this much before it was squared. */
enum { LARGE_SQUARE_SHIFT = 16 };

/* A clock of ticks that stops in probes, in samples, and while its thread is off the processor. */
struct thread_clock {
    u64 last_ticks, excluded_ticks, probe_count;
    u64 *current_label; /* the word that time is being charged to */
    u64 library_ticks, library_call_count;
    u64 gap_ticks;      /* in long gaps between probes since the last synchronization */
    u64 sync_ticks;     /* when it was last synchronized with the thread's CPU clock, or 0 */
    bool is_stopped;    /* the thread may no longer read the timestamp counter */
    i64 sync_cpu_ns;
};

struct thread_slot;

/* Measures the cost of the probes of the current module's time mode, unless that is known. */
INTERNAL void calibrate_probes(struct thread_slot *slot);

/* Charges the current interval to uninstrumented code. */
static inline void close_label(struct thread_clock *clock) { clock->current_label = &clock->library_ticks; }
