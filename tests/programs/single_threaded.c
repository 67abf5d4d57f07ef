// Checks throughout a sampled run that the process has one thread and no child.
#include "case.h"
#include <sched.h>

DEFINE_WORK(work)

int main(void) {
    for (int i = 0; i < 2000; i++) {
        work(20000);
        // This fails in a process with several threads, and does nothing otherwise.
        CHECK(unshare(CLONE_THREAD) == 0);
        CHECK(waitpid(-1, NULL, WNOHANG) == -1 && errno == ECHILD);
    }
}
