/* Thin wrappers of system calls, beyond those that os.h declares. */
#pragma once
#include "cpu.h"

#include <fcntl.h>
#include <sys/mman.h>

/* Returns the result of mmap as a pointer, or NULL if it is an error. */
INTERNAL void *to_mapping(long result);
/* Returns 0 if `*word` equals `expected`, -EAGAIN if it differs, and -EFAULT if it cannot be read. */
INTERNAL long compare_word_safely(const void *word, u32 expected);

/* Negative on failure. */
INTERNAL i64 read_clock(int clock_id);
/* Whether a CPU-time timer fires only as its thread returns to user code, even if it expires in a system call. */
INTERNAL bool are_cpu_timers_deferred(void);
/* The kernel's ids for a thread's clocks: of all its ticks, of those in user mode, and of its exact CPU time. */
static inline int get_tick_clock_id(int tid) { return (int)(~(u32)tid << 3 | 4); }
static inline int get_user_clock_id(int tid) { return (int)(~(u32)tid << 3 | 5); }
static inline int get_cpu_clock_id(int tid) { return (int)(~(u32)tid << 3 | 6); }
static inline int get_process_clock_id(int pid) { return (int)(~(u32)pid << 3 | 2); }
/* The clock of user time only counts kernel ticks, and misses what a thread runs between two of them. This is
 * the exact CPU time, split in the ratio of those ticks. */
INTERNAL i64 read_own_user_time(void);

static inline u64 get_signal_bit(int number) { return 1ULL << (number - 1); }
INTERNAL u64 read_signal_set(const sigset_t *set);
INTERNAL void write_signal_set(sigset_t *set, u64 signals);
/* `operation` is that of sigprocmask. Returns the previous mask. */
INTERNAL u64 change_signal_mask(int operation, u64 signals);
INTERNAL void discard_pending_signals(u64 signals);

/* Reads the start of a file as a string, and returns its length. */
INTERNAL long read_file(const char *path, char *text, size_t size);
/* The same for /proc/self/task/TID, followed by `suffix`. */
INTERNAL long read_task_file(int tid, const char *suffix, char *text, size_t size);
/* Writes a line with the concatenation of its arguments to standard error. */
INTERNAL void print_error(const char *first, const char *second, const char *third);

INTERNAL bool is_under_valgrind(void);
/* The runtime reads memory that is not initialized or not mapped. Calls nest. */
INTERNAL void suppress_valgrind_errors(bool is_suppressed);

/* instrcc_clone, unless a seccomp filter refuses it. */
INTERNAL long clone_if_permitted(unsigned long flags, void *stack_top, void (*function)(void *), void *argument);
/* Starts a thread that the C library does not know of, so that the program's malloc and streams stay lock-free. */
INTERNAL long start_raw_thread(void (*function)(void *), size_t stack_bytes);
/* Gives the calling thread an empty descriptor table, so that the program never sees the files that it opens. */
INTERNAL long unshare_descriptors(void);
