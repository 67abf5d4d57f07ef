// The main thread exits first, and the process ends when the last thread does.
// loop: run_loop entries=2 iterations=3000
#include "case.h"

static pthread_t main_thread;

DEFINE_WORK(run_loop)

static void *run_after_main_exits(void *unused) {
    join_thread(main_thread);
    run_loop(2000);
    puts("last");
    return unused;
}

int main(void) {
    main_thread = pthread_self();
    start_thread(run_after_main_exits, 0, 0);
    run_loop(1000);
    pthread_exit(NULL);
}
