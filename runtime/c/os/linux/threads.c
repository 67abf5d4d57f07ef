#include "threads.h"

#include "../../base/text.h"
#include "../../core/process.h"
#include "kernel.h"
#include "libc.h"
#include "sampler.h"
#include "signal_stacks.h"
#include "signals.h"

bool has_thread_exited(int tid) { return SYSCALL(tgkill, process->run.pid, tid, 0) == -ESRCH; }

bool is_thread_asleep(int tid) {
    char text[64];
    /* The state follows the thread's name, which may contain any character. */
    long offset = read_task_file(tid, "/stat", text, sizeof text);
    while (offset > 0 && text[offset - 1] != ')') offset--;
    return offset > 0 && (skip_prefix(text + offset, " S") || skip_prefix(text + offset, " Z"));
}

void init_os_thread(struct thread_slot *slot) {
    slot->os.exit_key_generation = slot->os.destructor_rounds = 0;
    slot->os.sampler.timer_period = 0;
}

bool start_thread_monitoring(struct thread_slot *slot, u64 *signal_mask) {
    process->os.start_recovery();
    if (!slot->os.sampler.is_running) {
        reclaim_sampling_signal();
        install_signal_stack(slot);
        start_sampling(slot);
        *signal_mask &= ~get_signal_bit(get_sampling_signal());
    }
    const struct exit_key *exit_key = &process->os.exit_key;
    if (!exit_key->is_created || slot->os.exit_key_generation == exit_key->generation) return false;
    slot->os.exit_key_generation = exit_key->generation;
    return true;
}

void register_thread_exit(void *slot) { pthread_setspecific(process->os.exit_key.key, slot); }

static void handle_thread_exit(void *argument) {
    enum { DEFERRED_ROUNDS = 2 };
    struct thread_slot *slot = argument;
    /* The destructors of other keys may still run instrumented code. */
    if (slot->os.destructor_rounds++ < DEFERRED_ROUNDS) {
        register_thread_exit(slot);
        return;
    }
    ADD(process->run.os.exiting_thread_count, 1);
    u64 signal_mask = lock_process();
    reclaim_sampling_signal();
    remove_signal_stack(slot);
    release_thread_slot(slot);
    unlock_process(signal_mask);
    ADD(process->run.os.exiting_thread_count, -1);
}

#ifdef INSTRCC_SHARED
#define UNLOAD_TIMEOUT SECOND
#define UNLOAD_POLL_PERIOD (50 * MICROSECOND)

/* Waits until each other thread has slept, exited, or run for longer than the runtime's code could take. */
static void wait_for_thread_progress(i64 deadline) {
    int own_tid = get_thread_id();
    FOR_EACH_SLOT(slot) {
        slot->os.waited_cpu_ns = slot->tid == own_tid ? -1 : read_thread_cpu_clock(slot->tid);
    }
    FOR_EACH_SLOT(slot) {
        while (slot->os.waited_cpu_ns > 0 && !is_thread_asleep(slot->tid) && read_wall_clock() < deadline) {
            i64 cpu_ns = read_thread_cpu_clock(slot->tid);
            if (cpu_ns < 0 || cpu_ns - slot->os.waited_cpu_ns > UNLOAD_POLL_PERIOD) break;
            sleep_nanoseconds(UNLOAD_POLL_PERIOD);
        }
    }
}

/* A thread may be about to call the key's destructor, then be waiting in it, and then be about to return from it. */
void wait_for_exiting_threads(void) {
    i64 deadline = read_wall_clock() + UNLOAD_TIMEOUT;
    wait_for_thread_progress(deadline);
    while (LOAD(process->run.os.exiting_thread_count) && read_wall_clock() < deadline)
        sleep_nanoseconds(UNLOAD_POLL_PERIOD);
    wait_for_thread_progress(deadline);
}
#endif

void delete_exit_key(void) {
    struct exit_key *exit_key = &process->os.exit_key;
    if (exit_key->is_created && pthread_key_delete) pthread_key_delete(exit_key->key);
    exit_key->is_created = false;
}

void create_exit_key(void) {
    struct exit_key *exit_key = &process->os.exit_key;
    exit_key->is_created =
        pthread_key_create && pthread_setspecific && !pthread_key_create(&exit_key->key, handle_thread_exit);
    exit_key->generation++;
}
