// A crash inside the C library, on a second thread, while the first waits.
// ends: signal 11
// varies: how long the second thread waits
// calls: run_thread=1
#include "case.h"

static volatile int is_waiting;

static void *run_thread(void *address) {
    while (!is_waiting)
        usleep(1000);
    usleep(20000);
    sink = 1; // count: 1
    puts(address);
    sink = 2; // count: 0
    return NULL;
}

int main(void) {
    pthread_t thread = start_thread(run_thread, 8, 0);
    is_waiting = 1;
    pthread_join(thread, NULL);
    sink = 3; // count: 0
}
