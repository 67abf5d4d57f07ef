// Samples arrive while the allocator's, the loader's and stdio's locks are held.
// varies: it runs for a fixed CPU time
// calls: hold_locks=$calls
#include "case.h"
#include <link.h>

DEFINE_WORK(run_loop)

static int run_under_loader_lock(struct dl_phdr_info *module, size_t size, void *unused) {
    (void)module, (void)size, (void)unused;
    run_loop(2000);
    return 1;
}

OPAQUE void hold_locks(long bytes) {
    for (int i = 0; i < 100; i++)
        free(HIDE((char *)malloc((size_t)bytes / 2)));
    flockfile(stderr);
    dl_iterate_phdr(run_under_loader_lock, NULL);
    funlockfile(stderr);
}

static void *run_thread(void *unused) {
    (void)unused;
    return (void *)run_for_cpu_time(hold_locks, SAMPLED_MS);
}

int main(void) {
    pthread_t thread = start_thread(run_thread, 0, 0);
    long calls = (long)run_thread(NULL);
    record_value("calls", calls + (long)join_thread(thread));
}
