// A loop that runs through the `.cold` part of its function is still one loop of one function.
// oracle[-O2]: callgrind
// calls: filter_values=2 filter_values.cold=0 print_value=20
#include "case.h"

__attribute__((cold)) OPAQUE void print_value(long value) { printf("%ld\n", value); }

// loop: filter_values loops=1 entries=2 iterations=2000
OPAQUE void filter_values(long iterations) {
    for (long i = 0; i < iterations; i++) {
        if (i % 100 == 50) {
            print_value(i);
            sink = -i; // count: 20
        }
        sink = i; // count: 2000
    }
}

int main(void) {
    filter_values(1000);
    filter_values(1000);
}
