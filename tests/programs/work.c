// The function that the other programs call, as an object, a library or a plugin.
#include "case.h"

OPAQUE void accumulate(volatile long *total, long value) { *total += value; }

long work(long iterations) {
    volatile long total = 0;
    for (long i = 0; i < iterations; i++)
        accumulate(&total, i);
    return total;
}
