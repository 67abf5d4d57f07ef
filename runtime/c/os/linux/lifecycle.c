/* The runtime's constructor and destructor, and what it does at fork, exec and exit. */
#include "../../arch/hooks.h"
#include "../../base/text.h"
#include "../../core/process.h"
#include "environment.h"
#include "kernel.h"
#include "libc.h"
#include "loader.h"
#include "mappings.h"
#include "monitor_thread.h"
#include "output_file.h"
#include "perf_events.h"
#include "profile_writer.h"
#include "recovery.h"
#include "sampler.h"
#include "signals.h"
#include "threads.h"

/* If exec fails, the process continues, and writes the profile again later. */
void handle_exec(void) {
    write_profile((struct dump_request){.termination = "exec or daemon"});
    /* After exec, a pending sample would kill the process. */
    discard_pending_signals(get_signal_bit(get_sampling_signal()));
    change_signal_mask(SIG_UNBLOCK, get_signal_bit(get_sampling_signal()));
}

static void write_profile_for_quick_exit(void) {
    if (process && process->modules.leader == current_module)
        write_profile((struct dump_request){.termination = "quick_exit"});
}

/* The child starts from zero, with the one thread that it has. It inherits no timers or events. */
static void restart_in_child(void) {
    if (!process || !process->modules.leader || is_own_process()) return;
    u64 signal_mask = block_all_signals();
    if (process->os.wipe_on_fork_flag) *process->os.wipe_on_fork_flag = true;
    if (process->os.perf.status == PERF_PROBING) process->os.perf.status = PERF_UNTRIED;
    process->os.perf.probe_pid = 0;
    struct thread_slot *slot = find_current_slot();
    struct signal_stacks signal_stacks = slot ? slot->os.signal_stacks : (struct signal_stacks){0};
    reset_run(slot);
    if (slot) slot->os.signal_stacks = signal_stacks;
    /* Most children of a plain host call exec, and never run instrumented code. */
    if (slot && process->modules.has_executable) acquire_thread_slot();
    process->os.start_monitor_thread();
    restore_signal_mask(signal_mask);
}

void restart_if_forked(void) {
    if (process && process->os.wipe_on_fork_flag && !*process->os.wipe_on_fork_flag) restart_in_child();
}

void handle_possible_fork(void) {
    restart_if_forked();
    get_or_acquire_slot();
}

void become_leader(void) {
    delete_exit_key();
    create_exit_key();
    process->modules.leader = current_module;
    install_signal_handlers(process->modules.has_executable);
    process->os.start_monitor_thread = start_monitor_thread;
    stop_recovery_process();
    process->os.start_recovery = start_recovery;
    start_recovery();
    /* Each thread registers with the new key at its next entry. */
    FOR_EACH_SLOT(slot) {
        clear_slot_owner(slot);
    }
}

#ifdef INSTRCC_SHARED
static int copy_path_if_own(struct dl_phdr_info *info, size_t size, void *unused) {
    (void)size, (void)unused;
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum; segment++) {
        uintptr_t offset = current_module->header - info->dlpi_addr - segment->p_vaddr;
        if (segment->p_type != PT_LOAD || offset >= segment->p_memsz) continue;
        append_string(current_module->path, sizeof current_module->path, info->dlpi_name);
        return 1;
    }
    return 0;
}
#endif

static void find_module_path(void) {
#ifdef INSTRCC_SHARED
    if (dl_iterate_phdr) dl_iterate_phdr(copy_path_if_own, NULL);
#else
    char *path = current_module->path;
    if (!is_started_through_loader() || !find_mapped_path((uintptr_t)instrcc_text, path, sizeof current_module->path))
        SYSCALL(readlinkat, AT_FDCWD, "/proc/self/exe", path, sizeof current_module->path - 1);
#endif
}

static void register_with_libc(void) {
    if (__register_atfork)
        __register_atfork(detect_subreaper, NULL, restart_in_child, &__dso_handle ? __dso_handle : NULL);
    else if (pthread_atfork)
        pthread_atfork(detect_subreaper, NULL, restart_in_child);
    /* It is registered first, so it runs last. */
    if (__cxa_at_quick_exit)
        __cxa_at_quick_exit(write_profile_for_quick_exit, &__dso_handle ? __dso_handle : NULL);
    else if (at_quick_exit)
        (void)at_quick_exit(write_profile_for_quick_exit);
}

