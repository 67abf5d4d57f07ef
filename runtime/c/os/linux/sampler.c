#include "sampler.h"

#include "../../base/text.h"
#include "../../core/process.h"
#include "cycle_counter.h"
#include "environment.h"
#include "kernel.h"
#include "perf_events.h"
#include "requested_events.h"
#include "seccomp.h"
#include "signals.h"
#include "unwinder.h"

#include <time.h>

/* The numbers of samples up to which stack depth is ignored, and up to which each period applies. */
enum { ANY_DEPTH_SAMPLE_COUNT = 40, FASTEST_SAMPLE_COUNT = 100, FAST_SAMPLE_COUNT = 1000 };
/* The event's period is chosen at random after this many samples. */
enum { SAMPLES_PER_PERIOD = 100 };
enum { MAX_DELIVERY_COUNT = 16 };
#define FASTEST_PERIOD (250 * MICROSECOND)
#define PERIOD_PER_FRAME MICROSECOND
#define MAX_DELIVERY_NS (60 * MICROSECOND)
#define HEARTBEAT_PERIOD (100 * MILLISECOND)
#define REFRESH_PERIOD (10 * SECOND)
/* Shorter than the tick of any kernel. */
#define EVERY_TICK (500 * MICROSECOND)
/* More user time than this between two signals of the timer means that some were blocked or lost. */
#define MAX_TICK_NS (25 * MILLISECOND)
/* A signal that was pending as the previous handler returned is delivered within this time. */
#define MAX_REDELIVERY_NS (100 * MICROSECOND)

/* Returns -1 if the thread has exited or there are no more timers. */
static int create_timer(int clock_id, int tid, enum timer_purpose purpose) {
    struct sigevent event = {
        .sigev_value.sival_int = (int)purpose, .sigev_signo = get_sampling_signal(), .sigev_notify = SIGEV_THREAD_ID};
    event._sigev_un._tid = tid;
    int timer_id = -1;
    return !is_sampling_permitted() || SYSCALL(timer_create, clock_id, &event, &timer_id) ? -1 : timer_id;
}

static void set_timer(int timer_id, i64 delay, i64 period) {
    struct itimerspec times = {.it_interval.tv_nsec = (long)period, .it_value.tv_nsec = (long)delay};
    SYSCALL(timer_settime, timer_id, 0, &times);
}

int request_parking(int tid) {
    int timer_id = create_timer(get_cpu_clock_id(tid), tid, TIMER_FOR_PARKING);
    set_timer(timer_id, 1, MILLISECOND);
    return timer_id;
}

int request_discovery_signal(int tid) {
    int timer_id = create_timer(get_user_clock_id(tid), tid, TIMER_FOR_DISCOVERY);
    set_timer(timer_id, 1, 0);
    return timer_id;
}

void cancel_parking(int request_id) { SYSCALL(timer_delete, request_id); }

void read_sampler_settings(void) {
    const char *setting = get_setting("INSTRCC_RATE=");
    char digits[NUMBER_TEXT_BYTES];
    u32 rate = parse_decimal(setting);
    if (setting && (!rate || rate > MAX_SAMPLE_RATE || !is_same_string(setting, format_integer(rate, false, digits))))
        print_error("ignoring INSTRCC_RATE=", setting,
                    ": expected 1 to " STRINGIFY(MAX_SAMPLE_RATE) " samples a second");
    else
        process->requested_rate = rate;
    process->os.samples_kernel_time = are_cpu_timers_deferred();
    read_event_requests();
}

static struct tick_times read_tick_times(int tid) {
    i64 user_ns = read_clock(get_user_clock_id(tid));
    return (struct tick_times){user_ns, read_clock(get_tick_clock_id(tid)) - user_ns};
}

static struct tick_times read_new_ticks(const struct thread_slot *slot) {
    struct tick_times now = read_tick_times(slot->tid), last = slot->os.sampler.last_ticks;
    return (struct tick_times){now.user_ns - last.user_ns, now.kernel_ns - last.kernel_ns};
}

