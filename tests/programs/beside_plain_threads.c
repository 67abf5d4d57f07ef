// Usage: beside_plain_threads cancel|spin. Works for 300 ms after a thread of plain_threads.c has ended.
#include "phase_timer.h"

void run_plain_thread(const char *mode);

DEFINE_CHAIN(work)

int main(int argc, char **argv) {
    run_plain_thread(argv[argc - 1]);
    run_for_cpu_time(work, 300);
}
