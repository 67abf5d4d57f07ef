// Helpers shared by the cases and the test programs.
#ifndef CASE_H
#define CASE_H

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

// Prevents inlining, cloning and removal of calls to a function.
#ifdef __clang__
#define OPAQUE __attribute__((noinline, used))
#else
#define OPAQUE __attribute__((noipa, used))
#endif

#define CHECK(condition)                                                                           \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "line %d: check failed: %s\n", __LINE__, #condition);                  \
            exit(99);                                                                              \
        }                                                                                          \
    } while (0)

// Evaluates to `value`, and prevents constant propagation through it.
#define HIDE(value)                                                                                \
    __extension__({                                                                                \
        __typeof__((value) + 0) hidden = (value);                                                  \
        __asm__ volatile("" : "+r"(hidden));                                                       \
        hidden;                                                                                    \
    })

// Stores to this variable are neither eliminated nor vectorized.
static volatile long sink __attribute__((unused));

// Defines a function `name` with one loop that runs `iterations` times.
#define DEFINE_WORK(name)                                                                          \
    OPAQUE void name(long iterations) {                                                            \
        volatile long total = 0;                                                                   \
        for (long i = 0; i < iterations; i++)                                                      \
            total += i;                                                                            \
    }

// Passes the test harness a `value` that varies between runs. Directives refer to it as `$name`.
static inline void record_value(const char *name, long value) {
    FILE *file = fopen("recorded", "a");
    CHECK(file && fprintf(file, "%s %ld\n", name, value) > 0 && fclose(file) == 0);
}

// Returns the number that follows `name`, such as "VmSize:", in /proc/self/status.
static inline long read_status_field(const char *name) {
    char text[4096] = "";
    FILE *file = fopen("/proc/self/status", "r");
    CHECK(file && fread(text, 1, sizeof text - 1, file) > 0 && fclose(file) == 0 && strstr(text, name));
    return atol(strstr(text, name) + strlen(name));
}

static inline long read_clock_ms(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

// Enough CPU time for twenty samples from the slowest clock, which ticks at 100 Hz.
enum { SAMPLED_MS = 250 };

// Calls `work` until this thread has used another `duration_ms` of CPU time. Returns the call count.
static inline long run_for_cpu_time(void (*work)(long), long duration_ms) {
    long calls = 0;
    long end = read_clock_ms(CLOCK_THREAD_CPUTIME_ID) + duration_ms;
    // On a busy machine, a thread that polls its CPU clock is preempted before each tick.
    for (long remaining; (remaining = end - read_clock_ms(CLOCK_THREAD_CPUTIME_ID)) > 0;)
        for (long until = read_clock_ms(CLOCK_MONOTONIC) + remaining; read_clock_ms(CLOCK_MONOTONIC) < until; calls++)
            work(100000);
    return calls;
}

static inline void install_handler(int signal_number, void (*handler)(int), int flags) {
    struct sigaction action;
    memset(&action, 0, sizeof action);
    action.sa_handler = handler;
    action.sa_flags = flags;
    CHECK(sigaction(signal_number, &action, NULL) == 0);
}

// Sets an interval timer. An `interval_us` of 0 makes it fire once.
static inline void set_timer(int timer_type, long first_us, long interval_us) {
    struct itimerval timer = {{0, interval_us}, {0, first_us}};
    CHECK(setitimer((__typeof__(ITIMER_REAL))timer_type, &timer, NULL) == 0);
}

// Returns an array followed by a guard page, so that an access at index `length` faults.
static inline long *allocate_guarded_array(size_t length) {
    size_t size = (length * sizeof(long) + 4095) / 4096 * 4096;
    int flags = MAP_PRIVATE | MAP_ANONYMOUS;
    char *pages = (char *)mmap(NULL, size + 4096, PROT_READ | PROT_WRITE, flags, -1, 0);
    CHECK(pages != MAP_FAILED && mprotect(pages + size, 4096, PROT_NONE) == 0);
    return (long *)(pages + size) - length;
}

// A `stack_size` of 0 selects the default.
static inline pthread_t start_thread(void *(*start_routine)(void *), long argument, size_t stack_size) {
    pthread_attr_t attributes;
    pthread_t thread;
    CHECK(pthread_attr_init(&attributes) == 0);
    // AArch64's C library requires at least 128 KiB.
    if (stack_size && stack_size < (size_t)PTHREAD_STACK_MIN)
        stack_size = PTHREAD_STACK_MIN;
    CHECK(stack_size == 0 || pthread_attr_setstacksize(&attributes, stack_size) == 0);
    CHECK(pthread_create(&thread, &attributes, start_routine, (void *)argument) == 0);
    pthread_attr_destroy(&attributes);
    return thread;
}

static inline void *join_thread(pthread_t thread) {
    void *result;
    CHECK(pthread_join(thread, &result) == 0);
    return result;
}

// Returns the `waitpid` status of `child`.
static inline int wait_for_child(pid_t child) {
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    return status;
}

#endif
