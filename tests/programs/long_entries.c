// Two threads each enter a loop of about nine million cycles 15 times.
#include "case.h"

OPAQUE long chain(long value) {
    for (long i = 0; i < 3000000; i++)
        __asm__ volatile("imul %0, %0" : "+r"(value));
    return value;
}

static void *run_thread(void *unused) {
    for (int i = 0; i < 15; i++)
        sink = chain(sink);
    return unused;
}

int main(void) {
    pthread_t thread = start_thread(run_thread, 0, 0);
    run_thread(0);
    join_thread(thread);
}
