// These fork and exit calls bypass the C library's handlers.
// processes: 3
// calls: main=1
// loop: run_loop entries=3 iterations=1230
#include "case.h"
#include <sys/syscall.h>

DEFINE_WORK(run_loop)

int main(void) {
    run_loop(1000);
    pid_t child = _Fork();
    if (child == 0) {
        run_loop(200);
        _exit(0);
    }
    CHECK(wait_for_child(child) == 0);
    child = (pid_t)syscall(SYS_fork);
    if (child == 0) {
        run_loop(30);
        syscall(SYS_exit_group, 0);
    }
    CHECK(wait_for_child(child) == 0);
}
