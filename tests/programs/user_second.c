// Runs for a second of user time, however slow its system calls are.
#include "case.h"
#include <sys/resource.h>

DEFINE_WORK(work)

int main(void) {
    for (struct rusage usage = {0}; usage.ru_utime.tv_sec < 1; getrusage(RUSAGE_SELF, &usage))
        work(20000000);
}
