// A `fork` that takes longer than the time between two samples must not be restarted for ever.
// levels: -O2
// processes: 4
// calls: spawn_child=3
#include "case.h"

OPAQUE void spawn_child(void) {
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    CHECK(wait_for_child(child) == 0);
}

int main(void) {
    size_t size = 256 << 20;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    madvise(memory, size, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < size; i += 4096)
        memory[i] = 1;
    for (int i = 0; i < 3; i++)
        spawn_child();
}
