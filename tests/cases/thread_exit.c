// `pthread_exit` and cancellation end threads in the middle of a loop.
// calls: run_step=1002 run_cleanup=2
#include "case.h"

enum { EXITS, IS_CANCELLED };

OPAQUE void run_cleanup(void *unused) { sink = (long)unused; }

OPAQUE void run_step(long iteration, long exit_mode) {
    if (iteration == 500 && exit_mode == EXITS)
        pthread_exit(NULL);
    if (iteration == 500)
        pthread_cancel(pthread_self());
    pthread_testcancel();
    sink = iteration; // count: 1000
}

OPAQUE void run_steps(long iterations, long exit_mode) {
    for (long i = 0; i < iterations; i++) {
        sink = i; // count: 1002
        run_step(i, exit_mode);
        sink = -i; // count: 1000
    }
    sink = 0; // count: 0
}

static void *run_thread(void *exit_mode) {
    pthread_cleanup_push(run_cleanup, NULL);
    run_steps(1000, (long)exit_mode);
    pthread_cleanup_pop(0);
    return NULL;
}

int main(void) {
    CHECK(join_thread(start_thread(run_thread, EXITS, 0)) == NULL);
    CHECK(join_thread(start_thread(run_thread, IS_CANCELLED, 0)) == PTHREAD_CANCELED);
}
