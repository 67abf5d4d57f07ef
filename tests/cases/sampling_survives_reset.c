// A program that resets every signal is not killed by the next sample.
// varies: it runs for a fixed CPU time
// calls: run_loop=$calls
// timed: run_loop
#include "case.h"

DEFINE_WORK(run_loop)

int main(void) {
    for (int signal_number = 1; signal_number < NSIG; signal_number++)
        signal(signal_number, SIG_DFL);
    record_value("calls", run_for_cpu_time(run_loop, SAMPLED_MS));
}
