// A library calls back into the executable, and one profile contains both modules.
// library: callback_library.c
// calls: call_repeatedly=3 run_step=3000
// loop: call_repeatedly entries=3 iterations=3000
#include "case.h"

void call_repeatedly(void (*function)(void), long iterations);

OPAQUE void run_step(void) { sink = 1; }

static void *run_thread(void *iterations) {
    call_repeatedly(run_step, (long)iterations);
    return NULL;
}

int main(void) {
    pthread_t first = start_thread(run_thread, 1000, 0), second = start_thread(run_thread, 1000, 0);
    run_thread((void *)1000);
    join_thread(first);
    join_thread(second);
}
