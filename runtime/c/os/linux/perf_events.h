/* Opens perf events that signal their thread. A mapping keeps each event open, so the program never sees a descriptor.
 */
#pragma once
#include "../../core/thread_slots.h"

#include <linux/perf_event.h>

struct event_code {
    u32 type;
    u64 config;
};

#define CPU_CLOCK_EVENT ((struct event_code){PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK})
#define CYCLES_EVENT ((struct event_code){PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES})

/* Starts to find out, once, whether events are available. The result is in `process->os.perf.status`. */
INTERNAL void start_perf_probe(void);
/* Waits for the child process that finds out, if there is one. */
INTERNAL void wait_for_perf_probe(void);

/* The attributes of a disabled event that counts the calling thread in user mode. */
INTERNAL struct perf_event_attr make_event_attributes(struct event_code code, i64 period);
/* Returns a descriptor. */
INTERNAL long open_perf_event(struct perf_event_attr *attributes);
/* Starts `event`, which is one of the calling thread's. It stops by itself after `sample_count` samples, so that
 * signals cannot accumulate while they are blocked. The last one has the code POLL_HUP. Returns 0 on success. */
INTERNAL long start_perf_event(struct thread_slot *slot, struct perf_event_state *event, struct event_code code,
                               i64 period, int sample_count);
INTERNAL void stop_perf_event(struct perf_event_state *event);
/* Returns whether the thread had a running event. */
INTERNAL bool stop_perf_events(struct thread_sampler *sampler);
/* A signal identifies its event by the descriptor that it was opened with. NULL if that event has stopped. */
INTERNAL struct perf_event_state *find_perf_event(struct thread_sampler *sampler, long descriptor);
