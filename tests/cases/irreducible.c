// Loops with several entries: a jump into the middle, and Duff's device.
// oracle[-O2]: callgrind
#include "case.h"

// loop[-O0]: run_two_entry_loop loops=1 entries=2 iterations=199..200
OPAQUE void run_two_entry_loop(long remaining, int enters_in_middle) {
    if (enters_in_middle)
        goto middle;
    do {
        sink = remaining; // count: 199
    middle:
        sink = -remaining; // count: 200
    } while (--remaining > 0);
}

OPAQUE void run_duffs_device(long count) {
    long iterations = (count + 3) / 4;
    switch (count % 4) {
    case 0:
        do {
            sink = 0; // count: 100
        case 3:
            sink = 3; // count: 101
        case 2:
            sink = 2; // count: 102
        case 1:
            sink = 1; // count: 103
        } while (--iterations > 0);
    }
}

int main(void) {
    run_two_entry_loop(100, 0);
    run_two_entry_loop(100, 1);
    for (long count = 100; count < 104; count++)
        run_duffs_device(count);
}
