// The process terminates two calls deep, with its normal status. The code after those calls has the count 0.
// variants: exit _exit quick_exit abort signal exec
// flags[exit]: '-DEND=exit(3)'
// ends[exit]: exit 3
// flags[_exit]: '-DEND=_exit(4)'
// ends[_exit]: exit 4
// flags[quick_exit]: '-DEND=quick_exit(5)'
// ends[quick_exit]: exit 5
// flags[abort]: '-DEND=abort()'
// ends[abort]: signal 6
// flags[signal]: '-DEND=raise(SIGTERM)'
// ends[signal]: signal 15
// flags[exec]: '-DEND=execl("/bin/sh", "sh", "-c", "echo replaced; exit 6", (char *)NULL)'
// ends[exec]: exit 6
// calls: run_step=601 run_steps=1
#include "case.h"

OPAQUE void run_step(long iteration) {
    if (iteration == 600)
        END;
    sink = iteration; // count: 600
}

OPAQUE void run_steps(long iterations) {
    for (long i = 0; i < iterations; i++) {
        sink = i; // count: 601
        run_step(i);
        sink = -i; // count: 600
    }
    sink = 0; // count: 0
}

int main(void) {
    run_steps(1000);
    sink = 1; // count: 0
}
