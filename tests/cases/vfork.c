// A child that shares its parent's memory exits or execs without writing a profile or corrupting the counts.
// loop: run_loop entries=2 iterations=2000
// calls: run_vfork_child=2
#include "case.h"
#include <spawn.h>

DEFINE_WORK(run_loop)

OPAQUE int run_vfork_child(int should_exec) {
    pid_t child = vfork();
    if (child == 0) {
        if (should_exec)
            execl("/bin/sh", "sh", "-c", "exit 2", (char *)NULL);
        _exit(1);
    }
    sink = 1; // count: 2
    return WEXITSTATUS(wait_for_child(child));
}

int main(void) {
    run_loop(1000);
    CHECK(run_vfork_child(0) == 1 && run_vfork_child(1) == 2);
    pid_t child;
    CHECK(posix_spawnp(&child, "true", NULL, NULL, (char *[]){"true", NULL}, environ) == 0);
    CHECK(wait_for_child(child) == 0 && WEXITSTATUS(system("exit 3")) == 3);
    run_loop(1000);
}
