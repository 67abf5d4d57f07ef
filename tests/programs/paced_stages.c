// Runs three equal stages every 4 ms, and prints the CPU time of each.
#include "phase_timer.h"

enum { PERIOD_NS = 4000000, ITERATIONS = 200000 };

DEFINE_CHAIN(sense)
DEFINE_CHAIN(think)
DEFINE_CHAIN(act)

int main(void) {
    long sense_ns = 0, think_ns = 0, act_ns = 0;
    for (int frame = 0; frame < 400; frame++) {
        sense_ns += MEASURE(sense(ITERATIONS));
        think_ns += MEASURE(think(ITERATIONS));
        act_ns += MEASURE(act(ITERATIONS));
        struct timespec time;
        clock_gettime(CLOCK_MONOTONIC, &time);
        long next_ns = (time.tv_nsec / PERIOD_NS + 1) * PERIOD_NS;
        time = (struct timespec){time.tv_sec + next_ns / 1000000000, next_ns % 1000000000};
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
    }
    printf("sense %ld\nthink %ld\nact %ld\n", sense_ns, think_ns, act_ns);
}
