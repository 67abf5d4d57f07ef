// One loop spends its time in the kernel, and another as much in its own code.
#include "case.h"
#include <fcntl.h>

DEFINE_WORK(run_in_user_code)

static int zero_descriptor;

OPAQUE void run_in_kernel(long iterations) {
    static char buffer[1 << 20];
    for (long i = 0; i < iterations / 10000; i++)
        CHECK(read(zero_descriptor, buffer, sizeof buffer) > 0);
}

int main(void) {
    zero_descriptor = open("/dev/zero", O_RDONLY);
    run_for_cpu_time(run_in_kernel, SAMPLED_MS);
    run_for_cpu_time(run_in_user_code, SAMPLED_MS);
}
