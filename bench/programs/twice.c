// Runs a workload on two threads at once. Link it with --wrap=main.
#include "workload.h"

#include <pthread.h>

int real_main(int argc, char **argv) __asm__("__real_main");
int run_on_two_threads(int argc, char **argv) __asm__("__wrap_main");

static int shared_argc;

static void *run_workload(void *argv) {
    require(real_main(shared_argc, argv) == 0, "run the workload");
    return NULL;
}

int run_on_two_threads(int argc, char **argv) {
    pthread_t other;
    shared_argc = argc;
    require(pthread_create(&other, NULL, run_workload, argv) == 0, "start a thread");
    run_workload(argv);
    return pthread_join(other, NULL);
}
