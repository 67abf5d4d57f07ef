/* Gives each thread its own counters. A thread slot holds a thread's counter area, clock and
 * sampler. Where outside code can enter, a function compares the slot's `owner` with its thread pointer, and
 * calls a hook to acquire a slot if they differ. */
#pragma once
#include "../arch/arch.h"
#include "../os/os.h"
#include "counter_areas.h"
#include "timestamps.h"

/* Why counts may be inexact, as bits. */
enum inexact_reason {
    INEXACT_FOREIGN_HANDLER = 1,
    INEXACT_UNOBSERVED_EXIT = 2,
    INEXACT_RUNNING_THREAD = 4,
    INEXACT_SHARED_COUNTERS = 8,
    INEXACT_CANCELLED = 16,
    INEXACT_OUT_OF_MEMORY = 32,
    INEXACT_INTERRUPTED_IR = 64,
    INEXACT_UNOBSERVED_END = 128,
    INEXACT_MIGRATED_FIBER = 256,
};

/* It is among a module's counters, so each slot has its own. */
struct slot_header {
    uintptr_t owner; /* a thread pointer */
    struct thread_slot *slot;
    uintptr_t return_address; /* of the hook that is running, or 0 */
};
_Static_assert(sizeof(struct slot_header) == (size_t)SLOT_HEADER_BYTES, "hooks.c reserves it");
_Static_assert(offsetof(struct slot_header, return_address) == (size_t)RETURN_ADDRESS_OFFSET, "trampolines set it");

extern HIDDEN struct slot_header first_slot_header __asm__(OWNER_SYMBOL);
/* This module's `is_in_every_area`, for probes. */
extern HIDDEN uintptr_t is_header_mapped __asm__(MAPPED_SYMBOL);

/* It passes from a thread that exits to one that starts, and its counts accumulate. */
struct thread_slot {
    uintptr_t base; /* that of `area`, unless the thread is sharing */
    struct thread_clock clock;
    bool is_live, is_cancellable;
    bool is_sharing;           /* it could not get or activate an area, and counts in that of another slot */
    struct counter_area *area; /* may be NULL if it is sharing */
    struct thread_slot *next, *next_free;
    u32 index;
    int tid;
    u64 thread_count;
    uintptr_t thread_pointer;
    u32 inexact_reasons, parked_epoch;
    struct interruption_site *interruptions;
    struct saved_counters *saved_counters;
    struct thread_samples samples;
    struct os_thread os;
};

struct exited_thread {
    int tid;
    i64 cpu_ns; /* a new thread with the same tid has used less */
    struct thread_slot *slot;
};

struct slot_pool {
    struct thread_slot *list, *free_list;
    struct thread_slot *sharing_cache[256]; /* by the hash of the thread pointer */
    u32 count, next_sweep_count;
    u32 parking_epoch; /* odd while a snapshot is being taken */
    size_t exit_count;
    struct exited_thread recent_exits[64];
};

#define FOR_EACH_SLOT(each) \
    for (struct thread_slot * (each) = LOAD(process->run.slots.list); (each); (each) = (each)->next)

/* Gives the calling thread a slot in this module. NULL if there is no memory or no thread pointer. It may run
 * before the module's constructor and relocations, when only system calls are safe. */
INTERNAL struct thread_slot *acquire_thread_slot(void);
/* The same, with a fast path for a thread that has one. */
INTERNAL struct thread_slot *get_or_acquire_slot(void);
/* The same, for a probe inside a function. A thread that has no slot there has resumed another thread's fiber. */
INTERNAL struct thread_slot *get_slot_in_function(void);
/* Acquires nothing, and also finds a thread that has run only the code of other modules. */
INTERNAL struct thread_slot *find_current_slot(void);
/* Needs the process lock. `slot` is that of the calling thread, which is exiting. */
INTERNAL void release_thread_slot(struct thread_slot *slot);
/* Makes the thread of `slot` acquire it again at its next entry to any module. */
INTERNAL void clear_slot_owner(const struct thread_slot *slot);
/* Blocks the calling thread while another takes a snapshot. */
INTERNAL void park_thread(struct thread_slot *slot);
/* Counts the threads that have had a slot, including those that exited. */
INTERNAL u64 count_threads(void);
/* The last step of reset_run, after the pool is zeroed. */
INTERNAL void adopt_slot_after_fork(struct thread_slot *slot);

static inline bool has_counters_in(const struct thread_slot *slot, const struct module *module) {
    return has_module(slot->area, module);
}

static inline struct slot_header *get_slot_header(const struct thread_slot *slot, const struct module *module) {
    return (struct slot_header *)(module->header + slot->area->base);
}

static inline u64 *get_slot_counters(const struct thread_slot *slot, const struct module *module) {
    return (u64 *)(module->counters + slot->area->base);
}
