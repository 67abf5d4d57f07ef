/* A consistent copy of every thread's counters, with the clocks and the addresses of samples and interruptions.
 *
 * A sleeping thread is in a call, where flow balances, so its copy is valid if its CPU clock has not advanced
 * meanwhile. A running thread is parked by a timer on that clock. No thread is ever woken. */
#pragma once
#include "../base/sort.h"
#include "../core/interruptions.h"
#include "../core/stack_tree.h"
#include "arena.h"
#include "timing.h"

/* Counts and times by thread are written for this many slots. The rest are only in the sums. */
enum { MAX_LISTED_SLOTS = 256 };

struct slot_copy {
    int tid;
    u64 thread_count;
    u32 inexact_reasons;
    u64 *words; /* the counters of all modules */
    u64 library_ticks, library_call_count;
    struct interruption_site *interruptions;
    struct thread_samples samples;
    double sample_scale;
};

enum { FRACTION_SCALE = 1 << 20 };

/* Of a measured time: the estimated part that is due to probes, and the error of that estimate. */
struct probe_fractions {
    u32 effect, error; /* in units of 1 / FRACTION_SCALE, since no vector register may return them */
};

/* The samples of one slot whose stacks pass through one call. */
struct callee_samples {
    struct callee_samples *next;
    const struct slot_copy *slot;
    struct sample_stats samples;
};

/* An address in instrumented code that has an interruption, samples, or a stack frame. */
struct pc_record {
    const struct interruption_site *interruption; /* or NULL */
    const struct slot_copy *slot;                 /* of the interruption or the samples */
    struct sample_stats samples;
    bool has_samples, is_call; /* for a call, the address is its last byte */
    struct probe_fractions probe_fractions;
    struct callee_samples *callees;
    /* These are set when the function that contains the address is processed. */
    const struct function_summary *summary;
    u32 instruction;
    struct address_map_entry map_entry;
    const u8 *counter_deltas;
};

struct snapshot {
    struct timing timing;
    u32 inexact_reasons; /* those that concern every function */
    size_t word_count;
    size_t *first_words; /* by module id: where its counters start among a slot's words */
    struct slot_copy *slots;
    u32 slot_count;
    struct sample_stats library_samples, runtime_samples; /* over all slots, once they are scaled */
    i64 monitored_cpu_ns;                                 /* of the threads that have had a slot */
    bool has_perf_samples, has_corrected_samples;
    struct keyed_item *pc_records; /* sorted by module address */
    size_t pc_record_count;
    const struct stack_tree *stack_tree; /* It only grows, so its first frame_count frames need no copy. */
    struct pc_record **frame_pc_records; /* by frame id */
    u32 frame_count;
};

/* Needs the process lock. `snapshot` must be zeroed. Returns false if there is no memory. */
INTERNAL bool take_snapshot(struct snapshot *snapshot, struct arena *arena, bool is_in_destructor);
