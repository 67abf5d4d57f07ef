// A plain library with a thread of its own, which it cancels, or which spins for 300 ms of CPU time.
#include "case.h"

static void *sleep_forever(void *unused) {
    for (;;)
        pause();
}

static void *spin(void *unused) {
    while (read_clock_ms(CLOCK_THREAD_CPUTIME_ID) < 300) {
    }
    return unused;
}

void run_plain_thread(const char *mode) {
    pthread_t thread = start_thread(strcmp(mode, "cancel") ? spin : sleep_forever, 0, 0);
    if (strcmp(mode, "cancel") == 0)
        pthread_cancel(thread);
    join_thread(thread);
}
