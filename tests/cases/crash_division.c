// A division by zero, under a handler that reports it and re-raises the signal.
// ends: signal 8
// calls: handle_error=1
#include "case.h"

static void handle_error(int signal_number) {
    CHECK(write(2, "arithmetic error\n", 17) == 17);
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

OPAQUE void divide_until_zero(long divisor) {
    for (;; divisor--) {
        sink = 1000 / HIDE(divisor);
        sink = divisor; // count: 100
    }
}

int main(void) {
    signal(SIGFPE, handle_error);
    divide_until_zero(100);
}
