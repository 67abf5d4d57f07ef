// Each of two fibers yields once, inside a loop that it then finishes on another thread. See fiber_scheduler.c.
#include "case.h"

void yield_fiber(int index);
void run_fibers(void (*function)(int));

static volatile long sinks[2][16];

OPAQUE void run_fiber(int index) {
    for (long i = 0; i < HIDE(10000000); i++) {
        if (HIDE(i) == 10)
            yield_fiber(index);
        sinks[index][0] = i;
    }
}

int main(void) { run_fibers(run_fiber); }
