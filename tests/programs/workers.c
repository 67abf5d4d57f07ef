// Usage: workers ITERATIONS. Two threads, a forked child and a thread of that child each run a loop of their own.
#include "case.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static long iteration_count;

#define DEFINE_WORKER(name, factor) \
    OPAQUE void *name(void *argument) { \
        unsigned long state = (unsigned long)argument; \
        for (long i = 0; i < iteration_count; i++) \
            state = (state ^ state >> 7) * (factor) + 1; \
        return (void *)state; \
    }

DEFINE_WORKER(run_first_thread, 1000003)
DEFINE_WORKER(run_second_thread, 1000033)
DEFINE_WORKER(run_child, 1000037)
DEFINE_WORKER(run_thread_of_child, 1000039)

static int run_in_thread(void *(*worker)(void *)) {
    pthread_t thread;
    return pthread_create(&thread, NULL, worker, NULL) || pthread_join(thread, NULL);
}

int main(int argc, char **argv) {
    iteration_count = argc > 1 ? atol(argv[1]) : 0;
    if (run_in_thread(run_first_thread) || run_in_thread(run_second_thread)) return 1;
    if (!fork()) return !run_child(argv) || run_in_thread(run_thread_of_child);
    int status;
    return wait(&status) < 0 || status;
}
