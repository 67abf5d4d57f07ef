// A timer's handler jumps out of a nest of loops at random instructions, probes included.
// varies: the loops are interrupted at arbitrary instructions
// calls: handle_alarm=3000
#include "case.h"
#include <setjmp.h>

enum { JUMP_COUNT = 3000 };

static sigjmp_buf jump_buffer;
static volatile long counted, thirds;

static void handle_alarm(int signal_number) { siglongjmp(jump_buffer, signal_number); }

OPAQUE void count_iterations(long rows, long columns) {
    set_timer(ITIMER_REAL, 20, 0);
    for (long row = 0; row < rows; row++) {
        for (long column = 0; column < columns; column++)
            counted++; // count: $counted..$counted_max
        if (row % 3 == 0)
            thirds++; // count: $thirds..$thirds_max
    }
    sink = 0; // count: 0
}

int main(void) {
    install_handler(SIGALRM, handle_alarm, 0);
    for (volatile int jump = 0; jump < JUMP_COUNT; jump++)
        if (!sigsetjmp(jump_buffer, 1))
            count_iterations(LONG_MAX, 5);
    // A jump can come between an increment's load and its store.
    record_value("counted", counted);
    record_value("counted_max", counted + JUMP_COUNT);
    record_value("thirds", thirds);
    record_value("thirds_max", thirds + JUMP_COUNT);
}
