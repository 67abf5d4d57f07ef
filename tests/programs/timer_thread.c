// Is sampled while the C library runs a timer's callback on a thread, and then cancels another thread.
#include "case.h"

DEFINE_WORK(work)

static volatile int has_expired;

static void handle_expiry(union sigval value) { has_expired = value.sival_int; }

static void *sleep_forever(void *unused) {
    while (!unused) pause();
    return NULL;
}

int main(void) {
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = handle_expiry};
    event.sigev_value.sival_int = 1;
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    CHECK(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1000000}, NULL) == 0);
    work(50000000);
    while (!has_expired) usleep(1000);
    pthread_t thread = start_thread(sleep_forever, 0, 0);
    CHECK(pthread_cancel(thread) == 0 && join_thread(thread) == PTHREAD_CANCELED);
    work(50000000);
}
