/* Sums of samples by address, and the measures that can be sampled. */
#pragma once
#include "../base/prelude.h"

/* What a sample's amount is of: CPU time, time asleep, or one of the requested events. */
enum { MEASURE_TIME, MEASURE_WAIT, FIRST_EVENT_MEASURE, MAX_MEASURES = FIRST_EVENT_MEASURE + 14 };

/* A measure that the user requested, if its name is not empty. */
struct measure_request {
    char name[32];
    int error; /* an errno value */
};

/* Samples, each of which represents an amount of nanoseconds or events. */
struct sample_stats {
    u64 count, amount;
    double squared_amounts;
    u64 kernel_amount;             /* the part of `amount` that is time in the kernel */
    u64 probe_amount, probe_error; /* what was subtracted for the probes when the profile was written, and its error */
};

/* One sample. */
struct sample {
    u32 measure;
    u64 amount, kernel_amount;
};

/* The time samples of the threads that have had one slot. */
struct thread_samples {
    struct sample_stats all, library, runtime;
    u64 overhead_ns; /* the time that taking samples took */
    i64 cpu_ns;      /* the CPU time that `all` represents */
};

struct address_samples {
    struct address_samples *next;
    u64 module_address;
    u32 slot_index;
    struct sample_stats stats;
};

/* Self time. It is kept apart from the stack tree, so that subsampling the stacks does not affect it. */
struct sample_table {
    u64 count, perf_event_count, total_ns;
    struct address_samples *buckets[4096];
};

struct thread_slot;

/* Whether any module was built to be timed by samples. */
INTERNAL bool is_time_sampled(void);
/* Whether the thread of `slot`, interrupted at `pc`, was in the runtime or in a function that a hook called. */
INTERNAL bool is_executing_runtime(const struct thread_slot *slot, uintptr_t pc);
/* Thread-safe, except that a race may lose a square, which affects only the error. */
INTERNAL void add_sample(struct sample_stats *stats, struct sample sample);
INTERNAL void record_self_time(struct thread_slot *slot, uintptr_t pc, bool is_runtime, struct sample sample);

static inline void merge_sample_stats(struct sample_stats *sum, const struct sample_stats *addend) {
    sum->count += addend->count;
    sum->amount += addend->amount;
    sum->squared_amounts += addend->squared_amounts;
    sum->kernel_amount += addend->kernel_amount;
    sum->probe_amount += addend->probe_amount;
    sum->probe_error += addend->probe_error;
}
