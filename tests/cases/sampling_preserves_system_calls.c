// No sample makes a blocking call fail, whether this thread or another is using the processor.
// varies: it runs for a fixed CPU time
// calls: make_blocking_calls=40
// timed: run_loop
#include "case.h"
#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>

DEFINE_WORK(run_loop)

static void *consume_cpu(void *unused) {
    run_for_cpu_time(run_loop, 2 * SAMPLED_MS);
    return unused;
}

OPAQUE void make_blocking_calls(int epoll) {
    CHECK(poll(NULL, 0, 1) == 0);
    CHECK(nanosleep(&(struct timespec){.tv_nsec = 500000}, NULL) == 0);
    CHECK(select(0, NULL, NULL, NULL, &(struct timeval){.tv_usec = 500}) == 0);
    CHECK(epoll_wait(epoll, &(struct epoll_event){0}, 1, 1) == 0);
    // This loop spends its time in the kernel, where a tick must not leave a signal pending.
    for (int i = 0; i < 2000; i++)
        CHECK(poll(NULL, 0, 0) == 0);
}

int main(void) {
    int epoll = epoll_create1(0);
    pthread_t thread = start_thread(consume_cpu, 0, 0);
    for (int i = 0; i < 40; i++) {
        run_loop(50000);
        make_blocking_calls(epoll);
    }
    join_thread(thread);
}
