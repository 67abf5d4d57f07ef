#include "perf_events.h"

#include "../../core/process.h"
#include "child_processes.h"
#include "kernel.h"
#include "signals.h"

#include <sys/prctl.h>

struct perf_event_attr make_event_attributes(struct event_code code, i64 period) {
    struct perf_event_attr attributes;
    fill_bytes(&attributes, 0, sizeof attributes);
    attributes.type = code.type;
    attributes.size = PERF_ATTR_SIZE_VER0;
    attributes.config = code.config;
    attributes.sample_period = (u64)period;
    attributes.disabled = attributes.exclude_kernel = attributes.exclude_hv = 1;
    /* An event that is multiplexed with others would read low. */
    attributes.pinned = code.type != PERF_TYPE_SOFTWARE;
    return attributes;
}

long open_perf_event(struct perf_event_attr *attributes) {
    /* A helper process keeps the event's mapping after exec, and a signal would kill the new program. */
    attributes->remove_on_exec = 1;
    long file = SYSCALL(perf_event_open, attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (file != -EINVAL || process->os.output.is_under_run) return file;
    /* The option needs Linux 5.13. */
    attributes->remove_on_exec = 0;
    return SYSCALL(perf_event_open, attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

void stop_perf_event(struct perf_event_state *event) {
    void *page = __atomic_exchange_n(&event->page, NULL, __ATOMIC_ACQ_REL);
    if (page) unmap_memory(page, PAGE_BYTES);
}

bool stop_perf_events(struct thread_sampler *sampler) {
    bool has_event = false;
    for (struct perf_event_state *event = &sampler->time_event; event; event = event->next) {
        has_event |= event->page != NULL;
        stop_perf_event(event);
    }
    return has_event;
}

struct perf_event_state *find_perf_event(struct thread_sampler *sampler, long descriptor) {
    struct perf_event_state *event = &sampler->time_event;
    while (event && !(event->page && event->descriptor == descriptor)) event = event->next;
    return event;
}

long start_perf_event(struct thread_slot *slot, struct perf_event_state *event, struct event_code code, i64 period,
                      int sample_count) {
    stop_perf_event(event);
    struct perf_event_attr attributes = make_event_attributes(code, period);
    long file = open_perf_event(&attributes);
    while (file >= 0 && find_perf_event(&slot->os.sampler, file)) {
        long duplicate = SYSCALL(fcntl, file, F_DUPFD_CLOEXEC, file + 1);
        SYSCALL(close, file);
        file = duplicate;
    }
    if (file < 0) return file;
    struct f_owner_ex owner = {F_OWNER_TID, slot->tid};
    event->descriptor = (int)file;
    event->period = period;
    event->page = to_mapping(SYSCALL(mmap, 0, PAGE_BYTES, PROT_READ, MAP_SHARED, file));
    bool is_enabled = event->page && !SYSCALL(fcntl, file, F_SETOWN_EX, &owner) &&
                      !SYSCALL(fcntl, file, F_SETSIG, get_sampling_signal()) && !SYSCALL(fcntl, file, F_SETFL, O_ASYNC);
    event->start_ns = read_own_cpu_clock();
    is_enabled = is_enabled && !SYSCALL(ioctl, file, PERF_EVENT_IOC_REFRESH, sample_count);
    /* A pinned event that found no hardware counter reads as empty. */
    u64 count;
    long error = !is_enabled ? -ENOMEM : SYSCALL(read, file, &count, sizeof count) <= 0 ? -EBUSY : 0;
    if (error) stop_perf_event(event);
    SYSCALL(close, file);
    return error;
}

static bool can_open_event(struct event_code code) {
    struct perf_event_attr attributes = make_event_attributes(code, SECOND);
    long file = open_perf_event(&attributes);
    if (file >= 0) SYSCALL(close, file);
    return file >= 0;
}

static void run_perf_probe(void *unused) {
    (void)unused;
    unshare_descriptors();
    bool is_allowed = can_open_event(CPU_CLOCK_EVENT);
    process->os.perf.has_cycle_counter = is_allowed && can_open_event(CYCLES_EVENT);
    STORE(process->os.perf.status, is_allowed ? PERF_AVAILABLE : PERF_DENIED);
}

/* The first event on an idle machine takes the kernel about 15 ms to open, so a child process waits for it. An
 * inherited seccomp filter might kill the process for either call. An invalid call first checks for ENOSYS, as under
 * qemu. */
void start_perf_probe(void) {
    enum { STACK_BYTES = 2048 };
    struct perf_support *perf = &process->os.perf;
    u32 expected = PERF_UNTRIED;
    if (LOAD(perf->status) != PERF_PROBING) wait_for_perf_probe();
    if (!COMPARE_EXCHANGE(perf->status, expected, PERF_PROBING)) return;
    bool is_possible = SYSCALL(prctl, PR_GET_SECCOMP) <= 0 && SYSCALL(perf_event_open, 0) != -ENOSYS;
    char *stack = is_possible ? allocate_shared_memory(STACK_BYTES) : NULL;
    long pid = stack ? start_child_process(CLONE_FILES, stack + STACK_BYTES, run_perf_probe, NULL) : -EPERM;
    if (pid > 0)
        STORE(perf->probe_pid, (int)pid);
    else
        STORE(perf->status, PERF_DENIED);
}

void wait_for_perf_probe(void) {
    wait_for_child_process(__atomic_exchange_n(&process->os.perf.probe_pid, 0, __ATOMIC_ACQ_REL));
}
