// Usage: rendezvous ITERATIONS. Runs a loop, prints "started", and exits at the end of its input.
#include "case.h"

DEFINE_WORK(work)

int main(int argc, char **argv) {
    work(atol(argv[argc - 1]));
    CHECK(write(1, "started\n", 8) == 8);
    return getchar() != EOF;
}
