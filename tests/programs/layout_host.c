// Usage: layout_host [FILE]. Spends its time below `call_library`, on two threads in turn. It first deletes FILE.
#include "case.h"

void enter_library(long iterations, void (*callback)(long));

DEFINE_WORK(work_in_callback)

OPAQUE void call_library(long iterations) {
    enter_library(iterations, work_in_callback);
    sink = iterations;
}

OPAQUE void *run_thread(void *unused) {
    run_for_cpu_time(call_library, SAMPLED_MS / 2);
    return unused;
}

int main(int argc, char **argv) {
    CHECK(argc < 2 || unlink(argv[1]) == 0);
    run_for_cpu_time(call_library, SAMPLED_MS / 2);
    join_thread(start_thread(run_thread, 0, 64 << 10));
}
