// Runs equal loops near the top of the stack and 15,000 frames deep.
#include "phase_timer.h"

enum { ITERATIONS = 60000000 };

DEFINE_CHAIN(run_shallow)
DEFINE_CHAIN(run_deep)

OPAQUE void recurse(int depth) {
    if (depth)
        recurse(depth - 1);
    else
        run_deep(ITERATIONS);
    sink++;
}

int main(void) {
    run_shallow(ITERATIONS);
    recurse(15000);
}
