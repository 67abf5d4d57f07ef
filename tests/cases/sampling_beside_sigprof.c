// The program's own profiling timer ticks at its own rate, and not at the sampler's.
// varies: it runs for a fixed CPU time
// calls: handle_tick=$ticks
// timed: run_loop
#include "case.h"

enum { TICK_MS = 20 };

static volatile long ticks;

DEFINE_WORK(run_loop)

static void handle_tick(int signal_number) { ticks += signal_number == SIGPROF; }

int main(void) {
    struct itimerval timer;
    CHECK(getitimer(ITIMER_PROF, &timer) == 0 && !timerisset(&timer.it_value));
    install_handler(SIGPROF, handle_tick, 0);
    run_for_cpu_time(run_loop, SAMPLED_MS);
    CHECK(ticks == 0);

    long start = read_clock_ms(CLOCK_PROCESS_CPUTIME_ID);
    set_timer(ITIMER_PROF, TICK_MS * 1000, TICK_MS * 1000);
    while (ticks < 4)
        run_loop(100000);
    set_timer(ITIMER_PROF, 0, 0);
    CHECK(read_clock_ms(CLOCK_PROCESS_CPUTIME_ID) - start >= TICK_MS);
    record_value("ticks", ticks);
}
