// The linker rewrites these accesses by pattern, so no probe may fall inside one.
// flags: -fPIC
// library: thread_local_library.c
// calls: increment_totals=2000 increment_in_library=2000
#include "case.h"

long increment_in_library(void);
extern __thread long shared_total;
__thread long global_total;
static __thread long first_local, second_local;

OPAQUE long increment_totals(long increment) {
    global_total += increment; // count: 2000
    shared_total += increment;
    first_local += increment;
    second_local += first_local;
    return global_total + second_local;
}

static void *compute_result(void *increment) {
    long sum = 0;
    for (int i = 0; i < 1000; i++)
        sum += increment_totals((long)increment) + increment_in_library();
    printf("%ld\n", sum);
    return NULL;
}

int main(void) {
    compute_result((void *)1);
    join_thread(start_thread(compute_result, 2, 0));
}
