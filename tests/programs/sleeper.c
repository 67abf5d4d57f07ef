// One loop sleeps for 500 ms, and another works for 100 ms.
#include "case.h"

OPAQUE void asleep(int sleep_count) {
    for (int i = 0; i < sleep_count; i++)
        usleep(50000);
}

DEFINE_WORK(awake)

int main(void) {
    asleep(10);
    run_for_cpu_time(awake, 100);
}
