// Loops that a compiler transforms. Each statement ends in a name by which the tests find it.
#include <stdio.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline))
#ifdef INLINE
#define HELPER static inline __attribute__((always_inline))
#else
#define HELPER static NOINLINE
#endif

enum { SIZE = 1003 };

float left[SIZE], right[SIZE];
unsigned char flags[SIZE];
volatile unsigned long sink;

NOINLINE void scale(float *restrict to, const float *restrict from, int count) {
    for (int i = 0; i < count; i++) // scale
        to[i] += 3 * from[i];
}

NOINLINE void clear_bytes(unsigned char *bytes, int count) {
    for (int i = 0; i < count; i++) // clear_bytes
        bytes[i] = 0;
}

HELPER unsigned long mix_state(unsigned long state, int rounds) {
    for (int i = 0; i < rounds; i++) { // mix_state
        state = state * 31 + 7;
        sink = state;
    }
    return state;
}

NOINLINE void update_four_times(void) {
    for (int i = 0; i < 4; i++) // update_four_times
        sink = sink * 3 + 1;
}

NOINLINE void read_flags(int count) {
    for (int i = 0; i < count; i++) // read_flags
        sink = sink ^ flags[i % SIZE];
}

int main(int argc, char **argv) {
    if (argc != 4)
        return 2;
    const int rounds = atoi(argv[1]), size = atoi(argv[2]), read_count = atoi(argv[3]);
    unsigned long state = 1;
    for (int round = 0; round < rounds; round++) { // rounds
        scale(left, right, size);
        clear_bytes(flags, size);
        state = mix_state(state, size);
        update_four_times();
    }
    read_flags(read_count);
    printf("%lu\n", state);
    return 0;
}
