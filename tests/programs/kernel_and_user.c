// Spends 200 ms each on page faults, system calls and arithmetic, and prints each function's CPU time.
#include "phase_timer.h"
#include <fcntl.h>

enum { BUFFER_BYTES = 16 << 20, DURATION_NS = 200000000 };
static char *buffer;

DEFINE_CHAIN(multiply)

OPAQUE void touch_pages(void) {
    for (long offset = 0; offset < BUFFER_BYTES; offset += 4096)
        ((volatile char *)buffer)[offset] = 1;
}

OPAQUE void read_zeros(int file) {
    for (int i = 0; i < 10; i++)
        sink = read(file, buffer, BUFFER_BYTES);
}

int main(void) {
    buffer = mmap(NULL, BUFFER_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(buffer, BUFFER_BYTES, MADV_NOHUGEPAGE);
    int file = open("/dev/zero", O_RDONLY);
    long fault_ns = 0, read_ns = 0, multiply_ns = 0;
    while (multiply_ns < DURATION_NS)
        multiply_ns += MEASURE(multiply(10000000));
    while (fault_ns < DURATION_NS) {
        madvise(buffer, BUFFER_BYTES, MADV_DONTNEED);
        fault_ns += MEASURE(touch_pages());
    }
    while (read_ns < DURATION_NS)
        read_ns += MEASURE(read_zeros(file));
    printf("touch_pages %ld\nread_zeros %ld\nmultiply %ld\n", fault_ns, read_ns, multiply_ns);
}
