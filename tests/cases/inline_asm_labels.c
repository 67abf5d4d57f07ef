// Numeric labels that are redefined, and statements that share a line.
// oracle[-O2]: callgrind
// bits: 64
#include "case.h"

#define COUNT_ODD(total, iterations)                                                               \
    __asm__ volatile("1: testb $1, %b1; jz 2f; incq %0; 2: decq %1; jnz 1b /* jmp 1b; */ # jmp 2b" \
                     : "+r"(total), "+r"(iterations)                                               \
                     :                                                                             \
                     : "cc")

// loop: count_odd_numbers loops=2 entries=2 iterations=300
OPAQUE long count_odd_numbers(long first, long second) {
    long total = 0;
    COUNT_ODD(total, first);
    COUNT_ODD(total, second);
    return total;
}

int main(void) { printf("%ld\n", count_odd_numbers(100, 200)); }
