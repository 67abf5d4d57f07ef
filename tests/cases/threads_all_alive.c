// Two thousand threads on small stacks are alive at once, and the runtime does not exhaust the file descriptors.
// levels: -O2
// calls: run_thread=2000 run_step=2000000
#include "case.h"
#include <fcntl.h>
#include <sys/resource.h>

enum { THREAD_COUNT = 2000 };

static pthread_barrier_t all_started;

OPAQUE void run_step(volatile long *total) { *total = 1; }

static void *run_thread(void *iterations) {
    volatile long total;
    pthread_barrier_wait(&all_started);
    pthread_barrier_wait(&all_started);
    for (long i = 0; i < (long)iterations; i++) // loop: entries=2000 iterations=2000000
        run_step(&total);
    return NULL;
}

int main(void) {
    static pthread_t threads[THREAD_COUNT];
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){1024, 1024}) == 0);
    pthread_barrier_init(&all_started, NULL, THREAD_COUNT + 1);
    for (int i = 0; i < THREAD_COUNT; i++)
        threads[i] = start_thread(run_thread, 1000, 64 << 10);
    pthread_barrier_wait(&all_started);
    for (int i = 0; i < 100; i++)
        CHECK(open("/dev/null", O_RDONLY) >= 0);
    pthread_barrier_wait(&all_started);
    for (int i = 0; i < THREAD_COUNT; i++)
        join_thread(threads[i]);
}
