// Prints the number of memory mappings while 1,000 threads exist.
#include "case.h"

DEFINE_WORK(work)

enum { THREAD_COUNT = 1000 };
static pthread_barrier_t barrier;

static void *run_work(void *unused) {
    work(10);
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    return unused;
}

int main(void) {
    pthread_t threads[THREAD_COUNT];
    CHECK(pthread_barrier_init(&barrier, NULL, THREAD_COUNT + 1) == 0);
    for (int i = 0; i < THREAD_COUNT; i++) threads[i] = start_thread(run_work, 0, 65536);
    pthread_barrier_wait(&barrier);
    FILE *maps = fopen("/proc/self/maps", "r");
    int line_count = 0;
    for (int character; (character = getc(maps)) != EOF;) line_count += character == '\n';
    printf("%d", line_count);
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < THREAD_COUNT; i++) join_thread(threads[i]);
}
