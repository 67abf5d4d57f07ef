/* Starts the sampling of threads in code built with --counters=none, where no entry check gives a thread its slot.
 *
 * The monitor thread lists /proc/self/task, and gives each new thread a timer on its own clock of user time. The
 * handler of that timer's signal acquires the slot. A thread that never runs is never signalled. */
#pragma once
#include "../../core/thread_slots.h"

struct discovered_thread {
    int tid, timer_id;
};

/* Zero-initialized before the first use. */
struct thread_discovery {
    struct discovered_thread *threads; /* in order of creation, as the kernel lists them */
    size_t count, capacity;
    i64 next_listing_ns, next_exit_check_ns;
};

/* Also ends the process if the caller is its last thread. */
INTERNAL void discover_threads(struct thread_discovery *discovery);
INTERNAL void finish_thread_discovery(struct thread_discovery *discovery);
/* Handles the signal of a discovered thread's timer. Returns its slot, or NULL if it was already being sampled. */
INTERNAL struct thread_slot *adopt_discovered_thread(ucontext_t *context);
