// Neither starting the runtime, nor a new thread, nor a sample changes `errno`.
// varies: it runs for a fixed CPU time
// timed: check_errno
#include "case.h"

OPAQUE void check_errno(long iterations) {
    volatile int *error = &errno;
    *error = EDOM;
    for (long i = 0; i < iterations; i++)
        CHECK(*error == EDOM);
}

static void *run_thread(void *unused) {
    CHECK(errno == 0);
    run_for_cpu_time(check_errno, SAMPLED_MS);
    return unused;
}

int main(void) {
    run_thread(NULL);
    join_thread(start_thread(run_thread, 0, 0));
}
