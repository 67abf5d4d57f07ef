// `longjmp` leaves two loops, and `setjmp` returns more often than it was called.
// oracle[-O2]: callgrind
// calls: run_step=1100 run_steps=100
#include "case.h"
#include <setjmp.h>

static jmp_buf jump_buffer;
static volatile long returns, attempts;

OPAQUE void run_step(long iteration) {
    if (iteration == 10)
        longjmp(jump_buffer, 1);
    sink = iteration; // count: 1000
}

OPAQUE void run_steps(long iterations) {
    for (long outer = 0; outer < iterations; outer++) {
        for (long inner = 0; inner < iterations; inner++) {
            sink = inner; // count: 1100
            run_step(inner);
            sink = -inner; // count: 1000
        }
        sink = outer; // count: 0
    }
}

int main(void) {
    sink = 1; // count: 1
    setjmp(jump_buffer);
    returns++; // count: 101
    if (attempts++ < 100)
        run_steps(1000);
    printf("%ld\n", returns);
}
