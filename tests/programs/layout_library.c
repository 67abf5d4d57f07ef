// A plain library that is small enough for all of its segments to share one page of the file.
static volatile long counter;

__attribute__((noinline)) static void count_in_library(long iterations) {
    for (long i = 0; i < iterations; i++)
        counter++;
}

// Calls of an exported function go through the PLT.
__attribute__((noinline)) void increment_counter(void) { counter++; }

void enter_library(long iterations, void (*callback)(long)) {
    count_in_library(iterations);
    for (long i = 0; i < iterations; i++)
        increment_counter();
    callback(iterations);
    counter++;
}
