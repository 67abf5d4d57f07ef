// Runs in the environment's locale, and prints 0.5 in that locale's format.
#include "case.h"
#include <locale.h>

DEFINE_WORK(work)

int main(void) {
    CHECK(setlocale(LC_ALL, ""));
    run_for_cpu_time(work, SAMPLED_MS);
    printf("%.1f\n", 0.5);
}
