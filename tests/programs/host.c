// Usage: host PLUGIN... Loads each in turn, calls it from two threads and its own, and unloads it.
#include "case.h"
#include <dlfcn.h>

static long (*plugin_work)(long);

static void *call_plugin(void *iterations) { return (void *)plugin_work((long)iterations); }

DEFINE_WORK(run_in_host)

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        void *plugin = dlopen(argv[i], RTLD_NOW);
        CHECK(plugin && (plugin_work = (long (*)(long))dlsym(plugin, "work")));
        pthread_t first = start_thread(call_plugin, 500000, 0);
        pthread_t second = start_thread(call_plugin, 500000, 0);
        printf("%ld\n", plugin_work(1000) + (long)join_thread(first) + (long)join_thread(second));
        CHECK(dlclose(plugin) == 0);
        // A sampler that the plugin left behind would now jump to unmapped code.
        run_for_cpu_time(run_in_host, SAMPLED_MS / 2);
    }
}
