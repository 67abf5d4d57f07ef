// A program that blocks all signals and reads them synchronously never receives the sampler's.
// varies: it runs for a fixed CPU time
// calls: run_loop=$calls
// timed: run_loop
#include "case.h"
#include <sys/signalfd.h>

DEFINE_WORK(run_loop)

int main(void) {
    sigset_t all, pending;
    sigfillset(&all);
    CHECK(sigprocmask(SIG_BLOCK, &all, NULL) == 0);
    int descriptor = signalfd(-1, &all, SFD_NONBLOCK);

    long calls = run_for_cpu_time(run_loop, SAMPLED_MS);
    CHECK(sigpending(&pending) == 0 && sigisemptyset(&pending));
    CHECK(sigtimedwait(&all, NULL, &(struct timespec){0}) == -1 && errno == EAGAIN);

    calls += run_for_cpu_time(run_loop, SAMPLED_MS);
    struct signalfd_siginfo received;
    CHECK(read(descriptor, &received, sizeof received) == -1 && errno == EAGAIN);

    int signal_number;
    raise(SIGTERM);
    CHECK(sigwait(&all, &signal_number) == 0 && signal_number == SIGTERM);
    record_value("calls", calls);
}
