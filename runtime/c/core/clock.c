#include "clock.h"

#include "process.h"

/* RISC-V does not report its counter's frequency. Preemption between the readings can only make it seem lower. */
u32 measure_tick_shift(void) {
    enum { ROUND_COUNT = 3, MIN_STEPS = 16, MIN_NANOSECONDS = 20000 };
    u32 shift = HAS_SLOW_CLOCK ? 32 : 0;
    for (int round = 0; HAS_SLOW_CLOCK && round < ROUND_COUNT; round++) {
        i64 start = read_wall_clock(), elapsed = 0;
        u64 first = read_timestamp_counter(), steps = 0;
        while ((steps < MIN_STEPS || elapsed < MIN_NANOSECONDS) && elapsed < MILLISECOND) {
            steps = read_timestamp_counter() - first;
            elapsed = read_wall_clock() - start;
        }
        while (shift && steps << (shift - 1) >= (u64)elapsed) shift--;
    }
    return shift;
}

static inline u64 convert_steps_to_ticks(u64 steps) {
    return HAS_SLOW_CLOCK ? steps << process->calibration.tick_shift : steps;
}

inline u64 read_ticks(void) { return convert_steps_to_ticks(read_timestamp_counter()); }

inline u64 read_ticks_fenced(void) { return convert_steps_to_ticks(read_timestamp_counter_fenced()); }

void start_clocks(void) {
    struct run_clocks *clocks = &process->run.clocks;
    clocks->start_kernel = get_process_usage().kernel_ns;
    clocks->last_refresh_cpu = clocks->start_cpu = read_process_cpu_clock();
    clocks->start_wall = read_wall_clock();
    clocks->start_ticks = read_ticks();
}

u64 convert_ns_to_ticks(i64 nanoseconds) {
    enum { FRACTION_BITS = 24, MAX_READING_TICKS = 1 << 16 };
    const struct run_clocks *clocks = &process->run.clocks;
    u64 ticks_before, ticks, elapsed;
    int attempts_left = 3;
    do {
        ticks_before = read_ticks() - clocks->start_ticks;
        elapsed = (u64)(read_wall_clock() - clocks->start_wall);
        ticks = read_ticks() - clocks->start_ticks;
    } while (ticks - ticks_before > MAX_READING_TICKS && --attempts_left);
    for (; ticks >> (63 - FRACTION_BITS); ticks >>= 1) elapsed >>= 1;
    u64 rate = (ticks << FRACTION_BITS) / get_max(elapsed, 1), time = (u64)nanoseconds;
    return (time >> FRACTION_BITS) * rate + (time % (1U << FRACTION_BITS) * rate >> FRACTION_BITS);
}

i64 time_addition_chain(size_t hundreds_of_cycles, int attempt_count) {
    u64 min_chain = UINT64_MAX, min_empty = UINT64_MAX;
    while (attempt_count--) {
        u64 before = read_ticks_fenced(), start = read_ticks_fenced();
        run_dependency_chain(hundreds_of_cycles);
        min_chain = get_min(min_chain, read_ticks_fenced() - start);
        min_empty = get_min(min_empty, start - before);
    }
    return (i64)(min_chain - min_empty);
}

void measure_core_frequency(void) {
    enum { HUNDREDS_OF_CYCLES = 30, MIN_TICKS = 500 };
    i64 ticks = time_addition_chain(HUNDREDS_OF_CYCLES, 2);
    if (ticks < MIN_TICKS) return;
    ADD(process->calibration.chain_cycles, (u64)HUNDREDS_OF_CYCLES * 100);
    ADD(process->calibration.chain_ticks, (u64)ticks);
}

i64 add_jitter(i64 period) {
    return period - period / 4 + (i64)(hash_integer(read_ticks()) % (u64)(period / 4 * 2 + 1));
}
