#include "requested_events.h"

#include "../../base/text.h"
#include "../../core/process.h"
#include "environment.h"
#include "kernel.h"
#include "perf_events.h"

enum {
    /* A hardware event starts again after each sample, so that it does not count the handler. */
    SOFTWARE_SAMPLES_PER_START = 100,
    MAX_SOFTWARE_PERIOD = 256,
    INITIAL_HARDWARE_PERIOD = 10007,
    MAX_PERIOD_FACTOR = 4,
    /* The upper half of a hardware event's code selects one kind of core. */
    PMU_TYPE_SHIFT = 32
};

struct event_kind {
    char name[24];
    u32 type, config;
};

#define CACHE_MISSES(cache) PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_RESULT_MISS << 16

/* By the names that perf gives them. */
static const struct event_kind event_kinds[] = {
    {"cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
    {"instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
    {"cache-references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES},
    {"cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
    {"branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES},
    {"stalled-cycles-frontend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND},
    {"stalled-cycles-backend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_BACKEND},
    {"L1-icache-load-misses", CACHE_MISSES(L1I)},
    {"L1-dcache-load-misses", CACHE_MISSES(L1D)},
    {"LLC-load-misses", CACHE_MISSES(LL)},
    {"iTLB-load-misses", CACHE_MISSES(ITLB)},
    {"dTLB-load-misses", CACHE_MISSES(DTLB)},
    {"page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
};

/* NULL if the name of `measure` is empty or unknown. */
static const struct event_kind *find_event_kind(u32 measure) {
    for (const struct event_kind *kind = event_kinds; kind < event_kinds + ARRAY_LENGTH(event_kinds); kind++)
        if (is_same_string(process->measures[measure].name, kind->name)) return kind;
    return NULL;
}

bool is_software_event(u32 measure) {
    const struct event_kind *kind = find_event_kind(measure);
    return kind && kind->type == PERF_TYPE_SOFTWARE;
}

/* A hybrid processor has a PMU for each kind of core, and an event counts only on the cores of one. */
static void find_core_pmus(struct perf_support *perf) {
    static const char names[MAX_CORE_PMUS][16] = {"cpu_core", "cpu_atom", "cpu_lowpower"};
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        char text[64] = "/sys/bus/event_source/devices/";
        append_string(text, sizeof text, names[i]);
        append_string(text, sizeof text, "/type");
        if (read_file(text, text, sizeof text) > 0) perf->core_pmu_types[perf->core_pmu_count++] = parse_decimal(text);
    }
}

void read_event_requests(void) {
    const char *cursor = get_setting("INSTRCC_EVENTS=");
    if (cursor) find_core_pmus(&process->os.perf);
    for (u32 measure = FIRST_EVENT_MEASURE; cursor && *cursor && measure < MAX_MEASURES;) {
        struct measure_request *request = &process->measures[measure];
        for (size_t length = 0; *cursor && *cursor != ','; cursor++)
            if (*cursor > ' ' && length + 1 < sizeof request->name) request->name[length++] = *cursor;
        cursor += *cursor != 0;
        const struct event_kind *kind = find_event_kind(measure);
        for (u32 earlier = FIRST_EVENT_MEASURE; kind && earlier < measure; earlier++)
            if (find_event_kind(earlier) == kind) fill_bytes(request, 0, sizeof *request);
        process->os.perf.samples_page_faults |= is_software_event(measure);
        measure += request->name[0] != 0;
    }
}

const char *get_unavailable_reason(u32 measure) {
    if (measure >= FIRST_EVENT_MEASURE && !find_event_kind(measure)) return "instrcc knows no event of this name";
    switch (process->measures[measure].error) {
    case 0: return NULL;
    case EACCES:
    case EPERM:
    case ENOSYS:
        return measure == MEASURE_WAIT ? "the kernel does not show where threads sleep"
                                       : "perf_event_open is not allowed here";
    case EBUSY: return "no hardware counter was free";
    case EMFILE:
    case ENOMEM:
    case EAGAIN: return "a thread ran out of descriptors or memory";
    default: return "this machine has no such hardware counter";
    }
}

static int get_samples_per_start(u32 measure) { return is_software_event(measure) ? SOFTWARE_SAMPLES_PER_START : 1; }

static void start_requested_event(struct thread_slot *slot, struct perf_event_state *event) {
    const struct event_kind *kind = find_event_kind(event->measure);
    struct event_code code = {kind->type, (u64)event->pmu_type << PMU_TYPE_SHIFT | kind->config};
    long error =
        start_perf_event(slot, event, code, add_jitter(event->mean_period), get_samples_per_start(event->measure));
    event->start_ns -= slot->os.sampler.overhead_ns;
    if (error) process->measures[event->measure].error = (int)-error;
}

static void create_requested_events(struct thread_sampler *sampler) {
    const struct perf_support *perf = &process->os.perf;
    for (u32 measure = FIRST_EVENT_MEASURE; measure < MAX_MEASURES && process->measures[measure].name[0]; measure++) {
        u32 pmu_count = is_software_event(measure) ? 0 : perf->core_pmu_count;
        for (u32 index = 0; index < get_max(pmu_count, 1) && find_event_kind(measure); index++) {
            struct perf_event_state *event = allocate_shared_memory(sizeof *event);
            if (!event) return;
            *event =
                (struct perf_event_state){.measure = measure, .pmu_type = pmu_count ? perf->core_pmu_types[index] : 0};
            PUSH(sampler->time_event.next, event);
        }
    }
}

void start_requested_events(struct thread_slot *slot) {
    struct thread_sampler *sampler = &slot->os.sampler;
    if (!sampler->time_event.next) create_requested_events(sampler);
    for (struct perf_event_state *event = sampler->time_event.next; event; event = event->next) {
        event->mean_period = is_software_event(event->measure) ? 1 : INITIAL_HARDWARE_PERIOD;
        start_requested_event(slot, event);
    }
}

/* The period follows only large changes of the rate. Otherwise a sample's weight would depend on the code before it. */
void restart_requested_event(struct thread_slot *slot, struct perf_event_state *event, i64 sample_ns) {
    /* Without the cost of samples, or slow ones would lead to ever more of them. */
    u64 elapsed = (u64)(sample_ns - slot->os.sampler.overhead_ns - event->start_ns), period = (u64)event->mean_period;
    u64 expected = (u64)get_samples_per_start(event->measure) * MILLISECOND;
    if ((i64)elapsed < (i64)expected / 2)
        period *= (i64)elapsed < (i64)expected / MAX_PERIOD_FACTOR ? MAX_PERIOD_FACTOR : 2;
    else if (elapsed > MAX_PERIOD_FACTOR * expected)
        period = get_max(period / MAX_PERIOD_FACTOR, 1);
    event->mean_period = (i64)(is_software_event(event->measure) ? get_min(period, MAX_SOFTWARE_PERIOD) : period);
    start_requested_event(slot, event);
}

void exclude_page_faults(struct thread_sampler *sampler, u64 fault_count) {
    for (struct perf_event_state *event = sampler->time_event.next; event; event = event->next)
        if (is_software_event(event->measure)) event->excess += (i64)fault_count;
}
