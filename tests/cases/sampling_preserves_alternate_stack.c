// A handler runs on an alternate stack with no room for a second signal frame.
// varies: it runs for a fixed CPU time
// calls: handle_signal=1 run_loop=$calls
#include "case.h"
#include <sys/auxv.h>

static volatile long calls;

DEFINE_WORK(run_loop)

static void handle_signal(int signal_number) {
    calls += run_for_cpu_time(run_loop, SAMPLED_MS);
    sink = signal_number;
}

int main(void) {
    // Binding a symbol lazily uses a lot of stack, so this call binds them before the handler runs.
    calls = run_for_cpu_time(run_loop, 1);
    size_t frame_size = getauxval(AT_MINSIGSTKSZ);
    size_t size = (frame_size ? frame_size : 2048) + 1536;
    char *guard = mmap(NULL, 4096 + size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(guard != MAP_FAILED && mprotect(guard + 4096, size, PROT_READ | PROT_WRITE) == 0);
    CHECK(sigaltstack(&(stack_t){.ss_sp = guard + 4096, .ss_size = size}, NULL) == 0);
    install_handler(SIGUSR1, handle_signal, SA_ONSTACK);
    raise(SIGUSR1);
    calls += run_for_cpu_time(run_loop, SAMPLED_MS);
    record_value("calls", calls);
}
