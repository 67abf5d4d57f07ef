// The program sees the handlers that it set, and none of the runtime's. A handler that is reset on
// delivery lets the next signal terminate the process.
// calls: handle_signal=3
// ends: signal 2
#include "case.h"

static void handle_signal(int signal_number) { sink += signal_number; }

static void print_disposition(int signal_number) {
    struct sigaction action;
    CHECK(sigaction(signal_number, NULL, &action) == 0);
    printf("%d: default %d, ignored %d, mine %d, flags %x\n", signal_number,
           action.sa_handler == SIG_DFL, action.sa_handler == SIG_IGN,
           action.sa_handler == handle_signal,
           action.sa_flags & (SA_SIGINFO | SA_RESTART | SA_RESETHAND | SA_ONSTACK | SA_NODEFER));
}

int main(void) {
    for (int signal_number = 1; signal_number < 32; signal_number++)
        print_disposition(signal_number);

    CHECK(signal(SIGTERM, handle_signal) == SIG_DFL);
    print_disposition(SIGTERM);
    raise(SIGTERM);
    raise(SIGTERM);
    CHECK(signal(SIGTERM, SIG_IGN) == handle_signal);
    raise(SIGTERM);

    install_handler(SIGINT, handle_signal, SA_RESETHAND);
    print_disposition(SIGINT);
    raise(SIGINT);
    print_disposition(SIGINT);
    fflush(stdout);
    raise(SIGINT);
    sink = 0; // count: 0
}
