/* Samples the events that INSTRCC_EVENTS names. */
#pragma once
#include "../../core/thread_slots.h"

/* Parses INSTRCC_EVENTS into `process->measures`. */
INTERNAL void read_event_requests(void);
/* Starts all of them for the calling thread, or starts them again. */
INTERNAL void start_requested_events(struct thread_slot *slot);
/* Call it after the event's last sample, as late in the handler as possible. It adapts the period, to take about one
 * sample each millisecond. */
INTERNAL void restart_requested_event(struct thread_slot *slot, struct perf_event_state *event, i64 sample_ns);
INTERNAL bool is_software_event(u32 measure);
/* Keeps the page faults of the runtime's own handler from being charged to the code that it interrupted. */
INTERNAL void exclude_page_faults(struct thread_sampler *sampler, u64 fault_count);
