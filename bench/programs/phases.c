// Phases of different kinds that time themselves, for about a second of CPU time in all. They alternate in short
// rounds, so that drift in the machine's speed affects all of them equally.
//
// Each output line is "NAME CPU_NS CALL_COUNT LOOP_DEPTH". The last one is "all CPU_NS", for the whole process.
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))
// Prevents constant propagation, vectorization and if-conversion through `variable`.
#define HIDE_VALUE(variable) __asm__ volatile("" : "+r"(variable))
#define ARRAY_LENGTH(array) (sizeof(array) / sizeof *(array))

enum { ROUND_COUNT = 30, FRAMES_PER_ROUND = 3, FRAME_PERIOD_NS = 4000000, NS_PER_SECOND = 1000000000 };
enum { NODE_COUNT = 1 << 15, RANDOM_BYTE_COUNT = 1 << 18, STREAM_WORD_COUNT = 1 << 20, VECTOR_LENGTH = 2048 };
enum { SIEVE_LIMIT = 1 << 17, PAGE_BYTES = 4096, FAULT_BYTES = 512 * PAGE_BYTES, KEY_COUNT = 2048 };

static uint32_t next_indices[NODE_COUNT];
static uint8_t random_bytes[RANDOM_BYTE_COUNT];
static uint64_t stream_words[STREAM_WORD_COUNT];
static volatile char *fault_pages;
static _Thread_local volatile uint64_t sink;

// Eight dependent multiplications of three cycles each.
NOINLINE void multiply_chain(void) {
    uint64_t product = sink | 1;
    for (long i = 0; i < 200000; i++)
        __asm__ volatile("imul %0, %0\n imul %0, %0\n imul %0, %0\n imul %0, %0\n"
                         "imul %0, %0\n imul %0, %0\n imul %0, %0\n imul %0, %0"
                         : "+r"(product));
    sink = product;
}

// A long inner loop that is limited by throughput.
NOINLINE void add_vectors(void) {
    static uint32_t sums[VECTOR_LENGTH];
    for (long pass = 0; pass < 3000; pass++) {
        for (long i = 0; i < VECTOR_LENGTH; i++)
            sums[i] += next_indices[i];
        __asm__ volatile("" : : "r"(sums) : "memory");
    }
}

// A few instructions per iteration, with an unpredictable branch.
NOINLINE void count_collatz_steps(void) {
    static uint64_t start = 1ULL << 44;
    uint64_t step_count = 0;
    for (long i = 0; i < 1800; i++) {
        start += 1000000007;
        for (uint64_t value = start; value != 1; step_count++) {
            if (value & 1) {
                value = 3 * value + 1;
                HIDE_VALUE(value);
            } else {
                value /= 2;
            }
        }
    }
    sink = step_count;
}

NOINLINE void sieve_primes(void) {
    static uint8_t is_composite[SIEVE_LIMIT];
    uint64_t prime_count = 0;
    for (long pass = 0; pass < 3; pass++) {
        HIDE_VALUE(pass);
        memset(is_composite, 0, sizeof is_composite);
        for (long number = 2; number < SIEVE_LIMIT; number++) {
            if (is_composite[number])
                continue;
            prime_count++;
            for (long multiple = 2 * number; multiple < SIEVE_LIMIT; multiple += number)
                is_composite[multiple] = 1;
        }
    }
    sink = prime_count;
}

// Loops of one to four trips, in a predictable order.
NOINLINE void run_short_loops(void) {
    for (long i = 0; i < 750000; i++) {
        long trip_count = 1 + (i & 3);
        HIDE_VALUE(trip_count);
        for (long j = 0; j < trip_count; j++)
            sink = j;
    }
}

// Loops of one to four trips, in a random order.
NOINLINE void run_random_short_loops(void) {
    for (long i = 0; i < 200000; i++)
        for (long j = 0; j <= (random_bytes[i] & 3); j++)
            sink = j;
}

NOINLINE uint64_t add_one(uint64_t value) {
    HIDE_VALUE(value);
    return value + 1;
}

