// The stack overflows, so the runtime must write the profile on an alternate stack.
// ends: signal 11
// varies: the depth that fits
// calls: recurse_forever=1000..
#include "case.h"

OPAQUE void recurse_forever(long depth) {
    volatile char frame[256];
    frame[0] = (char)depth;
    if (depth >= 0)
        recurse_forever(depth + 1);
    sink = frame[0]; // count: 0
}

int main(void) { recurse_forever(0); }
