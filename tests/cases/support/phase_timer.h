// Times functions with the thread's CPU clock, as the reference for their shares.
#include "case.h"

static inline long read_cpu_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

// Evaluates to the CPU time of `statement`.
#define MEASURE(statement)                                                                         \
    __extension__({                                                                                \
        long start_ns = read_cpu_ns();                                                             \
        statement;                                                                                 \
        read_cpu_ns() - start_ns;                                                                  \
    })

// Defines a function whose loop takes 12 cycles an iteration, and is limited by latency.
#define DEFINE_CHAIN(name)                                                                         \
    OPAQUE void name(long iterations) {                                                            \
        long product = sink | 1;                                                                   \
        for (long i = 0; i < iterations; i++)                                                      \
            __asm__ volatile("imul %0, %0\n imul %0, %0\n imul %0, %0\n imul %0, %0" : "+r"(product)); \
    }
