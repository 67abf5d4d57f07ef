// The next program inherits no timer, descriptor, pending signal or mask from the sampler.
// varies: it runs for a fixed CPU time
// calls: run_loop=$calls
#include "case.h"

DEFINE_WORK(run_loop)

int main(void) {
    record_value("calls", run_for_cpu_time(run_loop, SAMPLED_MS));
    const char *script = "i=0; while [ $i -lt 50000 ]; do i=$((i + 1)); done; ls /proc/$$/fd;"
                         "exec grep -E '^(SigPnd|ShdPnd|SigBlk)' /proc/self/status";
    execl("/bin/sh", "sh", "-c", script, (char *)NULL);
    return 1;
}