NOINLINE void call_tiny_functions(void) {
    uint64_t sum = 0;
    for (long i = 0; i < 900000; i++)
        sum = add_one(sum);
    sink = sum;
}

// Dependent loads that hit the L2 cache. L3 is shared, so other tenants can double the latency of a larger array.
NOINLINE void chase_pointers(void) {
    static uint32_t index;
    for (long i = 0; i < 380000; i++)
        index = next_indices[index];
    sink = index;
}

// One load from each cache line of 8 MiB.
NOINLINE void stream_memory(void) {
    uint64_t sum = 0;
    for (long i = 0; i < STREAM_WORD_COUNT; i += 8)
        sum += stream_words[i];
    sink = sum;
}

NOINLINE void touch_new_pages(void) {
    for (long offset = 0; offset < FAULT_BYTES; offset += PAGE_BYTES)
        fault_pages[offset] = 1;
}

NOINLINE void make_system_calls(void) {
    for (long i = 0; i < 3000; i++)
        sink = (uint64_t)syscall(SYS_getppid);
}

static int compare_keys(const void *left, const void *right) { return *(const int *)left - *(const int *)right; }

NOINLINE void call_qsort(void) {
    static int keys[KEY_COUNT];
    for (long pass = 0; pass < 12; pass++) {
        HIDE_VALUE(pass);
        memcpy(keys, next_indices + pass * KEY_COUNT, sizeof keys);
        qsort(keys, KEY_COUNT, sizeof *keys, compare_keys);
    }
}

NOINLINE void call_memcpy(void) {
    static uint8_t buffer[1024];
    for (long i = 0; i < 130000; i++) {
        size_t size = 256 + (i & 511);
        HIDE_VALUE(size);
        memcpy(buffer, random_bytes + (i & 4095), size);
        __asm__ volatile("" : : "r"(buffer) : "memory");
    }
}

NOINLINE void call_sprintf(void) {
    char text[32];
    for (long i = 0; i < 5000; i++)
        sink = (uint64_t)sprintf(text, "%g", (double)i * 0.37);
}

// Different values of `addend` keep the compiler from merging the functions.
#define DEFINE_SQUARING_PHASE(name, iteration_count, addend)                                                           \
    NOINLINE void name(void) {                                                                                         \
        uint64_t value = sink;                                                                                         \
        for (long i = 0; i < (iteration_count); i++)                                                                   \
            value = value * value + (addend);                                                                          \
        sink = value;                                                                                                  \
    }

DEFINE_SQUARING_PHASE(run_paced_stage_1, 400000, 1)
DEFINE_SQUARING_PHASE(run_paced_stage_2, 400000, 3)
DEFINE_SQUARING_PHASE(run_paced_stage_3, 400000, 5)
DEFINE_SQUARING_PHASE(run_light_thread, 500000, 7)
DEFINE_SQUARING_PHASE(run_heavy_thread, 2000000, 9)

struct phase {
    const char *name;
    void (*function)(void);
    // The depth of the deepest loop that contains at least 99% of the phase's time. An outermost loop has depth 1.
    int loop_depth;
    long cpu_ns, call_count;
};

#define PHASE(function, loop_depth) {#function, function, loop_depth, 0, 0}

static struct phase serial_phases[] = {
    PHASE(multiply_chain, 1),      PHASE(add_vectors, 2),       PHASE(count_collatz_steps, 2),
    PHASE(sieve_primes, 1),        PHASE(run_short_loops, 1),   PHASE(run_random_short_loops, 1),
    PHASE(call_tiny_functions, 1), PHASE(chase_pointers, 1),    PHASE(stream_memory, 1),
    PHASE(touch_new_pages, 1),     PHASE(make_system_calls, 1), PHASE(call_qsort, 1),
    PHASE(call_memcpy, 1),         PHASE(call_sprintf, 1),
};
static struct phase paced_phases[] = {PHASE(run_paced_stage_1, 1), PHASE(run_paced_stage_2, 1),
                                      PHASE(run_paced_stage_3, 1)};
