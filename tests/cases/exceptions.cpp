// Exceptions exit loops, run cleanups, are rethrown, and propagate through the C library.
// oracle[-O2]: callgrind
#include "case.h"
#include <stdexcept>

extern "C" {
// calls: run_cleanup=100 throw_at_iteration=1100 run_guarded_loop=100 rethrow_exception=100 throw_from_comparator=1
OPAQUE void run_cleanup() { sink = 0; }

OPAQUE void throw_at_iteration(long iteration, long fatal) {
    if (iteration == fatal)
        throw std::runtime_error("fatal");
    sink = iteration; // count: 1000
}

struct Guard {
    ~Guard() { run_cleanup(); }
};

OPAQUE void run_guarded_loop(long iterations) {
    Guard guard;
    for (long i = 0; i < iterations; i++) {
        sink = i; // count: 1100
        throw_at_iteration(i, 10);
        sink = -i; // count: 1000
    }
    sink = 1; // count: 0
}

OPAQUE void rethrow_exception() {
    try {
        run_guarded_loop(1000);
    } catch (const std::logic_error &) {
        sink = 2; // count: 0
    } catch (...) {
        sink = 3; // count: 100
        throw;
    }
}

OPAQUE int throw_from_comparator(const void *, const void *) { throw 7; }
}

int main() {
    for (int i = 0; i < HIDE(100); i++) {
        try {
            rethrow_exception();
        } catch (const std::exception &) {
            sink = 4; // count: 100
        }
    }
    try {
        int values[] = {2, 1};
        qsort(values, 2, sizeof *values, throw_from_comparator);
        sink = 5; // count: 0
    } catch (int code) {
        printf("caught %d\n", code);
    }
}
