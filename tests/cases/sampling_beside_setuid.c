// The C library has signals of its own for `setuid` and cancellation, and both still work.
// varies: it runs for a fixed CPU time
// timed: run_loop
#include "case.h"

DEFINE_WORK(run_loop)

static void *run_thread(void *unused) {
    for (;;) {
        run_loop(100000);
        pthread_testcancel();
    }
    return unused;
}

int main(void) {
    for (int i = 0; i < 2; i++) {
        pthread_t thread = start_thread(run_thread, 0, 0);
        run_for_cpu_time(run_loop, SAMPLED_MS / 2);
        CHECK(setuid(getuid()) == 0);
        CHECK(pthread_cancel(thread) == 0 && join_thread(thread) == PTHREAD_CANCELED);
    }
    run_for_cpu_time(run_loop, SAMPLED_MS);
}
