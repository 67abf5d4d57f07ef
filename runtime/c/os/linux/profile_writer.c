#include "profile_writer.h"

#include "../../base/text.h"
#include "../../core/process.h"
#include "child_processes.h"
#include "kernel.h"
#include "monitor_thread.h"
#include "output_file.h"
#include "perf_events.h"
#include "recovery.h"
#include "seccomp.h"
#include "signals.h"

struct write_job {
    struct dump_request request;
    struct arena arena;
    struct snapshot snapshot;
    struct output_file *output;
    long error;
};

static void run_write_job(struct write_job *job) {
    job->output = allocate_in_arena(&job->arena, 1, sizeof *job->output);
    long file = job->output ? open_output_file(job->output) : -ENOMEM;
    if ((job->error = file) < 0) return;
    /* What is written to a pipe cannot be replaced by a later profile. */
    bool is_skipped = job->request.is_partial && job->output->is_special;
    long error = is_skipped ? 0 : dump_profile(file, &job->snapshot, &job->request, &job->arena);
    job->error = commit_output_file(job->output, file, error);
}

static void free_descriptors_and_write(void *job) {
    for (int file = 0; file < 4; file++) SYSCALL(close, file);
    run_write_job(job);
}

/* The child shares the memory, and has its own copy of the descriptor table. */
static void run_write_job_in_child(struct write_job *job) {
    enum { STACK_BYTES = 64 << 10 };
    char *stack = allocate_in_arena(&job->arena, 1, STACK_BYTES);
    if (stack)
        wait_for_child_process(start_child_process(CLONE_VFORK, stack + STACK_BYTES, free_descriptors_and_write, job));
}

void write_profile(struct dump_request request) {
    if (!is_own_process() || !process->os.output.pattern[0]) return;
    u64 signal_mask = lock_process(), pending_before = 0;
    SYSCALL(rt_sigpending, &pending_before, sizeof pending_before);
    /* A set-uid program writes only where its user could. */
    bool is_privileged = process->os.is_privileged;
    long saved_uid = is_privileged ? SYSCALL(setfsuid, SYSCALL(getuid, 0)) : 0;
    long saved_gid = is_privileged ? SYSCALL(setfsgid, SYSCALL(getgid, 0)) : 0;
    reclaim_sampling_signal();
    bool is_permitted = is_output_permitted();
    struct write_job job = {.request = request, .error = is_permitted ? -ENOMEM : -EPERM};
    suppress_valgrind_errors(true);
    bool has_snapshot = is_sampling_permitted() && take_snapshot(&job.snapshot, &job.arena, request.is_in_destructor);
    if (has_snapshot && is_permitted) run_write_job(&job);
    if (job.error == -EMFILE) run_write_job_in_child(&job);
    suppress_valgrind_errors(false);
    if (!job.error && !request.is_partial) cancel_recovery();
    if (!request.is_partial) wait_for_perf_probe();
    bool *has_reported_error = &process->run.os.output.has_reported_error;
    const char *path = job.output ? job.output->path : process->os.output.pattern;
    /* The recovery process has no more memory than this one. */
    if (job.error && !*has_reported_error && (!has_recovery_process() || (job.error == -ENOMEM)))
        print_error("cannot write ", path, describe_output_error(job.error));
    *has_reported_error |= job.error != 0;
    bool is_deferred =
        job.error && has_snapshot && request.is_last && defer_dump(&job.snapshot, request.termination, &job.arena);
    if (!is_deferred) free_arena(&job.arena);
    if (is_privileged) SYSCALL(setfsuid, saved_uid), SYSCALL(setfsgid, saved_gid);
    discard_pending_signals((get_signal_bit(SIGPIPE) | get_signal_bit(SIGXFSZ)) & ~pending_before);
    unlock_process(signal_mask);
}

void write_profile_for_exit(int status, void *unused) {
    /* In a static program, exit goes on to call the runtime's _exit. */
    STATIC_DATA u32 is_written;
    (void)unused;
    if (!is_own_process() || __atomic_exchange_n(&is_written, true, __ATOMIC_ACQ_REL)) return;
    char termination[16] = "exit ";
    append_number(termination, sizeof termination, (u8)status);
    stop_monitor_thread();
    write_profile((struct dump_request){.termination = termination, .is_last = true});
}