void start_sampling(struct thread_slot *slot) {
    struct thread_sampler *sampler = &slot->os.sampler;
    sampler->is_running = true;
    sampler->last_ticks = read_tick_times(slot->tid);
    sampler->start_cpu_ns = sampler->last_cpu_ns = read_own_cpu_clock();
    sampler->mean_stack_depth = 0;
    sampler->time_event.excess = 0;
    slot->os.sleeping_stack.frame = NULL;
    sampler->timer_id = -1;
    /* Samples under valgrind would measure valgrind. */
    if (is_under_valgrind() || !is_sampling_permitted()) return;
    int clock_id = process->os.samples_kernel_time ? get_tick_clock_id(slot->tid) : get_user_clock_id(slot->tid);
    sampler->timer_id = create_timer(clock_id, slot->tid, TIMER_FOR_SAMPLING);
    set_timer(sampler->timer_id, 1, HEARTBEAT_PERIOD);
    start_requested_events(slot);
}

void include_earlier_time(struct thread_slot *slot) {
    struct thread_sampler *sampler = &slot->os.sampler;
    sampler->last_ticks = (struct tick_times){0, 0};
    sampler->start_cpu_ns = sampler->last_cpu_ns = 0;
}

i64 get_time_since_last_sample(const struct thread_slot *slot) {
    if (!slot->os.sampler.is_running) return 0;
    struct tick_times missed = read_new_ticks(slot);
    i64 cpu_ns = read_thread_cpu_clock(slot->tid);
    i64 elapsed = cpu_ns - slot->os.sampler.last_cpu_ns - missed.user_ns - missed.kernel_ns;
    return cpu_ns < 0 || elapsed < 0 ? 0 : elapsed;
}

i64 get_monitored_cpu_time(const struct thread_slot *slot) {
    const struct thread_sampler *sampler = &slot->os.sampler;
    if (!sampler->is_running) return sampler->monitored_ns;
    i64 cpu_ns = read_thread_cpu_clock(slot->tid);
    return sampler->monitored_ns + (cpu_ns < 0 ? sampler->last_cpu_ns : cpu_ns) - sampler->start_cpu_ns;
}

void stop_sampling(struct thread_slot *slot) {
    struct thread_sampler *sampler = &slot->os.sampler;
    if (!sampler->is_running) return;
    slot->samples.cpu_ns += get_time_since_last_sample(slot);
    sampler->monitored_ns = get_monitored_cpu_time(slot);
    sampler->is_running = false;
    SYSCALL(timer_delete, sampler->timer_id);
    stop_perf_events(sampler);
}

static void record_sample(struct thread_slot *slot, const ucontext_t *context, struct sample sample) {
    struct thread_sampler *sampler = &slot->os.sampler;
    bool is_runtime = is_executing_runtime(slot, get_context_pc(context));
    if (sample.measure == MEASURE_TIME) {
        record_self_time(slot, get_context_pc(context), is_runtime, sample);
        measure_core_frequency();
    }
    if (is_runtime) return;
    sampler->mean_stack_depth +=
        ((int)record_context_stack(context, slot->index, sample) - sampler->mean_stack_depth) / 4;
}

/* The mean time between the thread's samples. A deep stack is slow to unwind, and needs a longer one. */
static i64 get_sample_period(const struct thread_sampler *sampler) {
    u64 count = LOAD(process->run.samples.count);
    i64 period = count < FASTEST_SAMPLE_COUNT ? FASTEST_PERIOD : count < FAST_SAMPLE_COUNT ? FAST_PERIOD : SLOW_PERIOD;
    if (process->requested_rate) period = SECOND / process->requested_rate;
    i64 unwinding_period = sampler->mean_stack_depth * PERIOD_PER_FRAME;
    bool is_too_deep = unwinding_period > FAST_PERIOD && unwinding_period > period && count >= ANY_DEPTH_SAMPLE_COUNT;
    return is_too_deep ? (i64)round_up((u64)unwinding_period, SLOW_PERIOD) : period;
}

