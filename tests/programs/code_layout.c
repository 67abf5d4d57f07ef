// Has aligned loops, a jump table, cold and startup code, and calls functions that the runtime defines or uses.
#include "case.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void handle_signal(int number) { _exit(number); }

OPAQUE long interpret(const char *code, long state) {
    for (; *code; code++) {
        switch (*code % 8) {
        case 0: state += 3; break;
        case 1: state *= 5; break;
        case 2: state ^= state >> 3; break;
        case 3: state -= code[1]; break;
        case 4: state <<= 1; break;
        case 5: state /= 7; break;
        default:
            if (state == -1) abort();
        }
    }
    return state;
}

OPAQUE long sum_products(long size) {
    long sum = 0;
    for (long row = 0; row < size; row++)
        for (long column = 0; column < size; column++)
            sum = sum * 3 + row * column;
    return sum;
}

int main(int argc, char **argv) {
    pthread_key_t key;
    if (signal(SIGINT, handle_signal) == SIG_ERR || pthread_key_create(&key, NULL)) return errno;
    printf("%ld %d\n", sum_products(argc + 2), interpret(argv[0], 1) != -1);
}
