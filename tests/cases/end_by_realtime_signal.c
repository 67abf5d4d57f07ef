// The default action of a real-time signal also terminates the process.
// loop: run_loop entries=1 iterations=1000
// ends: signal 40
#include "case.h"

DEFINE_WORK(run_loop)

int main(void) {
    run_loop(1000);
    raise(40);
}
