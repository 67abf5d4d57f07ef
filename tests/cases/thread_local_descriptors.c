// A call through a TLS descriptor keeps every register, and the linker rewrites it by pattern.
// flags: -fPIC
// flags[gcc]: -mtls-dialect=gnu2
// with: thread_local_library.c
// calls: increment_in_library=1000
#include "case.h"

long increment_in_library(void);
extern __thread long shared_total;

int main(void) {
    for (int i = 0; i < HIDE(1000); i++) // loop: entries=1 iterations=1000
        shared_total += increment_in_library() % 7;
    printf("%ld\n", shared_total);
}
