// Usage: caller ITERATIONS [STATUS]
#include <stdio.h>
#include <stdlib.h>

long work(long iterations);

int main(int argc, char **argv) {
    printf("%ld\n", work(atol(argv[1])));
    return argc > 2 ? atoi(argv[2]) : 0;
}
