// Nested, bottom-tested, zero-trip and recursive loops, and early exits.
// levels: -O0 -O1 -Os -O2
// oracle[-O2]: callgrind
#include "case.h"

OPAQUE void run_nested_loops(long rows, long columns) {
    for (long row = 0; row < rows; row++)                 // loop: entries=1 iterations=30
        for (long column = 0; column < columns; column++) // loop: entries=30 iterations=1200
            sink = column;                                // count: 1200
}

// loop: run_bottom_tested_loop entries=1 iterations=70
OPAQUE void run_bottom_tested_loop(long remaining) {
    do {
        sink = remaining; // count: 70
    } while (--remaining > 0);
}

// loop: run_zero_trip_loop iterations=0
OPAQUE void run_zero_trip_loop(long iterations) {
    for (long i = 0; i < iterations; i++)
        sink = i; // count: 0
}

OPAQUE long exit_loop_early(long iterations, long skipped, long last) {
    for (long i = 0; i < iterations; i++) {
        sink = i; // count: 61
        if (i == skipped)
            continue;
        if (i == last)
            return i;
        sink = -i; // count: 59
    }
    return -1;
}

// calls: recurse_in_loop=2047
OPAQUE void recurse_in_loop(int depth) {
    for (int i = 0; i < HIDE(2) && depth > 0; i++)
        recurse_in_loop(depth - 1);
    sink = depth; // count: 2047
}

int main(void) {
    run_nested_loops(30, 40);
    run_bottom_tested_loop(70);
    run_zero_trip_loop(0);
    printf("%ld\n", exit_loop_early(100, 7, 60));
    recurse_in_loop(10);
}
