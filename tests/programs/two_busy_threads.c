// Two threads use 300 ms of CPU time each, in different functions.
#include "case.h"

DEFINE_WORK(on_first)
DEFINE_WORK(on_second)

static void *run_thread(void *unused) {
    run_for_cpu_time(on_second, 300);
    return unused;
}

int main(void) {
    pthread_t thread = start_thread(run_thread, 0, 0);
    run_for_cpu_time(on_first, 300);
    join_thread(thread);
}
