#include "monitor_thread.h"

#include "../../base/text.h"
#include "../../core/process.h"
#include "kernel.h"
#include "off_cpu.h"
#include "sampler.h"
#include "thread_discovery.h"

/* The C library changes the user ids of the threads that it knows, and this one must not keep root's. */
static bool has_program_left_root(void) {
    char text[512];
    if (SYSCALL(geteuid, 0) || read_task_file(process->run.pid, "/status", text, sizeof text) <= 0) return false;
    for (const char *cursor = text; *cursor; cursor++) {
        const char *ids = skip_prefix(cursor, "\nUid:\t");
        if (!ids) continue;
        /* The real, the effective and the saved id. */
        int root_count = 0;
        for (int i = 0; i < 3; i++) root_count += !parse_number(&ids, 10);
        return !root_count;
    }
    return false;
}

static void run_monitor_thread(void *unused) {
    enum { FAST_ROUND_COUNT = 1000, ROUNDS_PER_USER_CHECK = 16 };
    (void)unused;
    unshare_descriptors();
    struct run *run = &process->run;
    struct thread_discovery discovery = {0};
    i64 last = read_wall_clock(), earlier_cpu_ns = run->clocks.monitor_thread_cpu;
    for (u64 round = 0; LOAD(run->os.monitor_status) == MONITOR_RUNNING; round++) {
        if (process->modules.has_probe_free_code) discover_threads(&discovery);
        sleep_nanoseconds(add_jitter(run->os.samples_waits && round < FAST_ROUND_COUNT ? FAST_PERIOD : SLOW_PERIOD));
        if (round % ROUNDS_PER_USER_CHECK == 0 && has_program_left_root()) break;
        check_sampling_signal();
        /* The lock keeps a thread from exiting, and its stack from being unmapped. */
        u64 signal_mask = lock_process();
        i64 now = read_wall_clock();
        sample_sleeping_threads((u64)(now - last));
        last = now;
        run->clocks.monitor_thread_cpu = earlier_cpu_ns + read_own_cpu_clock();
        unlock_process(signal_mask);
    }
    finish_thread_discovery(&discovery);
    STORE(run->os.monitor_status, MONITOR_STOPPED);
}

void start_monitor_thread(void) {
    u32 *status = &process->run.os.monitor_status;
    if (*status != MONITOR_STOPPED) return;
    bool samples_waits = prepare_off_cpu_sampling();
    if (!samples_waits && !process->modules.has_probe_free_code) return;
    *status = MONITOR_RUNNING;
    long tid = start_raw_thread(run_monitor_thread, 16 << 10);
    if (tid < 0) *status = MONITOR_STOPPED;
    if (tid < 0 && samples_waits) process->measures[MEASURE_WAIT].error = (int)-tid;
}

void stop_monitor_thread(void) {
    u32 expected = MONITOR_RUNNING;
    COMPARE_EXCHANGE(process->run.os.monitor_status, expected, MONITOR_STOPPING);
}
