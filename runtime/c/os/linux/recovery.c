#include "recovery.h"

#include "../../base/text.h"
#include "../../core/process.h"
#include "../../dump/dump.h"
#include "child_processes.h"
#include "kernel.h"
#include "output_file.h"
#include "seccomp.h"

#include <poll.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

enum { RECOVERY_STACK_BYTES = 64 << 10, STARTER_STACK_BYTES = 4 << 10 };
#define CLOCK_POLL_PERIOD (50 * MILLISECOND)

struct deferred_dump {
    struct snapshot snapshot;
    char termination[32];
};

/* `instrcc run` waits for this shared lock. A mapping holds it without a descriptor, passes it to forked children and
 * the recovery process, and releases it at exec and at exit. */
static void hold_run_lock(struct output_file *output) {
    if (process->os.output.holds_run_lock) return;
    long file = SYSCALL(openat, AT_FDCWD, get_run_lock_path(output), O_RDONLY | O_CLOEXEC);
    if (file < 0) return;
    process->os.output.holds_run_lock = !SYSCALL(flock, file, LOCK_SH | LOCK_NB) &&
                                        to_mapping(SYSCALL(mmap, 0, PAGE_BYTES, PROT_NONE, MAP_PRIVATE, file));
    SYSCALL(close, file);
}

/* Until the program has ended, this must not depend on its filters or write its state. Returns its CPU time. */
static i64 wait_for_program_end(int process_descriptor) {
    struct pollfd request = {.fd = process_descriptor, .events = POLLIN};
    struct timespec time = {0, 0};
    for (long result = 0; result <= 0;) {
        struct timespec timeout = {0, CLOCK_POLL_PERIOD};
        result = invoke_syscall(SYS_ppoll, (long)&request, 1, (long)&timeout, 0, 0, 0);
        /* The clock is gone as soon as the parent has waited for the process. */
        invoke_syscall(SYS_clock_gettime, get_process_clock_id(process->run.pid), (long)&time, 0, 0, 0, 0);
    }
    return time.tv_sec * SECOND + time.tv_nsec;
}

static void run_recovery_process(void *pid) {
    const struct recovery *recovery = &process->run.os.recovery;
    invoke_syscall(SYS_set_tid_address, (long)pid, 0, 0, 0, 0, 0);
    i64 cpu_ns = wait_for_program_end(recovery->process_descriptor);
    if (!recovery->has_marker) return;
    process->os.seccomp_filters = NULL;
    struct arena arena = {0};
    struct deferred_dump unobserved = {.termination = "unobserved"}, *dump = recovery->deferred_dump;
    if (!dump) {
        dump = &unobserved;
        process->run.clocks.last_observed_cpu = (i64)get_max((u64)cpu_ns, 1);
        mark_inexact(INEXACT_UNOBSERVED_END);
        FOR_EACH_SLOT(slot) {
            slot->is_live = false;
        }
        if (!take_snapshot(&dump->snapshot, &arena, false)) return;
    }
    struct dump_request request = {.termination = dump->termination};
    dump_profile(recovery->marker_descriptor, &dump->snapshot, &request, &arena);
}

/* Starts the recovery process and exits, so that it is not the program's child. The program may later drop its
 * privileges or install a filter, and must not regain anything through the memory that they share. */
static void run_starter_process(void *marker_path) {
    enum { PIDFD_OPEN_NUMBER = 434 };
    struct recovery *recovery = &process->run.os.recovery;
    if (unshare_descriptors()) return;
    recovery->marker_descriptor = (int)SYSCALL(openat, AT_FDCWD, marker_path, O_WRONLY);
    recovery->process_descriptor = (int)invoke_permitted_syscall(PIDFD_OPEN_NUMBER, process->run.pid, 0, 0, 0, 0, 0);
    if (recovery->marker_descriptor < 0 || recovery->process_descriptor < 0) return;
    /* A signal to the program's process group must not end it. */
    SYSCALL(setsid, 0);
    SYSCALL(prctl, PR_SET_NAME, "instrcc-recover");
    SYSCALL(prlimit64, 0, RLIMIT_CORE, &(struct rlimit64){0});
    if (!confine_own_process()) return;
    /* The stack lies above the word with the process id. */
    long pid = clone_if_permitted(CLONE_VM, (char *)recovery->stack + RECOVERY_STACK_BYTES, run_recovery_process,
                                  &recovery->stack->pid);
    if (pid > 0) recovery->stack->pid = (int)pid;
}