/* If the event cannot be started, the timer samples user time too. */
static void restart_time_event(struct thread_slot *slot) {
    struct thread_sampler *sampler = &slot->os.sampler;
    stop_perf_event(&sampler->time_event);
    if (LOAD(process->os.perf.status) != PERF_AVAILABLE) return;
    read_cycle_counter(slot->tid);
    sampler->time_event.mean_period = get_sample_period(sampler);
    i64 period = add_jitter(sampler->time_event.mean_period);
    sampler->is_first_sample_due =
        !start_perf_event(slot, &sampler->time_event, CPU_CLOCK_EVENT, period, SAMPLES_PER_PERIOD);
    sampler->user_ns_since_event = 0;
}

static void take_event_sample(struct thread_slot *slot, struct perf_event_state *event, const ucontext_t *context) {
    i64 deduction = (i64)get_min((u64)event->excess, (u64)event->period);
    event->excess -= deduction;
    if (deduction < event->period)
        record_sample(slot, context, (struct sample){event->measure, (u64)(event->period - deduction), 0});
    if (event->measure != MEASURE_TIME) return;
    ADD(process->run.samples.perf_event_count, 1);
    slot->os.sampler.user_ns_since_event = 0;
}

/* Keeps the ticks with the probability that gives the sample period, and weights them accordingly. */
static void record_ticks(struct thread_slot *slot, const ucontext_t *context, struct tick_times ticks) {
    u64 amount = (u64)(ticks.user_ns + ticks.kernel_ns),
        weight = get_max(amount, (u64)get_sample_period(&slot->os.sampler));
    if (hash_integer(read_ticks()) % weight >= amount) return;
    u64 kernel_amount = ticks.user_ns ? (u64)ticks.kernel_ns * (weight * 256 / amount) / 256 : weight;
    record_sample(slot, context, (struct sample){MEASURE_TIME, weight, kernel_amount});
}

/* `is_in_handler` says that the tick fell in the previous handler. Returns the CPU time since the last call. */
static i64 take_timer_sample(struct thread_slot *slot, const ucontext_t *context, i64 now, bool is_in_handler) {
    struct thread_sampler *sampler = &slot->os.sampler;
    struct tick_times ticks = read_new_ticks(slot);
    i64 elapsed = now - sampler->last_cpu_ns;
    sampler->last_ticks.user_ns += ticks.user_ns;
    sampler->last_ticks.kernel_ns += ticks.kernel_ns;
    sampler->last_cpu_ns = now;
    if (!is_time_sampled()) return elapsed;
    if (sampler->timer_period != EVERY_TICK)
        set_timer(sampler->timer_id, EVERY_TICK, sampler->timer_period = EVERY_TICK);
    bool has_gap = !is_in_handler && ticks.user_ns > MAX_TICK_NS;
    i64 missed_ns = has_gap ? ticks.user_ns + ticks.kernel_ns : process->os.samples_kernel_time ? 0 : ticks.kernel_ns;
    slot->samples.cpu_ns += elapsed - (i64)get_min((u64)missed_ns, (u64)elapsed);
    sampler->user_ns_since_event += ticks.user_ns;
    if (!process->os.samples_kernel_time || ticks.kernel_ns < 0) ticks.kernel_ns = 0;
    if (sampler->time_event.page || ticks.user_ns < 0) ticks.user_ns = 0;
    if (!has_gap && !is_in_handler) record_ticks(slot, context, ticks);
    start_perf_probe();
    /* An event whose last signal was lost has stopped. */
    bool is_event_late = sampler->user_ns_since_event > 2 * (sampler->time_event.period + MAX_TICK_NS);
    if (!sampler->time_event.page || is_event_late) restart_time_event(slot);
    if (has_gap) start_requested_events(slot);
    return elapsed;
}

/* The interrupt and its signal take 20 us in a virtual machine. An event's first sample shows how late it is.
 * That includes the time to enable the event, which stands for the return from the handler. */
