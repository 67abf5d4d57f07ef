// Usage: dlopen_in_thread PLUGIN. Its second thread loads the plugin.
#include "case.h"
#include <dlfcn.h>

static void *load_plugin(void *path) {
    CHECK(dlopen(path, RTLD_NOW));
    return NULL;
}

int main(int argc, char **argv) { join_thread(start_thread(load_plugin, (long)argv[1], 0)); }
