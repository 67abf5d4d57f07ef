/* The hooks before a system call that ends the process or restricts it. */
#include "../../arch/hooks.h"
#include "../../core/process.h"
#include "kernel.h"
#include "libc.h"
#include "perf_events.h"
#include "profile_writer.h"
#include "seccomp.h"

#include <linux/seccomp.h>
#include <sys/prctl.h>

static const struct sock_filter strict_filter[] = {
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
    ALLOW_SYSCALL(read),
    ALLOW_SYSCALL(write),
    ALLOW_SYSCALL(exit),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL),
};

/* Does beforehand what the filter will forbid. */
static void prepare_for_seccomp_filter(const struct sock_fprog *program) {
    if (!is_own_process()) return;
    u64 signal_mask = lock_process();
    bool could_write = is_output_permitted();
    struct seccomp_filter *earlier_filters = process->os.seccomp_filters;
    record_seccomp_filter(program);
    struct seccomp_filter *filters = process->os.seccomp_filters;
    bool can_sample = is_sampling_permitted(), can_write = is_output_permitted();
    STORE(process->os.seccomp_filters, earlier_filters);
    FOR_EACH_SLOT(slot) {
        if (!can_sample) stop_sampling(slot);
    }
    wait_for_perf_probe();
    unlock_process(signal_mask);
    if (could_write && !can_write)
        write_profile((struct dump_request){.termination = "still running", .is_partial = true});
    STORE(process->os.seccomp_filters, filters);
}

/* Strict mode also makes the timestamp counter fault. */
static void prepare_for_strict_mode(void) {
    prepare_for_seccomp_filter(&(struct sock_fprog){ARRAY_LENGTH(strict_filter), (struct sock_filter *)strict_filter});
    struct thread_slot *slot = find_current_slot();
    if (slot) slot->clock.is_stopped = true;
}

/* libseccomp makes the system call itself, so the filter is read from its export. */
static void prepare_for_libseccomp_filter(void *filter_context) {
    long file = seccomp_export_bpf ? SYSCALL(memfd_create, "", MFD_CLOEXEC) : -ENOSYS;
    if (file < 0) return;
    long size = seccomp_export_bpf(filter_context, (int)file) ? 0 : SYSCALL(lseek, file, 0, SEEK_CUR);
    struct sock_filter *code = size > 0 ? to_mapping(SYSCALL(mmap, 0, size, PROT_READ, MAP_PRIVATE, file)) : NULL;
    SYSCALL(close, file);
    if (!code) return;
    prepare_for_seccomp_filter(&(struct sock_fprog){(unsigned short)((size_t)size / sizeof *code), code});
    unmap_memory(code, (size_t)size);
}

void handle_libseccomp_load(const u8 *return_address, const long *stack) {
    (void)return_address;
    call_with_vectors_saved(prepare_for_libseccomp_filter, (void *)get_syscall_function_arguments(stack).number);
}

static void prepare_for_syscall(struct syscall_arguments call) {
    const long *values = call.values;
    if (call.number == SYS_execve || call.number == SYS_execveat) handle_exec();
    if (call.number == SYS_exit_group || (call.number == SYS_exit && process && count_threads() == 1))
        write_profile_for_exit((int)values[0], NULL);
    bool is_seccomp = call.number == SYS_seccomp,
         is_prctl = call.number == SYS_prctl && (int)values[0] == PR_SET_SECCOMP;
    if ((is_seccomp && (int)values[0] == SECCOMP_SET_MODE_FILTER) ||
        (is_prctl && (int)values[1] == SECCOMP_MODE_FILTER))
        prepare_for_seccomp_filter((const struct sock_fprog *)values[2]);
    /* Libraries probe for seccomp with flags that make the call fail. */
    if ((is_seccomp && (int)values[0] == SECCOMP_SET_MODE_STRICT && !values[1]) ||
        (is_prctl && (int)values[1] == SECCOMP_MODE_STRICT))
        prepare_for_strict_mode();
}

void handle_prctl_function(const u8 *return_address, const long *stack) {
    (void)return_address;
    struct syscall_arguments call = get_syscall_function_arguments(stack);
    prepare_for_syscall((struct syscall_arguments){SYS_prctl, {call.number, call.values[0], call.values[1]}});
}

void handle_syscall_function(const u8 *return_address, const long *stack) {
    (void)return_address;
    prepare_for_syscall(get_syscall_function_arguments(stack));
}

#ifdef HAS_ASSEMBLY_LEVEL
void handle_syscall_instruction(const u8 *return_address, const long *stack) {
    (void)return_address;
    prepare_for_syscall(get_syscall_instruction_arguments(stack));
}
#endif
