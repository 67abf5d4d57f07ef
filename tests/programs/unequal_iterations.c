// Two threads run as many iterations of one loop, which take four times as long in one of them. The scenario knows the
// lines of the two calls of run_steps.
#include "phase_timer.h"

static pthread_barrier_t barrier;

DEFINE_CHAIN(multiply)

OPAQUE void run_steps(long step_length) {
    for (int step = 0; step < HIDE(20); step++)
        multiply(step_length);
}

// Keeps a thread's slot from passing to the other, and the call before it from becoming a jump.
static void *wait_for_other_thread(void) {
    pthread_barrier_wait(&barrier);
    return NULL;
}

// Takes about 80 ms.
static void *run_fast_thread(void *unused) {
    run_steps(1000000);
    return wait_for_other_thread();
}

static void *run_slow_thread(void *unused) {
    run_steps(4000000);
    return wait_for_other_thread();
}

int main(void) {
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_t thread = start_thread(run_fast_thread, 0, 0);
    run_slow_thread(NULL);
    join_thread(thread);
}