static i64 estimate_delivery_time(struct thread_sampler *sampler, const struct perf_event_state *event, i64 now) {
    struct perf_support *perf = &process->os.perf;
    if (event->measure == MEASURE_TIME && sampler->is_first_sample_due) {
        i64 delay = now - event->start_ns - event->period;
        sampler->is_first_sample_due = false;
        /* A mean of the recent delays. A longer one is from a first period that ended in the kernel. */
        if (delay > 0 && delay < MAX_DELIVERY_NS) {
            i64 count = (i64)get_min(ADD(perf->delivery_count, 1), MAX_DELIVERY_COUNT);
            perf->delivery_ns += (delay - perf->delivery_ns) / count;
        }
    }
    return perf->delivery_ns;
}

static u32 hash_context(const ucontext_t *context) {
    u32 hash = hash_integer(get_context_pc(context));
    for (int i = 0; i < DWARF_REGISTER_COUNT; i++) hash = hash_integer(hash + get_context_dwarf_register(context, i));
    return hash;
}

void exclude_handler_time(struct thread_slot *slot, const ucontext_t *context, i64 start_ns) {
    struct thread_sampler *sampler = &slot->os.sampler;
    sampler->handler_end_ns = read_own_cpu_clock();
    sampler->handler_context_hash = hash_context(context);
    i64 cost_ns = sampler->handler_end_ns - start_ns;
    sampler->overhead_ns += cost_ns;
    if (!is_time_sampled()) return;
    if (sampler->time_event.page)
        sampler->time_event.excess +=
            (i64)get_min((u64)cost_ns, (u64)(sampler->handler_end_ns - sampler->time_event.start_ns));
    slot->samples.overhead_ns += (u64)cost_ns;
    slot->samples.cpu_ns -= cost_ns;
    if (!is_executing_runtime(slot, get_context_pc(context)))
        slot->clock.excluded_ticks += convert_ns_to_ticks(cost_ns);
}

i64 take_sample(struct thread_slot *slot, const siginfo_t *info, const ucontext_t *context) {
    struct thread_sampler *sampler = &slot->os.sampler;
    bool is_from_timer = info->si_code == SI_TIMER, samples_faults = process->os.perf.samples_page_faults;
    i64 now = read_own_cpu_clock(), start = now, elapsed = 0;
    /* If the program has made no progress since the last handler, that handler raised this signal. */
    bool is_in_handler =
        now - sampler->handler_end_ns < MAX_REDELIVERY_NS && hash_context(context) == sampler->handler_context_hash;
    u64 faults_before = samples_faults ? get_own_usage().page_fault_count : 0;
    struct perf_event_state *event = is_from_timer ? NULL : find_perf_event(sampler, info->si_fd);
    if (is_from_timer) elapsed = take_timer_sample(slot, context, now, is_in_handler);
    if (event) {
        bool is_time = event->measure == MEASURE_TIME, is_last = info->si_code == POLL_HUP;
        start = (i64)get_max((u64)(now - estimate_delivery_time(sampler, event, now)),
                             (u64)get_min((u64)sampler->handler_end_ns, (u64)now));
        /* Time and page faults in the handler are measured, and deducted from later samples instead. */
        if (!is_in_handler || is_time || is_software_event(event->measure)) take_event_sample(slot, event, context);
        if (is_time && (is_last || get_sample_period(sampler) > 4 * event->mean_period)) restart_time_event(slot);
        if (!is_time && is_last) restart_requested_event(slot, event, now);
    }
    if (samples_faults) exclude_page_faults(sampler, get_own_usage().page_fault_count - faults_before);
    exclude_handler_time(slot, context, start);
    return elapsed;
}

bool is_refresh_due(i64 elapsed_ns) {
    struct run *run = &process->run;
    if (ADD(run->os.ns_since_refresh_check, elapsed_ns) < HEARTBEAT_PERIOD) return false;
    STORE(run->os.ns_since_refresh_check, 0);
    i64 last = LOAD(run->clocks.last_refresh_cpu), now = read_process_cpu_clock();
    return now - last >= REFRESH_PERIOD && COMPARE_EXCHANGE(run->clocks.last_refresh_cpu, last, now);
}
