// Usage: unloading_host PLUGIN. In each of 100 rounds, it unloads the plugin while four threads that called it exit.
#include "case.h"
#include <dlfcn.h>

enum { THREAD_COUNT = 4, ROUND_COUNT = 100, WARM_UP_ROUND_COUNT = 20, MAX_GROWTH_KIB = 3000 };

static long (*work)(long);
static pthread_barrier_t barrier;

static void *call_plugin(void *delay) {
    work(10);
    pthread_barrier_wait(&barrier);
    // The exits are spread over the time that dlclose takes.
    usleep((long)delay);
    return NULL;
}

int main(int argc, char **argv) {
    pthread_barrier_init(&barrier, NULL, THREAD_COUNT + 1);
    long initial_kib = 0;
    for (int round = 0; round < ROUND_COUNT; round++) {
        void *plugin = dlopen(argv[argc - 1], RTLD_NOW);
        CHECK((work = (long (*)(long))dlsym(plugin, "work")));
        pthread_t threads[THREAD_COUNT];
        for (int i = 0; i < THREAD_COUNT; i++)
            threads[i] = start_thread(call_plugin, i * round * 2, 65536);
        pthread_barrier_wait(&barrier);
        dlclose(plugin);
        for (int i = 0; i < THREAD_COUNT; i++)
            join_thread(threads[i]);
        if (round == WARM_UP_ROUND_COUNT)
            initial_kib = read_status_field("VmSize:");
    }
    CHECK(read_status_field("VmSize:") - initial_kib < MAX_GROWTH_KIB);
}
