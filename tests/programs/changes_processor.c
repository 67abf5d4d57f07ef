// Works for 150 ms on its first allowed processor and for 450 ms on the second. With an argument, prints the first.
#include "case.h"
#include <sched.h>

DEFINE_WORK(work)

int main(int argc, char **argv) {
    cpu_set_t allowed, mask;
    CHECK(sched_getaffinity(0, sizeof allowed, &allowed) == 0 && CPU_COUNT(&allowed) >= 2);
    for (int cpu = 0, used_count = 0; used_count < 2; cpu++) {
        if (!CPU_ISSET(cpu, &allowed))
            continue;
        if (argc > 1)
            return printf("%d", cpu) < 0;
        CPU_ZERO(&mask);
        CPU_SET(cpu, &mask);
        CHECK(sched_setaffinity(0, sizeof mask, &mask) == 0);
        run_for_cpu_time(work, used_count++ ? 450 : 150);
    }
}
