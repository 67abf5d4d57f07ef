/* The timestamp counter, and its relation to nanoseconds and to the core's cycles. */
#pragma once
#include "../base/prelude.h"

/* Properties of the machine, measured while the program runs. */
struct calibration {
    u64 tick_shift;                /* a step of the timestamp counter is 2^tick_shift ticks */
    u64 interval_ticks;            /* the part of two loop probes that falls between their timestamps */
    u64 label_probe_256ths;        /* the cost of a label's probe, in 256ths of a tick */
    u64 chain_cycles, chain_ticks; /* sums over the addition chains that were timed at samples */
};

/* The clocks at the start of the run. Times are in nanoseconds. */
struct run_clocks {
    u64 start_ticks;
    i64 start_wall, start_cpu, start_kernel;
    i64 last_refresh_cpu;   /* when a partial profile was last due */
    i64 last_observed_cpu;  /* 0 until the recovery process sets it, after the program's end */
    i64 monitor_thread_cpu; /* used by the runtime's own thread, and not the program's */
    u64 counted_cycles;     /* by a hardware counter in one thread, over counted_ns of its user time */
    i64 counted_ns;
};

/* Returns the power of two that makes a tick about as long as a cycle where the counter is slow. */
INTERNAL u32 measure_tick_shift(void);
INTERNAL void start_clocks(void);
INTERNAL u64 read_ticks(void);
INTERNAL u64 read_ticks_fenced(void);
/* Uses the rate since the start of the run, and no floating point, so hooks may call it. */
INTERNAL u64 convert_ns_to_ticks(i64 nanoseconds);
/* Returns the ticks that a chain of additions takes: the minimum of `attempt_count`, which excludes interrupts. */
INTERNAL i64 time_addition_chain(size_t hundreds_of_cycles, int attempt_count);
/* Adds a measurement to the calibration. The core's frequency changes during a run, so each sample takes one. */
INTERNAL void measure_core_frequency(void);
/* Changes `period` by up to a quarter, at random, so that it cannot alias with a pattern in the program. */
INTERNAL i64 add_jitter(i64 period);
