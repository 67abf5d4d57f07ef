// A daemon closes every descriptor and opens its own, which get the lowest numbers. The runtime must not write to them.
// varies: it runs for a fixed CPU time
// calls: run_loop=$calls
// timed: run_loop
#include "case.h"
#include <fcntl.h>
#include <sys/stat.h>

DEFINE_WORK(run_loop)

int main(void) {
    printf("first free descriptor %d\n", open("/dev/null", O_RDONLY));
    fflush(stdout);
    closefrom(0);
    for (int descriptor = 0; descriptor < 8; descriptor++)
        CHECK(open("own-file", O_WRONLY | O_CREAT | O_TRUNC, 0600) == descriptor);
    record_value("calls", run_for_cpu_time(run_loop, SAMPLED_MS));
    struct stat file;
    CHECK(fstat(2, &file) == 0 && file.st_size == 0);
}
