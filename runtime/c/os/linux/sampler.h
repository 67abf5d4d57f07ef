/* Samples each thread's CPU time.
 *
 * Every thread has a timer on its own CPU clock. It fires at the kernel's tick, and only as the thread returns to user
 * code, so it never interrupts a system call, and a tick in the kernel is seen at the instruction that entered it. A
 * software perf_event with a random period samples user time, and leaves only kernel time to the timer. Without
 * sampling, the timer is only a heartbeat at which a long run refreshes its profile. */
#pragma once
#include "../../core/thread_slots.h"

#define FAST_PERIOD MILLISECOND
#define SLOW_PERIOD (4 * MILLISECOND)

/* The value that a timer's signal carries. */
enum timer_purpose { TIMER_FOR_SAMPLING = 1, TIMER_FOR_PARKING, TIMER_FOR_DISCOVERY };

/* Signals the thread `tid` once, as soon as it runs in user mode. Returns the id of the timer, or -1. */
INTERNAL int request_discovery_signal(int tid);
/* Reads INSTRCC_RATE and INSTRCC_EVENTS. */
INTERNAL void read_sampler_settings(void);
INTERNAL void start_sampling(struct thread_slot *slot);
/* Makes the calling thread's first sample represent all its time so far. */
INTERNAL void include_earlier_time(struct thread_slot *slot);
/* Keeps the CPU time since `start_ns` out of the samples, and out of the loop entries that are being timed. */
INTERNAL void exclude_handler_time(struct thread_slot *slot, const ucontext_t *context, i64 start_ns);
/* Records the sample that raised a signal. Returns the thread's CPU time since the timer's last signal, or 0. */
INTERNAL i64 take_sample(struct thread_slot *slot, const siginfo_t *info, const ucontext_t *context);
/* Returns true, in one thread, each time that a partial profile should be written. */
INTERNAL bool is_refresh_due(i64 elapsed_ns);
