// Prints by how many KiB its resident memory grows while 10,000 threads start and exit.
#include "case.h"

DEFINE_WORK(work)

#ifdef OWN_FREE
// The C library calls it after a thread's last destructor.
void __libc_free(void *);
void free(void *memory) {
    __libc_free(memory);
}
#endif

static void *run_thread(void *iterations) {
    work((long)iterations);
    return NULL;
}

static long measure_resident_kib(int threads) {
    for (int i = 0; i < threads; i++)
        join_thread(start_thread(run_thread, 10, 0));
    long pages;
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file && fscanf(file, "%*d %ld", &pages) == 1 && fclose(file) == 0);
    return pages * 4;
}

int main(void) {
    long baseline_kib = measure_resident_kib(1000);
    printf("%ld\n", measure_resident_kib(10000) - baseline_kib);
}
