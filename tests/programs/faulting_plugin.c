#include "case.h"

void fill(volatile long *values, long length) {
    for (volatile long *end = values + length; values < end; values++)
        *values = length;
    sink = 1;
}

DEFINE_WORK(run_unaffected_loop)
