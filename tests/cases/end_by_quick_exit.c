// The handlers of `quick_exit` are counted too.
// loop: run_loop entries=2 iterations=3000
// ends: exit 5
#include "case.h"

DEFINE_WORK(run_loop)

static void handle_quick_exit(void) { run_loop(2000); }

int main(void) {
    at_quick_exit(handle_quick_exit);
    run_loop(1000);
    quick_exit(5);
}
