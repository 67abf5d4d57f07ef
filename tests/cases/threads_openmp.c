// OpenMP's threads enter through outlined functions, and are still idle in their pool at exit.
// varies: dynamic scheduling
// flags: -fopenmp
// calls: run_step=2000000 run_loop=40
// loop: run_loop entries=40 iterations=40000
// bits: 64
#include "case.h"

DEFINE_WORK(run_loop)

OPAQUE long run_step(long value) { return HIDE(value) % 3; }

int main(void) {
    long total = 0;
    for (int repetition = 0; repetition < 2; repetition++) {
#pragma omp parallel for num_threads(4) reduction(+ : total)
        for (long i = 0; i < 1000000; i++)
            total += run_step(i);
    }
#pragma omp parallel for num_threads(3) schedule(dynamic)
    for (int i = 0; i < 40; i++)
        run_loop(1000);
    printf("%ld\n", total);
}
