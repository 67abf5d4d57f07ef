/* The types that the portable state embeds, by the module that owns each. Include it through os.h. */
#pragma once
#include "../../base/prelude.h"
#include "../../core/samples.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <ucontext.h>

/* The candidate addresses of `struct process`. */
static inline void *get_shared_state_address(uintptr_t index) {
#if defined __x86_64__
    /* In two ranges that sanitizers leave to the program. AddressSanitizer's allocator may take either. */
    return (void *)((index % 2 ? 0x551000000000UL : 0x7e9000000000UL) + (index << 32));
#elif defined __i386__
    /* Between the heap of a position-independent program and its libraries. */
    return (void *)(0xa0000000UL + (index << 24));
#else
    /* Below a position-independent program, even where addresses have only 39 bits. */
    return (void *)(0x1e90000000UL + (index << 28));
#endif
}

enum { MAPPING_SEARCH_BYTES = 2 * PAGE_BYTES, HOST_NAME_BUFFER_BYTES = 512 };

typedef ucontext_t cpu_context;

/* eh_frame.c */

enum rule_kind { RULE_SAME_VALUE, RULE_UNDEFINED, RULE_AT_OFFSET, RULE_IN_REGISTER, RULE_EXPRESSION };

struct register_rule {
    enum rule_kind kind;
    i32 operand; /* an offset from the CFA, or a register's number */
    const u8 *expression;
};

/* The sources of an object's unwind rules. Each can be absent. */
struct unwind_tables {
    const u8 *index; /* an .eh_frame_hdr that has a search table */
    struct range eh_frame;
    struct range plt; /* lld and mold write no rules for its stubs */
};

struct unwind_rules {
    struct register_rule cfa; /* the caller's stack pointer: a register plus `cfa_offset`, or an expression */
    struct register_rule frame_pointer, return_address;
    i32 cfa_offset;
};

/* signals.c */

enum { SIGNAL_LIMIT = 65 };

typedef void (*signal_handler)(int number, siginfo_t *info, void *context);

/* The kernel's `struct sigaction`. */
struct signal_action {
    signal_handler handler;
    unsigned long flags;
#ifdef __riscv
    uint64_t mask;
    void (*restorer)(void); /* the kernel has none */
#else
    void (*restorer)(void);
    uint64_t mask;
#endif
};

struct signal_state {
    signal_handler wrapper, sample_handler; /* the leader's */
    struct signal_action fatal_action;      /* likewise */
    struct signal_action cancel_action;     /* the C library's, for the sampling signal */
    struct signal_action requested_actions[SIGNAL_LIMIT];
    signal_handler requested_handlers[SIGNAL_LIMIT]; /* the last function of each, for a signal in flight */
};

/* signal_stacks.c */

struct signal_stack_pool {
    char *start; /* of the free stacks */
    size_t stack_bytes, free_count, allocated_count;
};

struct signal_stacks {
    void *own;
    stack_t program; /* what the program sees while the kernel has `own` */
};

/* threads.c */

struct exit_key {
    pthread_key_t key;
    u32 generation;
    bool is_created;
};

/* perf_events.c */

enum perf_status { PERF_UNTRIED, PERF_PROBING, PERF_AVAILABLE, PERF_DENIED };

enum { MAX_CORE_PMUS = 3 };

struct perf_support {
    u32 status;
    int probe_pid; /* 0 unless the probing process has yet to be waited for */
    bool has_cycle_counter, samples_page_faults;
    u32 core_pmu_types[MAX_CORE_PMUS], core_pmu_count; /* of a hybrid processor */
    u64 delivery_count;
    i64 delivery_ns; /* the mean delay from an event to its signal handler */
};

/* One thread's perf_event for one measure. */
struct perf_event_state {
    struct perf_event_state *next; /* of the same thread */
    void *page;                    /* NULL while it is stopped */
    int descriptor;
    u32 measure, pmu_type;
    i64 period, mean_period, start_ns;
    i64 excess; /* to subtract from later samples, since it is not the program's */
};

/* cycle_counter.c */

struct cycle_counter {
    int tid;
    const struct perf_event_mmap_page *page;
    i64 start_user_ns, start_cpu_ns;
};

/* sampler.c */

/* CPU time as the kernel accounts it: each tick goes to the mode that it interrupted. */
struct tick_times {
    i64 user_ns, kernel_ns;
};

struct thread_sampler {
    bool is_running, is_first_sample_due;
    int timer_id, mean_stack_depth;
    i64 timer_period, user_ns_since_event;
    struct tick_times last_ticks; /* these two are from the timer's last signal */
    i64 last_cpu_ns;
    i64 start_cpu_ns, monitored_ns; /* the latter is that of the slot's earlier threads */
    i64 overhead_ns, handler_end_ns;
    u32 handler_context_hash;
    struct perf_event_state time_event; /* the first of a list */
};

/* monitor_thread.c */

enum monitor_status { MONITOR_STOPPED, MONITOR_RUNNING, MONITOR_STOPPING };

/* off_cpu.c */

/* Where a thread sleeps, as long as its CPU clock still reads `cpu_ns`. */
struct sleeping_stack {
    struct stack_frame *frame;
    i64 cpu_ns;
};

/* output_file.c */

struct file_identity {
    u64 inode;
    i64 modification_ns;
};

struct output_config {
    bool is_under_run, holds_run_lock; /* of `instrcc run` */
    struct file_identity file_at_start;
    char directory[PATH_BYTES], pattern[PATH_BYTES];
};

struct output_history {
    bool has_reported_error;
    struct file_identity identity; /* of the last profile that this process wrote */
    char path[PATH_BYTES];
};

/* recovery.c */

/* The start of the mapping that holds a recovery process's stack. */
struct recovery_stack {
    int pid; /* The kernel sets it to 0 when that process exits. */
    struct recovery_stack *next;
};

struct recovery {
    bool is_started, has_marker;
    struct recovery_stack *stack, *retired_stacks; /* `stack` is NULL if there is no recovery process */
    struct deferred_dump *deferred_dump;
    int marker_descriptor, process_descriptor; /* in the recovery process */
};

struct os_thread {
    u32 exit_key_generation, destructor_rounds;
    i64 waited_cpu_ns; /* see wait_for_thread_progress */
    struct signal_stacks signal_stacks;
    struct sleeping_stack sleeping_stack;
    struct thread_sampler sampler;
};

struct os_process {
    bool is_privileged; /* set-uid or set-gid */
    bool has_subreaper; /* this process, or one that it was forked from, adopts orphans */
    bool samples_kernel_time;
    bool is_exiting;            /* the executable's destructor has run */
    bool *wipe_on_fork_flag;    /* the kernel clears it in a child of fork, and not in one of vfork */
    uintptr_t stack_top;        /* of the main thread, or 0 if it is unknown */
    unsigned long capabilities; /* AT_HWCAP2 */
    u32 failed_object_lookups;
    struct exit_key exit_key;
    struct perf_support perf;
    struct signal_state signals;
    struct signal_stack_pool signal_stack_pool;
    struct seccomp_filter *seccomp_filters;
    void (*start_recovery)(void);       /* the leader's */
    void (*start_monitor_thread)(void); /* the leader's */
    struct output_config output;
};

struct os_run {
    u32 monitor_status, exiting_thread_count;
    bool samples_waits;
    i64 ns_since_refresh_check;
    struct cycle_counter cycle_counter;
    struct output_history output;
    struct recovery recovery;
};
