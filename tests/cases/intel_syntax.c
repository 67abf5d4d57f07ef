// The compiler's output in Intel syntax, with a block of AT&T syntax inside it.
// flags: -masm=intel
// oracle[-O2]: callgrind
// bits: 64
#include "case.h"

OPAQUE long sum_indices(long iterations) {
    long total = 0;
    for (long i = 0; i < iterations; i++) { // loop: entries=1 iterations=1000
        if (i % 4 == 0)
            sink = i; // count: 250
        __asm__(".att_syntax\n addq %%rcx, %%rax\n .intel_syntax noprefix" : "+a"(total) : "c"(i));
    }
    return total;
}

int main(void) { printf("%ld\n", sum_indices(1000)); }
