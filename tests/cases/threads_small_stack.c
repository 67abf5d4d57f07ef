// A thread that has used most of its 64 KiB is sampled there, and ends the process from there.
// varies: it runs for a fixed CPU time
// calls: run_loop=$calls
// timed: run_loop
// ends: exit 3
#include "case.h"

DEFINE_WORK(run_loop)

static void *run_thread(void *unused) {
    volatile char padding[36 << 10];
    for (size_t i = 0; i < sizeof padding; i += 1024)
        padding[i] = 1;
    record_value("calls", run_for_cpu_time(run_loop, SAMPLED_MS));
    exit(padding[0] + 2);
    return unused;
}

int main(void) { join_thread(start_thread(run_thread, 0, 64 << 10)); }
