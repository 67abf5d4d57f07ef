// Has a static array of LENGTH doubles.
#include "case.h"

static double values[LENGTH];

OPAQUE void work(long iterations) {
    for (long i = 0; i < iterations; i++)
        values[HIDE(i)] = i;
}

int main(void) {
    work(1000);
    printf("%.0f\n", values[HIDE(6)]);
}
