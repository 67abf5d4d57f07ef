// Two loops spend all their time in callees, and sixteen others each have more self time.
#include "case.h"

#define FOUR(apply, name) apply(name##0) apply(name##1) apply(name##2) apply(name##3)
#define SIXTEEN(apply) FOUR(apply, a) FOUR(apply, b) FOUR(apply, c) FOUR(apply, d)
#define BURN(name) run_for_cpu_time(name, 20);

SIXTEEN(DEFINE_WORK)
DEFINE_WORK(run_callee_loop)

OPAQUE void calls_library(long iterations) {
    static char text[1 << 20];
    for (long i = 0; i < iterations / 10000; i++)
        memset(HIDE(text), 1, sizeof text);
}

OPAQUE void calls_loop(long iterations) {
    for (long i = 0; i < iterations / 10000; i++)
        run_callee_loop(iterations);
}

int main(void) {
    SIXTEEN(BURN)
    run_for_cpu_time(calls_library, SAMPLED_MS);
    run_for_cpu_time(calls_loop, 2 * SAMPLED_MS);
}
