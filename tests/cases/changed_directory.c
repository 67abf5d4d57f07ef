// The profile is written to the initial directory, even after `chdir` and changes to the environment.
// loop: run_loop entries=1 iterations=1000
#include "case.h"

DEFINE_WORK(run_loop)

int main(void) {
    char directory[] = "elsewhere-XXXXXX";
    CHECK(mkdtemp(directory) && chdir(directory) == 0);
    CHECK(clearenv() == 0 && setenv("INSTRCC_OUT", "too-late.out", 1) == 0);
    run_loop(1000);
}
