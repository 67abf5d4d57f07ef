// Runs `work` on three threads while an interval timer interrupts them.
#include "case.h"

DEFINE_WORK(work)

static _Atomic int signal_count;

static void count_signal(int number) { signal_count += number == SIGALRM; }

static void *run_work(void *unused) {
    for (int i = 0; i < 1000; i++) work(1000);
    return unused;
}

int main(void) {
    install_handler(SIGALRM, count_signal, SA_RESTART);
    set_timer(ITIMER_REAL, 200, 200);
    pthread_t threads[3];
    for (int i = 0; i < 3; i++) threads[i] = start_thread(run_work, 0, 0);
    for (int i = 0; i < 3; i++) join_thread(threads[i]);
    while (!signal_count) usleep(100);
}
