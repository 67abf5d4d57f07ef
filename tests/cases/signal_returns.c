// A handler runs the same loop that it interrupted, and returns.
// varies: the number of signals
// calls: handle_alarm=$signals
// loop: run_loop entries=$entries iterations=$iterations
#include "case.h"

static volatile long signals;

DEFINE_WORK(run_loop)

static void handle_alarm(int signal_number) {
    run_loop(7);
    signals += signal_number == SIGALRM;
}

int main(void) {
    long calls = 0;
    install_handler(SIGALRM, handle_alarm, 0);
    set_timer(ITIMER_REAL, 100, 100);
    for (; signals < 500; calls++)
        run_loop(10);
    set_timer(ITIMER_REAL, 0, 0);
    record_value("signals", signals);
    record_value("entries", calls + signals);
    record_value("iterations", 10 * calls + 7 * signals);
}
