/* The state that all copies of the runtime in a process share, with its lock and its allocator. Every executable
 * and shared library has a copy. One of them, the leader, owns the signal handlers. */
#pragma once
#include "clock.h"
#include "counter_areas.h"
#include "histograms.h"
#include "modules.h"
#include "samples.h"
#include "stack_tree.h"
#include "thread_slots.h"

/* It changes with the layout of `struct process`, so that copies of different versions do not share one. */
enum { PROCESS_MAGIC = 0x33637269 };

/* How the process was started. */
struct invocation {
    char command[PATH_BYTES]; /* consecutive strings */
    size_t command_length;
    u64 fork_group_id;    /* forked children keep it */
    u32 rank, rank_count; /* of an MPI job; rank_count is 0 if the launcher does not give it */
    bool has_rank;
};

/* Everything that starts again from zero in the child of a fork. */
struct run {
    int pid;
    u32 lock, inexact_reasons;
    size_t sample_bytes;
    struct run_clocks clocks;
    struct slot_pool slots;
    struct os_run os;
    struct stack_tree *stack_tree; /* NULL until the first stack is sampled */
    struct histogram_table histograms;
    struct sample_table samples;
};

/* The child of a fork inherits all of it but `run`. */
struct process {
    u32 magic;
    struct memory_chunk *chunks; /* the first is being allocated from */
    bool is_forked;
    struct calibration calibration;
    struct module_registry modules;
    struct area_pool areas;
    struct mapped_object *objects;
    struct measure_request measures[MAX_MEASURES];
    u32 requested_rate; /* samples a second, or 0 for the default */
    struct os_process os;
    struct invocation invocation;
    struct run run;
};

/* NULL until attach_to_process succeeds. */
INTERNAL struct process *process;

/* Finds or creates the shared state. Returns whether there is one. */
INTERNAL bool attach_to_process(void);
/* False in a child of vfork, which shares its parent's memory and must not modify it. */
INTERNAL bool is_own_process(void);
/* Starts a new run in the child of a fork. `own_slot`, which may be NULL, is that of its one thread. */
INTERNAL void reset_run(struct thread_slot *own_slot);
/* Marks the counts of every function as inexact. */
INTERNAL void mark_inexact(enum inexact_reason reason);

/* The memory is zeroed, aligned to a cache line, and never freed. NULL if there is none. */
INTERNAL void *allocate_shared_memory(size_t size);
/* The same, 8-byte aligned, up to a limit for all samples. */
INTERNAL void *allocate_for_samples(size_t size);

/* Also blocks all signals, so that no handler can wait for its own thread. Returns the mask to restore. */
INTERNAL u64 lock_process(void);
INTERNAL void unlock_process(u64 signal_mask);
