/* What core/ and dump/ need of an operating system. A function that can fail returns a negative errno value. */
#pragma once
#include "../base/prelude.h"

/* Defines cpu_context, `struct unwind_rules`, and the system's part of the state: `struct os_process`,
 * `struct os_run` and `struct os_thread`. Also get_shared_state_address. */
#include "linux/state.h"

#include <errno.h>

struct module;
struct thread_slot;

/* Memory. A mapping is zeroed, and costs nothing until it is touched. NULL if there is no memory. */

enum memory_advice { ADVISE_NO_HUGE_PAGES, ADVISE_DISCARD };

INTERNAL void *map_memory(size_t size);
INTERNAL void *map_memory_near(void *hint, size_t size);
/* Returns whether the range was free. One that the main thread's stack may grow into is not. */
INTERNAL bool map_memory_at(uintptr_t start, size_t size);
INTERNAL size_t get_page_size(void);
/* The mapping may move. On failure it is unchanged. */
INTERNAL void *grow_mapping(void *memory, size_t old_size, size_t new_size);
INTERNAL void unmap_memory(void *memory, size_t size);
/* Discarded pages read as zeros, or as the file that backs them. */
INTERNAL void advise_memory(uintptr_t start, size_t size, enum memory_advice advice);
/* Returns false, without faulting, if the 32-bit `word` is not mapped. */
INTERNAL bool is_mapped_word_equal(const void *word, u32 expected);
/* Finds the mapping around `address`, or else gives the whole address space. Returns whether it is a read-only
 * mapping of a file. `buffer` has MAPPING_SEARCH_BYTES. */
INTERNAL bool find_file_mapping(uintptr_t address, void *buffer, struct range *range);

/* Clocks, in nanoseconds. */

struct resource_usage {
    i64 user_ns, kernel_ns;
    u64 page_fault_count;
};

INTERNAL i64 read_wall_clock(void);
INTERNAL i64 read_process_cpu_clock(void);
INTERNAL i64 read_own_cpu_clock(void);
/* Negative if the thread has exited. */
INTERNAL i64 read_thread_cpu_clock(int tid);
INTERNAL struct resource_usage get_process_usage(void);
INTERNAL struct resource_usage get_own_usage(void);
/* For less than a second. */
INTERNAL void sleep_nanoseconds(i64 duration);

/* Threads and signals. */

INTERNAL int get_process_id(void);
INTERNAL int get_thread_id(void);
/* 0 if the thread has none yet. */
INTERNAL uintptr_t get_thread_pointer(void);
/* Makes the calling thread's probes add `base` to the address of each counter. Returns whether it could. */
INTERNAL bool set_slot_base(uintptr_t base);
/* With HAS_THREAD_LOCAL_BASE: the distance of this module's base from any thread's pointer. */
INTERNAL uintptr_t get_slot_base_offset(void);
INTERNAL bool has_thread_exited(int tid);
INTERNAL bool is_thread_asleep(int tid);
/* Sleeps if `*word` equals `expected`. It may return early. */
INTERNAL void wait_on_word(u32 *word, u32 expected);
INTERNAL void wake_waiters(u32 *word, int max_count);
/* Returns the previous mask. */
INTERNAL u64 block_all_signals(void);
INTERNAL void restore_signal_mask(u64 mask);
INTERNAL bool has_foreign_signal_handler(void);
/* Takes the sampling signal back, if the C library has installed its own handler. */
INTERNAL void check_sampling_signal(void);

/* The registers of an interrupted thread. */

INTERNAL uintptr_t get_context_pc(const cpu_context *context);
/* `number` is the register's number in the instruction encoding. 0 where no register counts a loop. */
INTERNAL uintptr_t get_context_register(const cpu_context *context, int number);
/* For a context in a trampoline, while its return address is not published. */
INTERNAL uintptr_t get_context_return_address(const cpu_context *context);

/* The life of a thread slot. All but register_thread_exit need the process lock. */

/* Prepares `slot` for the calling thread, which has just taken it. */
INTERNAL void init_os_thread(struct thread_slot *slot);
/* Starts sampling the calling thread, unless it is sampled already, and updates `*signal_mask` to allow that.
 * Returns whether register_thread_exit must be called once the lock is released. */
INTERNAL bool start_thread_monitoring(struct thread_slot *slot, u64 *signal_mask);
/* Arranges for release_thread_slot to be called when the calling thread exits. It calls the C library. */
INTERNAL void register_thread_exit(void *slot);
INTERNAL void stop_sampling(struct thread_slot *slot);
/* The CPU time that `slot->samples.cpu_ns` does not include yet, without what the sampler is known to have missed. */
INTERNAL i64 get_time_since_last_sample(const struct thread_slot *slot);
/* All CPU time of the slot's threads since they took it. */
INTERNAL i64 get_monitored_cpu_time(const struct thread_slot *slot);
/* Makes the thread call park_thread as soon as it runs, without waking it. Returns an id for cancel_parking. */
INTERNAL int request_parking(int tid);
INTERNAL void cancel_parking(int request_id);

/* Makes this copy of the runtime the one that handles signals and thread exits. Needs the process lock. */
INTERNAL void become_leader(void);

/* Starts a new run if the process is the child of a fork that the runtime has not seen. */
INTERNAL void restart_if_forked(void);

/* Output. */

/* Writes all `size` bytes. Returns 0 on success. */
INTERNAL long write_to_file(long file, const char *bytes, size_t size);
/* Empty if it is unknown. `buffer` has HOST_NAME_BUFFER_BYTES. */
INTERNAL const char *get_host_name(void *buffer);
/* Returns why `measure` could not be sampled, or NULL if it could. */
INTERNAL const char *get_unavailable_reason(u32 measure);
