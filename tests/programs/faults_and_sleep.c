// One loop faults in 4,000 pages, one sleeps, and one does neither.
#include "case.h"

DEFINE_WORK(run_cpu_loop)

OPAQUE void touch_pages(volatile char *pages) {
    for (long page = 0; page < 4000; page++)
        pages[page * 4096] = 1;
}

OPAQUE void sleep_in_loop(void) {
    for (int iteration = 0; iteration < HIDE(4); iteration++)
        CHECK(usleep(50000) == 0);
}

int main(void) {
    char *pages = mmap(NULL, 4000 * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED);
    madvise(pages, 4000 * 4096, MADV_NOHUGEPAGE);
    touch_pages(pages);
    sleep_in_loop();
    run_for_cpu_time(run_cpu_loop, SAMPLED_MS);
}