void detect_subreaper(void) {
    if (!process || !process->os.output.is_under_run) return;
    int is_subreaper = 0;
    SYSCALL(prctl, PR_GET_CHILD_SUBREAPER, &is_subreaper);
    process->os.has_subreaper |= process->run.pid == 1 || is_subreaper;
}

/* A process that was just killed may still run on its stack. */
static void free_retired_stacks(struct recovery *recovery) {
    for (struct recovery_stack **link = &recovery->retired_stacks, *stack; (stack = *link);) {
        int pid = LOAD(stack->pid);
        if (pid && SYSCALL(kill, pid, 0) != -ESRCH) {
            link = &stack->next;
            continue;
        }
        *link = stack->next;
        unmap_memory(stack, RECOVERY_STACK_BYTES + STARTER_STACK_BYTES);
    }
}

static void start_recovery_process(const char *marker_path) {
    detect_subreaper();
    if (process->os.has_subreaper) return;
    struct recovery *recovery = &process->run.os.recovery;
    free_retired_stacks(recovery);
    if (!(recovery->stack = map_memory(RECOVERY_STACK_BYTES + STARTER_STACK_BYTES))) return;
    char *stack_top = (char *)recovery->stack + RECOVERY_STACK_BYTES + STARTER_STACK_BYTES;
    wait_for_child_process(
        start_child_process(CLONE_FILES | CLONE_VFORK, stack_top, run_starter_process, (void *)marker_path));
}

bool has_recovery_process(void) { return process->run.os.recovery.stack && LOAD(process->run.os.recovery.stack->pid); }

bool defer_dump(const struct snapshot *snapshot, const char *termination, struct arena *arena) {
    struct deferred_dump *dump = has_recovery_process() ? allocate_in_arena(arena, 1, sizeof *dump) : NULL;
    if (!dump) return false;
    dump->snapshot = *snapshot;
    append_string(dump->termination, sizeof dump->termination, termination);
    process->run.os.recovery.deferred_dump = dump;
    return true;
}

void start_recovery(void) {
    struct recovery *recovery = &process->run.os.recovery;
    if (!process->os.output.is_under_run || recovery->is_started) return;
    struct output_file *output = map_memory(sizeof *output);
    if (!output) return;
    recovery->is_started = true;
    hold_run_lock(output);
    const char *marker_path = get_marker_path(output);
    long result = SYSCALL(mknodat, AT_FDCWD, marker_path, S_IFREG | 0666);
    recovery->has_marker = !result || result == -EEXIST;
    if (recovery->has_marker) start_recovery_process(marker_path);
    unmap_memory(output, sizeof *output);
}

void stop_recovery_process(void) {
    struct recovery *recovery = &process->run.os.recovery;
    int pid = recovery->stack ? LOAD(recovery->stack->pid) : 0;
    if (pid) SYSCALL(kill, pid, SIGKILL);
    if (recovery->stack) PUSH(recovery->retired_stacks, recovery->stack);
    recovery->stack = NULL;
    recovery->is_started = false;
}

void cancel_recovery(void) {
    struct recovery *recovery = &process->run.os.recovery;
    struct output_file *output = recovery->has_marker ? map_memory(sizeof *output) : NULL;
    if (!output) return;
    SYSCALL(unlinkat, AT_FDCWD, get_marker_path(output), 0);
    unmap_memory(output, sizeof *output);
    recovery->has_marker = false;
    stop_recovery_process();
}
