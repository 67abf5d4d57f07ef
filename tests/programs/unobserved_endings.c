// Usage: unobserved_endings KIND. Runs 1,000 iterations itself, and 200 in a child that ends as KIND says.
#include "case.h"
#include <sched.h>

DEFINE_WORK(work)

static int run_child(void *unused) {
    work(200);
    return unused != NULL;
}

int main(int argc, char **argv) {
    static char stack[1 << 18] __attribute__((aligned(64)));
    const char *kind = argv[argc - 1];
    work(1000);
    if (strcmp(kind, "clone") == 0) return wait_for_child(clone(run_child, stack + sizeof stack, SIGCHLD, NULL));
    pid_t child = fork();
    if (child) return strcmp(kind, "daemon") != 0 && !WIFSIGNALED(wait_for_child(child));
    if (strcmp(kind, "daemon") == 0) {
        CHECK(setsid() > 0 && usleep(500000) == 0);
        return run_child(NULL);
    }
    run_child(NULL);
    raise(SIGKILL);
}
