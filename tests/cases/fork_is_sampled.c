// A child of a process with threads has only its own counts, and a sampler of its own.
// processes: 2
// varies: it runs for a fixed CPU time
// loop: run_in_thread entries=1 iterations=1000
// calls: run_in_child=$calls
// timed: run_in_child
#include "case.h"

static pthread_barrier_t barrier;

DEFINE_WORK(run_in_thread)
DEFINE_WORK(run_in_child)

static void *run_thread(void *iterations) {
    run_in_thread((long)iterations);
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    return NULL;
}

int main(void) {
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_t thread = start_thread(run_thread, 1000, 0);
    pthread_barrier_wait(&barrier);
    pid_t child = fork();
    if (child == 0) {
        record_value("calls", run_for_cpu_time(run_in_child, SAMPLED_MS));
        _exit(0);
    }
    CHECK(wait_for_child(child) == 0);
    pthread_barrier_wait(&barrier);
    join_thread(thread);
}
