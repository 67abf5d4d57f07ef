#include "cycle_counter.h"

#include "../../core/process.h"
#include "kernel.h"
#include "perf_events.h"

enum { CYCLES_PER_RECORD = 1 << 24 };

/* The event raises no signal. It appends this to its ring buffer in each period. */
struct counter_record {
    struct perf_event_header header;
    u64 cycles, enabled_ns, running_ns;
};
_Static_assert(PAGE_BYTES % sizeof(struct counter_record) == 0, "no record wraps around the end of the buffer");

static void start_cycle_counter(struct cycle_counter *counter) {
    struct perf_event_attr attributes = make_event_attributes(CYCLES_EVENT, CYCLES_PER_RECORD);
    attributes.disabled = 0;
    attributes.sample_type = PERF_SAMPLE_READ;
    attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    long file = open_perf_event(&attributes);
    if (file < 0) return;
    counter->page = to_mapping(SYSCALL(mmap, 0, 2 * get_page_size(), PROT_READ, MAP_SHARED, file));
    counter->start_user_ns = read_own_user_time();
    counter->start_cpu_ns = read_own_cpu_clock();
    SYSCALL(close, file);
}

void read_cycle_counter(int tid) {
    struct cycle_counter *counter = &process->run.os.cycle_counter;
    int no_thread = 0;
    if (process->os.perf.has_cycle_counter && COMPARE_EXCHANGE(counter->tid, no_thread, tid))
        start_cycle_counter(counter);
    u64 head = counter->tid == tid && counter->page ? *(const volatile __u64 *)&counter->page->data_head : 0;
    if (!head) return;
    const char *buffer = (const char *)counter->page + counter->page->data_offset;
    const struct counter_record *last = (const void *)(buffer + (head - sizeof *last) % counter->page->data_size);
    /* On a hybrid processor the counter runs on only one kind of core, and then says nothing about the others. */
    i64 cpu_ns = read_own_cpu_clock() - counter->start_cpu_ns;
    bool is_complete = last->header.type == PERF_RECORD_SAMPLE && (i64)last->running_ns > cpu_ns - cpu_ns / 16;
    process->run.clocks.counted_cycles = is_complete ? last->cycles : 0;
    process->run.clocks.counted_ns = read_own_user_time() - counter->start_user_ns -
                                     (i64)get_max((u64)cpu_ns, last->running_ns) + (i64)last->running_ns;
}
