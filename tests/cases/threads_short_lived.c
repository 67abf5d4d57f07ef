// Ten thousand threads start and exit. The C library reuses their stacks and thread pointers.
// levels: -O2
// calls: run_thread=10000 destroy_key_value=10000
// loop: run_loop entries=20000 iterations=1010000
#include "case.h"

enum { BATCH_SIZE = 4 };

static pthread_key_t key;

DEFINE_WORK(run_loop)

// Runs during thread exit, possibly after the runtime has released the thread's slot.
static void destroy_key_value(void *iterations) { run_loop((long)iterations); }

static void *run_thread(void *iterations) {
    run_loop((long)iterations);
    pthread_setspecific(key, (void *)1);
    return NULL;
}

int main(void) {
    CHECK(pthread_key_create(&key, destroy_key_value) == 0);
    for (int started = 0; started < 10000; started += BATCH_SIZE) {
        pthread_t threads[BATCH_SIZE];
        for (int i = 0; i < BATCH_SIZE; i++)
            threads[i] = start_thread(run_thread, 100, 0);
        for (int i = 0; i < BATCH_SIZE; i++)
            join_thread(threads[i]);
    }
}
