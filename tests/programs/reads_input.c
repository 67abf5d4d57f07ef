// Reads a number of iterations from standard input, and prints one line on each output. A negative number selects
// another loop. Usage: reads_input [STATUS]
#include "case.h"

#include <stdio.h>
#include <stdlib.h>

OPAQUE unsigned long work(long iterations) {
    unsigned long state = 1;
#pragma GCC unroll 1
    for (long i = 0; i < iterations; i++)
        state = (state ^ state >> 7) * 1000003;
    return state;
}

OPAQUE unsigned long do_other_work(long iterations) {
    unsigned long state = 1;
    for (long i = 0; i < iterations; i++)
        state = (state ^ state >> 9) * 1000033;
    return state;
}

int main(int argc, char **argv) {
    long iterations = 0;
    if (scanf("%ld", &iterations) != 1) return 9;
    volatile unsigned long result = iterations < 0 ? do_other_work(-iterations) : work(iterations);
    (void)result;
    printf("output %ld\n", iterations);
    fputs("message\n", stderr);
    return argc > 1 ? atoi(argv[1]) : 0;
}
