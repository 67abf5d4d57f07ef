// Loops whose count comes from an induction register: odd steps, downwards, wrapping, and narrow.
// levels: -O0 -O1 -Os -O2
// oracle[-O2]: callgrind
// bits: 64
#include "case.h"
#include <stdint.h>

OPAQUE void count_by_seven(long start, long end) {
    for (long i = start; i < end; i += 7) // loop: entries=2 iterations=200
        sink = i;
}

OPAQUE void count_down(int start, int end) {
    for (int i = start; i > end; i -= 3) // loop: entries=1 iterations=100
        sink = i;
}

OPAQUE void count_with_wraparound(uint32_t start, uint32_t end) {
    for (uint32_t i = start; i != end; i++) // loop: entries=1 iterations=300
        sink = i;
}

// The sum of the increments exceeds 32 bits.
OPAQUE void count_with_many_wraps(uint32_t start, uint32_t end) {
    for (uint32_t i = start; i != end; i += 0x10000001) // loop: entries=1 iterations=1000
        sink = i;
}

OPAQUE void count_with_large_step(uint64_t start, uint64_t end) {
    for (uint64_t i = start; i != end; i += 0x40000000) // loop: entries=3 iterations=30
        sink = (long)i;
}

OPAQUE void count_in_8_bits(uint8_t start, uint8_t end) {
    for (uint8_t i = start; i != end; i += 5) // loop: entries=1 iterations=205
        sink = i;
}

OPAQUE void count_by_pointer(volatile short *cursor, volatile short *end) {
    for (; cursor != end; cursor++) // loop: entries=1 iterations=500
        *cursor = 1;
}

int main(void) {
    static short values[500];
    count_by_seven(-350, 350);
    count_by_seven(INT64_MAX - 1400, INT64_MAX - 700);
    count_down(150, -150);
    count_with_wraparound(UINT32_MAX - 99, 200);
    count_with_many_wraps(0, 0x10000001U * 1000U);
    for (int i = 0; i < 3; i++)
        count_with_large_step(-0x80000000L, 0x200000000);
    count_in_8_bits(0, 1);
    count_by_pointer(values, values + 500);
}