static struct phase thread_phases[] = {PHASE(run_light_thread, 1), PHASE(run_heavy_thread, 1)};
static pthread_barrier_t barrier;

static long read_clock_ns(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

static void run_phases(struct phase *phases, size_t phase_count) {
    for (struct phase *phase = phases; phase < phases + phase_count; phase++) {
        long start_ns = read_clock_ns(CLOCK_THREAD_CPUTIME_ID);
        phase->function();
        phase->cpu_ns += read_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
        phase->call_count++;
    }
}

static void sleep_until(long deadline_ns) {
    struct timespec deadline = {deadline_ns / NS_PER_SECOND, deadline_ns % NS_PER_SECOND};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, NULL))
        continue;
}

// Keeps the phases that follow a frame from inheriting its alignment to FRAME_PERIOD_NS.
static void sleep_for_random_duration(void) {
    long now_ns = read_clock_ns(CLOCK_MONOTONIC);
    sleep_until(now_ns + (long)(((uint64_t)now_ns * 0x9e3779b97f4a7c15U >> 32) % FRAME_PERIOD_NS));
}

// All frames of a run start at multiples of FRAME_PERIOD_NS after the first, as in a fixed-rate control loop.
static void sleep_until_next_frame(void) {
    static long frame_start_ns;
    long now_ns = read_clock_ns(CLOCK_MONOTONIC);
    if (!frame_start_ns)
        frame_start_ns = now_ns;
    frame_start_ns += ((now_ns - frame_start_ns) / FRAME_PERIOD_NS + 1) * FRAME_PERIOD_NS;
    sleep_until(frame_start_ns);
}

static void run_parallel_region(struct phase *phase) {
    pthread_barrier_wait(&barrier);
    run_phases(phase, 1);
    pthread_barrier_wait(&barrier);
}

static void *run_worker(void *phase) {
    for (int round = 0; round < ROUND_COUNT; round++)
        run_parallel_region(phase);
    return NULL;
}

static void initialize_inputs(void) {
    // A full-period linear congruential generator gives a single cycle that defeats prefetching.
    for (uint32_t i = 0; i < NODE_COUNT; i++)
        next_indices[i] = (i * 1664525 + 1013904223) % NODE_COUNT;
    uint64_t state = 1;
    for (size_t i = 0; i < RANDOM_BYTE_COUNT; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        random_bytes[i] = (uint8_t)(state >> 56);
    }
    for (size_t i = 0; i < STREAM_WORD_COUNT; i += PAGE_BYTES / sizeof *stream_words)
        stream_words[i] = i;
}

static void print_phases(const struct phase *phases, size_t phase_count) {
    for (const struct phase *phase = phases; phase < phases + phase_count; phase++)
        printf("%s %ld %ld %d\n", phase->name, phase->cpu_ns, phase->call_count, phase->loop_depth);
}

int main(void) {
    initialize_inputs();
    void *pages = mmap(NULL, FAULT_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pthread_t worker;
    if (pages == MAP_FAILED || pthread_barrier_init(&barrier, NULL, 2) ||
        pthread_create(&worker, NULL, run_worker, &thread_phases[1]))
        return EXIT_FAILURE;
    madvise(pages, FAULT_BYTES, MADV_NOHUGEPAGE);
    fault_pages = pages;
    for (int round = 0; round < ROUND_COUNT; round++) {
        sleep_for_random_duration();
        run_phases(serial_phases, ARRAY_LENGTH(serial_phases));
        madvise(pages, FAULT_BYTES, MADV_DONTNEED);
        run_parallel_region(&thread_phases[0]);
        for (int frame = 0; frame < FRAMES_PER_ROUND; frame++) {
            sleep_until_next_frame();
            run_phases(paced_phases, ARRAY_LENGTH(paced_phases));
        }
    }
    pthread_join(worker, NULL);
    long total_ns = read_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    print_phases(serial_phases, ARRAY_LENGTH(serial_phases));
    print_phases(paced_phases, ARRAY_LENGTH(paced_phases));
    print_phases(thread_phases, ARRAY_LENGTH(thread_phases));
    printf("all %ld\n", total_ns);
}
