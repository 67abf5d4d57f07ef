// Signals interrupt the program at random instructions, probes included, and the stack must unwind from
// each of them to `main`.
// gcc's own 32-bit code has no unwind rules where it fetches the program counter, so it is built without PIE.
// flags[gcc]: -fno-pie -no-pie
// varies: the number of signals
#include "case.h"
#include <unwind.h>

static volatile long unwind_count, failed_unwind_count;
static void *volatile return_to_main;

static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *frame, void *found) {
    *(int *)found |= (void *)_Unwind_GetIP(frame) == return_to_main;
    return _URC_NO_REASON;
}

static void unwind_stack(int signal_number) {
    int found = 0;
    _Unwind_Backtrace(visit_frame, &found);
    failed_unwind_count += !found;
    unwind_count += signal_number == SIGALRM;
}

OPAQUE long compare_values(long a, long b) {
    if (a < b)
        return sink = -1;
    return a > b ? sink++ : 0;
}

// calls: run_short_loop=$iterations compare_values=$iterations
OPAQUE void run_short_loop(long iterations) {
    for (long i = 0; i < iterations; i++)
        sink = i;
}

OPAQUE long run_with_interruptions(void) {
    return_to_main = __builtin_return_address(0);
    // The unwinder's first call initializes it, which is not async-signal-safe.
    unwind_stack(0);
    set_timer(ITIMER_REAL, 100, 100);
    long iterations = 0;
    for (; unwind_count < 1000; iterations++)
        run_short_loop(2 + (compare_values(iterations % 3, 1) & 1));
    set_timer(ITIMER_REAL, 0, 0);
    return iterations;
}

int main(void) {
    install_handler(SIGALRM, unwind_stack, 0);
    record_value("iterations", run_with_interruptions());
    printf("%ld unwinds did not reach main\n", failed_unwind_count);
}
