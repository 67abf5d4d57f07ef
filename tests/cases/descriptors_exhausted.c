// With all file descriptors in use, a new thread is still sampled and the profile still written.
// varies: it runs for a fixed CPU time
// calls: run_loop=1.. run_thread=1
// timed: run_loop
#include "case.h"
#include <fcntl.h>
#include <sys/resource.h>

DEFINE_WORK(run_loop)

static void *run_thread(void *unused) {
    run_for_cpu_time(run_loop, SAMPLED_MS);
    return unused;
}

int main(void) {
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    limit.rlim_cur = 32;
    CHECK(setrlimit(RLIMIT_NOFILE, &limit) == 0);
    while (open("/dev/null", O_RDONLY) >= 0)
        continue;
    CHECK(errno == EMFILE);
    join_thread(start_thread(run_thread, 0, 0));
}
