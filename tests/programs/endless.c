// Usage: endless [handle]. Prints a line after 1,000 iterations, then counts until stopped.
#include "case.h"

DEFINE_WORK(run_at_start)
DEFINE_WORK(loop_forever)
DEFINE_WORK(run_in_handler)

static void handle_signal(int signal_number) {
    run_in_handler(100);
    _exit(signal_number);
}

int main(int argc, char **argv) {
    if (argc > 1 && strcmp(argv[1], "handle") == 0) {
        install_handler(SIGINT, handle_signal, 0);
        install_handler(SIGTERM, handle_signal, 0);
    }
    // It must not outlive a test that fails.
    alarm(200);
    run_at_start(1000);
    CHECK(write(1, "started\n", 8) == 8);
    loop_forever(1L << 60);
}
