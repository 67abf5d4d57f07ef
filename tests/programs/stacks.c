// Each `work_via_` function is called only from its `call_via_` function, by a path that is hard to unwind.
#include "case.h"

enum { WORK_MS = 60 };

DEFINE_WORK(work_via_library)
DEFINE_WORK(work_via_recursion)
DEFINE_WORK(work_via_tail_call)
DEFINE_WORK(work_via_handler)
DEFINE_WORK(work_via_thread)
DEFINE_WORK(work_via_alloca)

OPAQUE int compare_ints(const void *a, const void *b) {
    run_for_cpu_time(work_via_library, WORK_MS);
    return *(const int *)a - *(const int *)b;
}

OPAQUE void call_via_library(void) {
    int pair[] = {2, 1};
    qsort(pair, 2, sizeof *pair, compare_ints);
    sink = pair[0];
}

void call_via_recursion(int depth);

OPAQUE void recurse_indirectly(int depth) {
    call_via_recursion(depth - 1);
    sink = depth;
}

OPAQUE void call_via_recursion(int depth) {
    if (depth)
        recurse_indirectly(depth);
    else
        run_for_cpu_time(work_via_recursion, WORK_MS);
    sink = depth;
}

OPAQUE long run_tail_callee(long milliseconds) { return run_for_cpu_time(work_via_tail_call, milliseconds) + 1; }
OPAQUE long call_via_tail_call(void) { return run_tail_callee(WORK_MS); }

OPAQUE void call_via_handler(int signal_number) { sink = run_for_cpu_time(work_via_handler, WORK_MS) + signal_number; }

OPAQUE void *call_via_thread(void *unused) {
    run_for_cpu_time(work_via_thread, WORK_MS);
    return unused;
}

OPAQUE void call_via_alloca(int size) {
    volatile char varying[size], aligned[64] __attribute__((aligned(64)));
    varying[0] = aligned[0] = 1;
    sink = run_for_cpu_time(work_via_alloca, WORK_MS) + varying[0] + aligned[0];
}

OPAQUE void format_numbers(long iterations) {
    char text[32];
    for (long i = 0; i < iterations / 10; i++)
        sink = snprintf(text, sizeof text, "%g", (double)i / 3);
}

int main(void) {
    for (int iteration = 0; iteration < HIDE(2); iteration++) {
        call_via_library();
        call_via_recursion(2000);
        sink = call_via_tail_call();
        install_handler(SIGUSR1, call_via_handler, 0);
        raise(SIGUSR1);
        join_thread(start_thread(call_via_thread, 0, 64 << 10));
        call_via_alloca(HIDE(1000));
        run_for_cpu_time(format_numbers, WORK_MS);
    }
}
