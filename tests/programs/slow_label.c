// One loop works for 100 ms, in iterations that are far longer than the probe at its label.
#include "case.h"

OPAQUE void multiply(long iterations) {
    unsigned long product = 3;
#define SQUARE product *= product; HIDE(product);
#define EIGHT(code) code code code code code code code code
    for (long i = 0; i < iterations / 100; i++) {
        EIGHT(EIGHT(EIGHT(SQUARE)))
    }
    sink = (long)product;
}

int main(void) { run_for_cpu_time(multiply, 100); }
