// Asynchronous cancellation interrupts a counted loop with a C library signal, which the runtime
// may not intercept. The count must be correct or marked inexact.
// varies: the thread is interrupted at arbitrary instructions
// may-be-marked: count_iterations run_thread
// loop: count_iterations entries=1 iterations=$minimum..$maximum
#include "case.h"

static volatile long counted;

OPAQUE void count_iterations(long iterations) {
    for (long i = 0; i < iterations; i++)
        counted = i;
}

static void *run_thread(void *iterations) {
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    count_iterations((long)iterations);
    return NULL;
}

int main(void) {
    pthread_t thread = start_thread(run_thread, LONG_MAX, 0);
    while (counted < 1000)
        usleep(1000);
    CHECK(pthread_cancel(thread) == 0 && join_thread(thread) == PTHREAD_CANCELED);
    record_value("minimum", counted);
    record_value("maximum", counted + 2);
}
