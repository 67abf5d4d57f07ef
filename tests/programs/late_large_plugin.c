// Usage: late_large_plugin PLUGIN. While threads are in a loop, it loads a module with many counters.
#include "case.h"
#include <dlfcn.h>

enum { ITERATIONS = 200000 };

static pthread_barrier_t barrier;
static long (*volatile plugin_work)(long);

OPAQUE void call_plugin_at_midpoint(long iteration) {
    if (iteration != ITERATIONS / 2)
        return;
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    plugin_work(100000);
}

OPAQUE void *run_thread(void *unused) {
    for (long iteration = 0; iteration < HIDE(ITERATIONS); iteration++)
        call_plugin_at_midpoint(iteration);
    return unused;
}

int main(int argc, char **argv) {
    pthread_t threads[THREAD_COUNT];
    pthread_barrier_init(&barrier, NULL, THREAD_COUNT + 1);
    for (int i = 0; i < THREAD_COUNT; i++)
        threads[i] = start_thread(run_thread, 0, 0);
    pthread_barrier_wait(&barrier);
    plugin_work = (long (*)(long))dlsym(dlopen(argv[argc - 1], RTLD_NOW), "work");
    CHECK(plugin_work);
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < THREAD_COUNT; i++)
        join_thread(threads[i]);
}
