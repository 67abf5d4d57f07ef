// A handler increments the same counters as the code that it interrupted. Prints the iterations of `work`.
#include "case.h"

enum { SIGNAL_COUNT = 300, LONG_RUN = 1000, SHORT_RUN = 7 };

static volatile long signals;

DEFINE_WORK(work)

// The timer is rearmed each time, so the program makes progress however slow the handler is.
static void handle_alarm(int signal_number) {
    work(SHORT_RUN);
    if (++signals < SIGNAL_COUNT && signal_number == SIGALRM)
        set_timer(ITIMER_REAL, 500, 0);
}

int main(void) {
    long calls = 0;
    install_handler(SIGALRM, handle_alarm, 0);
    set_timer(ITIMER_REAL, 500, 0);
    for (; signals < SIGNAL_COUNT; calls++)
        work(LONG_RUN);
    printf("%ld\n", LONG_RUN * calls + SHORT_RUN * SIGNAL_COUNT);
}
