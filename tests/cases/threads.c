// Threads that run the same code at the same time lose no count.
// calls: run_thread=8 run_step=2000000
#include "case.h"

enum { THREAD_COUNT = 8 };

static pthread_barrier_t start_barrier;

OPAQUE void run_step(volatile long *total, long value) {
    if (value % 5 == 0)
        *total = value; // count: 400000
}

static void *run_thread(void *iterations) {
    volatile long total;
    pthread_barrier_wait(&start_barrier);
    for (long i = 0; i < (long)iterations; i++) // loop: entries=8 iterations=2000000
        run_step(&total, i);
    return NULL;
}

int main(void) {
    pthread_t threads[THREAD_COUNT];
    pthread_barrier_init(&start_barrier, NULL, THREAD_COUNT);
    for (int i = 0; i < THREAD_COUNT; i++)
        threads[i] = start_thread(run_thread, 250000, 0);
    for (int i = 0; i < THREAD_COUNT; i++)
        join_thread(threads[i]);
}
