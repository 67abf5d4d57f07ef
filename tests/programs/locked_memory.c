// Locks all its memory, and then calls a library from 40 threads. It prints the kilobytes that each thread locks.
#include "case.h"
#include <sys/mman.h>

long work(long iterations);

enum { THREAD_COUNT = 40, STACK_BYTES = 16384 };
static pthread_barrier_t barrier;

static void *run_work(void *unused) {
    work(1000000);
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    return unused;
}

int main(void) {
    CHECK(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
    pthread_t threads[THREAD_COUNT];
    pthread_barrier_init(&barrier, NULL, THREAD_COUNT + 1);
    long before = read_status_field("VmLck:");
    for (int i = 0; i < THREAD_COUNT; i++)
        threads[i] = start_thread(run_work, 0, STACK_BYTES);
    pthread_barrier_wait(&barrier);
    printf("%ld", (read_status_field("VmLck:") - before) / THREAD_COUNT);
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < THREAD_COUNT; i++)
        join_thread(threads[i]);
}
