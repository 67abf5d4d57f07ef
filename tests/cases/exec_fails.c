// After an `exec` that fails, the program continues, is still sampled, and counts nothing twice.
// varies: it runs for a fixed CPU time
// loop: run_before_exec entries=1 iterations=1000
// calls: run_after_exec=$calls
// timed: run_after_exec
#include "case.h"

DEFINE_WORK(run_before_exec)
DEFINE_WORK(run_after_exec)

int main(void) {
    run_before_exec(1000);
    execlp("no such program", "name", (char *)NULL);
    perror("exec");
    record_value("calls", run_for_cpu_time(run_after_exec, SAMPLED_MS));
}