static void start_module(void) {
    if (current_module && current_module->is_started) return;
    if (!acquire_thread_slot()) {
        print_error("out of memory", ": this run is not profiled", "");
        return;
    }
    if (!current_module->path[0]) find_module_path();
    register_with_libc();
    u64 signal_mask = lock_process();
    if (!process->os.output.pattern[0]) {
        read_invocation();
        configure_output();
        read_sampler_settings();
    }
    bool **flag = &process->os.wipe_on_fork_flag;
    if (!*flag && (*flag = map_memory(PAGE_BYTES))) {
        SYSCALL(madvise, *flag, PAGE_BYTES, MADV_WIPEONFORK);
        **flag = true;
    }
    current_module->is_started = true;
#ifndef INSTRCC_SHARED
    process->modules.has_executable = true;
    process->modules.leader = NULL;
#endif
    if (!process->modules.leader) become_leader();
    process->os.start_monitor_thread();
    unlock_process(signal_mask);
    struct thread_slot *slot = acquire_thread_slot();
    if (slot) calibrate_probes(slot);
}

#ifdef HAS_ASSEMBLY_LEVEL
/* Its first word is 0, as a slot's `owner` is initially, so code counts in the first slot without acquiring it. */
STATIC_DATA uintptr_t temporary_thread_block[8];

void handle_ifunc_resolver(void) {
    if (!set_temporary_thread_pointer(temporary_thread_block)) get_or_acquire_slot();
}

/* `stack` holds the number of arguments, the arguments, and the environment. */
void handle_program_start(const u8 *return_address, char **stack) {
    (void)return_address;
    bool is_static = set_temporary_thread_pointer(temporary_thread_block);
    if (is_static && &environ) return;
    if (is_static) temporary_thread_block[0] = (uintptr_t)temporary_thread_block;
    if (!initial_environment) initial_environment = stack + (uintptr_t)stack[0] + 2;
    start_module();
}
#endif

#ifdef INSTRCC_SHARED
static void finish_module(void) {
    if (!current_module || !is_own_process() || process->os.is_exiting) return;
    struct module_registry *modules = &process->modules;
    const struct module *successor = modules->list;
    while (successor && (successor == current_module || !successor->is_started)) successor = successor->next;
    if (!successor) write_profile((struct dump_request){.termination = "exit or dlclose", .is_in_destructor = true});
    if (modules->leader == current_module) stop_monitor_thread();
    while (LOAD(process->run.os.monitor_status) == MONITOR_STOPPING) sleep_nanoseconds(MILLISECOND);
    u64 signal_mask = lock_process();
    detach_module();
    bool was_leader = modules->leader == current_module;
    if (was_leader && successor) {
        successor->become_leader();
        process->os.start_monitor_thread();
    } else if (was_leader) {
        FOR_EACH_SLOT(slot) {
            stop_sampling(slot);
        }
        release_signals();
        delete_exit_key();
        modules->leader = NULL;
    }
    unlock_process(signal_mask);
    if (was_leader) wait_for_exiting_threads();
    /* The process that probes for perf events may run this module's code. */
    wait_for_perf_probe();
}
#else
/* A function that is registered now runs after the destructors of all libraries. */
static void finish_module(void) {
    if (!current_module || !is_own_process()) return;
    process->os.is_exiting = true;
    if (!on_exit || on_exit(write_profile_for_exit, NULL)) write_profile((struct dump_request){.termination = "exit"});
}
#endif

#ifndef INSTRCC_SHARED
/* A library's constructor may start threads that call the executable, whose probes assume that it is mapped. */
static void attach_executable(void) {
    if (!attach_to_process()) return;
    u64 signal_mask = lock_process();
    if (!current_module) attach_module();
    unlock_process(signal_mask);
}

static USED void (*preinit_entry)(void) __attribute__((section(".preinit_array"))) = attach_executable;
#endif

/* They run before the module's other constructors, and after its other destructors. */
static USED void (*constructor_entry)(void) __attribute__((section(".init_array.00000"))) = start_module;
static USED void (*destructor_entry)(void) __attribute__((section(".fini_array.00000"))) = finish_module;
