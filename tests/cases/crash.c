// A crash in the middle of a counted loop.
// ends: signal 11
#include "case.h"

// loop: fill_array entries=1 iterations=1000..1001
OPAQUE void fill_array(volatile long *values, long length) {
    for (long i = 0; i < length; i++) {
        sink = i; // count: 1001
        values[i] = i;
        sink = i; // count: 1000
    }
    sink = 0; // count: 0
}

int main(void) {
    fill_array(allocate_guarded_array(1000), 5000);
    sink = 1; // count: 0
}
