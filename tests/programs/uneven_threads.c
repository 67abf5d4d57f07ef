// Three threads, all alive at once, give one loop 111, 222 and 333 iterations.
#include "case.h"

static pthread_barrier_t all_done;

DEFINE_WORK(work)

static void *run_thread(void *iterations) {
    work((long)iterations);
    pthread_barrier_wait(&all_done);
    return NULL;
}

int main(void) {
    pthread_barrier_init(&all_done, NULL, 3);
    pthread_t first = start_thread(run_thread, 111, 0), second = start_thread(run_thread, 222, 0);
    run_thread((void *)333);
    join_thread(first);
    join_thread(second);
}
