// Lowers the limit on queued signals to 0 once it is being sampled, so that the kernel can queue no sample.
#include "case.h"
#include <sys/resource.h>

DEFINE_WORK(work)

int main(void) {
    run_for_cpu_time(work, 60);
    CHECK(setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){0, 0}) == 0);
    run_for_cpu_time(work, SAMPLED_MS);
}
