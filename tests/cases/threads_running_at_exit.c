// At exit one thread is inside a counted loop, one keeps calling, and one is blocked.
// varies: the threads are interrupted at arbitrary instructions
// loop: count_iterations entries=1 iterations=$counted..
// calls: run_step=$stepped.. block_forever=1
#include "case.h"

static volatile long counted, stepped, is_blocked;

OPAQUE void *count_iterations(void *iterations) {
    for (long i = 0; i < (long)iterations; i++)
        counted = i;
    sink = 1; // count: 0
    return NULL;
}

OPAQUE void run_step(void) { stepped++; }

OPAQUE void *call_in_loop(void *iterations) {
    for (long i = 0; i < (long)iterations; i++)
        run_step();
    sink = 2; // count: 0
    return NULL;
}

OPAQUE void *block_forever(void *unused) {
    is_blocked = 1; // count: 1
    pause();
    puts("the pause was interrupted"); // count: 0
    return unused;
}

int main(void) {
    start_thread(block_forever, 0, 0);
    start_thread(count_iterations, LONG_MAX, 0);
    start_thread(call_in_loop, LONG_MAX, 0);
    while (counted < 1000 || stepped < 1000 || !is_blocked)
        usleep(1000);
    record_value("counted", counted);
    record_value("stepped", stepped);
}
