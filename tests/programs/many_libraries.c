// Usage: many_libraries LIBRARY_COUNT THREAD_COUNT HEAP_MIB. It loads half of ./workN.so before its threads start and
// half while they exist. Each thread calls each library.
#include "case.h"
#include <dlfcn.h>

static long (*functions[256])(long);
static int library_count;
static pthread_barrier_t barrier;

static void load_libraries(int first, int end) {
    for (int i = first; i < end; i++) {
        char path[32];
        sprintf(path, "./work%d.so", i);
        CHECK((functions[i] = (long (*)(long))dlsym(dlopen(path, RTLD_NOW), "work")));
    }
}

static void *call_libraries(void *unused) {
    for (int i = 0; i < library_count; i++) {
        if (i == library_count / 2) {
            pthread_barrier_wait(&barrier);
            pthread_barrier_wait(&barrier);
        }
        functions[i](1000);
    }
    pthread_barrier_wait(&barrier);
    return unused;
}

int main(int argc, char **argv) {
    pthread_t threads[64];
    int thread_count = atoi(argv[2]);
    library_count = atoi(argv[1]);
    CHECK(sbrk(atol(argv[3]) << 20) != (void *)-1);
    pthread_barrier_init(&barrier, NULL, thread_count + 1);
    load_libraries(0, library_count / 2);
    for (int i = 0; i < thread_count; i++)
        threads[i] = start_thread(call_libraries, 0, 0);
    pthread_barrier_wait(&barrier);
    load_libraries(library_count / 2, library_count);
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < thread_count; i++)
        join_thread(threads[i]);
}
