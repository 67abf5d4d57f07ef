// Constructors and destructors of static and thread-local objects.
// calls: run_loop=6
// loop: run_loop entries=6 iterations=642
#include "case.h"

extern "C" DEFINE_WORK(run_loop)

struct LoopRunner {
    long iterations;
    explicit LoopRunner(long amount) : iterations(amount) { run_loop(iterations); }
    ~LoopRunner() { run_loop(iterations); }
};

static LoopRunner global(1);

static void *use_thread_local(void *unused) {
    thread_local LoopRunner per_thread(20);
    return unused;
}

int main() {
    static LoopRunner local(300);
    join_thread(start_thread(use_thread_local, 0, 0));
}
