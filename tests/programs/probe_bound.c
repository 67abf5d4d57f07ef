// Loops of one to four trips, in which probes are a large part, and a loop that is limited by latency.
#include "phase_timer.h"

DEFINE_CHAIN(multiply_chain)

OPAQUE void run_short_loops(long entry_count) {
    for (long i = 0; i < entry_count; i++)
        for (long j = HIDE(i & 3); j >= 0; j--)
            sink = j;
}

int main(void) {
    run_for_cpu_time(run_short_loops, 150);
    run_for_cpu_time(multiply_chain, 150);
}
