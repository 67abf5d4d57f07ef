#include "signals.h"

#include "../../base/text.h"
#include "../../core/interruptions.h"
#include "../../core/process.h"
#include "kernel.h"
#include "libc.h"
#include "perf_events.h"
#include "profile_writer.h"
#include "sampler.h"
#include "signal_stacks.h"
#include "thread_discovery.h"

/* The arguments of a signal handler. */
struct signal_delivery {
    int number;
    siginfo_t *info;
    ucontext_t *context;
};

static const char fatal_signal_names[FIRST_RESERVED_SIGNAL][7] = {
    [SIGHUP] = "HUP",       [SIGINT] = "INT",      [SIGQUIT] = "QUIT", [SIGILL] = "ILL",   [SIGTRAP] = "TRAP",
    [SIGABRT] = "ABRT",     [SIGBUS] = "BUS",      [SIGFPE] = "FPE",   [SIGUSR1] = "USR1", [SIGSEGV] = "SEGV",
    [SIGUSR2] = "USR2",     [SIGPIPE] = "PIPE",    [SIGALRM] = "ALRM", [SIGTERM] = "TERM", [SIGXCPU] = "XCPU",
    [SIGSTKFLT] = "STKFLT", [SIGXFSZ] = "XFSZ",    [SIGPROF] = "PROF", [SIGIO] = "IO",     [SIGPWR] = "PWR",
    [SIGSYS] = "SYS",       [SIGVTALRM] = "VTALRM"};

/* glibc has one of these symbols however it is linked. musl has neither, and needs the first signal for timers. */
int get_sampling_signal(void) { return FIRST_RESERVED_SIGNAL + !(__register_atfork || &__libc_stack_end); }

/* Whether the runtime catches the signal while its action is the default. A plain host would see the handler. */
static bool is_caught_by_default(int number) {
    bool is_fault = number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE;
    bool is_fatal = number < FIRST_RESERVED_SIGNAL ? fatal_signal_names[number][0] : is_program_signal(number);
    /* The kernel drops other signals to the first process of a container unless it handles them. */
    return is_fatal && process->modules.has_executable && (process->run.pid != 1 || is_fault);
}

static bool has_handler_function(const struct signal_action *action) {
    return (uintptr_t)action->handler > (uintptr_t)SIG_IGN;
}

static bool is_runtime_action(const struct signal_action *action) {
    const struct signal_state *state = &process->os.signals;
    return has_handler_function(action) &&
           (action->handler == state->wrapper || action->handler == state->fatal_action.handler);
}

static long call_sigaction(int number, const struct signal_action *action, struct signal_action *previous) {
#ifdef __riscv
    /* qemu 7.2 reads the mask from the word after it. */
    struct signal_action padded = action ? *action : (struct signal_action){0};
    padded.restorer = (void (*)(void))padded.mask;
    action = action ? &padded : NULL;
#endif
    return SYSCALL(rt_sigaction, number, action, previous, sizeof(u64));
}

static struct signal_action get_kernel_action(int number) {
    struct signal_action action = {0};
    call_sigaction(number, NULL, &action);
    return action;
}

/* Needs the process lock. */
static long install_action(int number, struct signal_action requested) {
    struct signal_state *state = &process->os.signals;
    struct signal_action actual = requested;
    if (has_handler_function(&requested)) {
        STORE(state->requested_handlers[number], requested.handler);
        actual.handler = state->wrapper;
        actual.flags |= SA_SIGINFO;
        actual.mask |= get_signal_bit(get_sampling_signal());
    } else if (!requested.handler && is_caught_by_default(number)) {
        actual = state->fatal_action;
    }
    if (is_runtime_action(&actual)) actual.restorer = state->fatal_action.restorer, actual.flags |= RESTORER_FLAG;
    state->requested_actions[number] = requested;
    return call_sigaction(number, &actual, NULL);
}

long change_signal_action(int number, const struct signal_action *action, struct signal_action *previous) {
    bool is_attached = process, is_tracked = is_attached && is_own_process();
    u64 signal_mask = is_tracked ? lock_process() : 0;
    bool has_leader = is_tracked && process->modules.leader;
    long result = is_program_signal(number) ? call_sigaction(number, NULL, previous) : -EINVAL;
    if (!result && is_attached && is_runtime_action(previous))
        *previous = process->os.signals.requested_actions[number];
    if (!result && action) result = has_leader ? install_action(number, *action) : call_sigaction(number, action, NULL);
    if (is_tracked) unlock_process(signal_mask);
    return result;
}

/* A signal that is delivered together with another interrupts the first instruction of that one's handler. */
static ucontext_t *get_program_context(const ucontext_t *context) {
    while (get_context_pc(context) == (uintptr_t)process->os.signals.wrapper) context = get_handler_context(context);
    return (ucontext_t *)context;
}

static void write_profile_for_signal(int number) {
    char termination[32] = "signal ";
    append_number(termination, sizeof termination, (u64)number);
    append_string(termination, sizeof termination, " (SIG");
    append_string(termination, sizeof termination, number < FIRST_RESERVED_SIGNAL ? fatal_signal_names[number] : "RT");
    append_string(termination, sizeof termination, ")");
    write_profile((struct dump_request){.termination = termination, .is_last = true});
}

/* The kernel sends SIGIO in place of an event's signal when the queue of signals is full. The timer takes over. */
static bool stop_events_on_queue_overflow(int number, const siginfo_t *info) {
    struct thread_slot *slot = number == SIGIO && info->si_code == SI_KERNEL ? find_current_slot() : NULL;
    bool has_event = slot && stop_perf_events(&slot->os.sampler);
    if (has_event) STORE(process->os.perf.status, PERF_DENIED);
    return has_event;
}

static void write_profile_and_resend(void *argument) {
    const struct signal_delivery *delivery = argument;
    int number = delivery->number;
#if defined __x86_64__ || defined __i386__
    const bool resends_info = true;
#else
    /* qemu would take a fault that is sent again with its details for one of its own. */
    const bool resends_info = false;
#endif
    struct interruption interruption;
    begin_interruption(&interruption, get_program_context(delivery->context));
    write_profile_for_signal(number);
    struct signal_action default_action = {0};
    call_sigaction(number, &default_action, NULL);
    /* The signal is delivered as this handler returns, so a core dump shows the program's own state. */
    int pid = get_process_id(), tid = get_thread_id();
    if (!resends_info || SYSCALL(rt_tgsigqueueinfo, pid, tid, number, delivery->info))
        SYSCALL(tgkill, pid, tid, number);
    sigset_t *mask = &delivery->context->uc_sigmask;
    write_signal_set(mask, read_signal_set(mask) & ~get_signal_bit(number));
}

static void handle_fatal_signal(int number, siginfo_t *info, void *context) {
    if (!stop_events_on_queue_overflow(number, info))
        run_on_large_stack(context, write_profile_and_resend, &(struct signal_delivery){number, info, context});
}

static void run_program_handler(signal_handler handler, int number, siginfo_t *info, ucontext_t *context) {
    ucontext_t *interrupted = get_program_context(context);
    /* The handler may update the same counter, so an update that has not stored yet starts again. */
    if (!HAS_ATOMIC_INCREMENT && find_module_address(get_context_pc(interrupted)))
        set_context_pc(interrupted, find_increment_start(get_context_pc(interrupted)));
    struct interruption interruption;
    begin_interruption(&interruption, interrupted);
    bool is_on_small_stack = is_on_small_signal_stack(context);
    /* musl's handler for cancellation raises its signal again, and relies on that being blocked. */
    bool is_raised_again = number == FIRST_RESERVED_SIGNAL + 1;
    if (!is_on_small_stack && !is_raised_again) change_signal_mask(SIG_UNBLOCK, get_signal_bit(get_sampling_signal()));
    if (is_on_small_stack && number == SIGSEGV) prepare_stack_for_abort(context);
    handler(number, info, context);
    block_all_signals();
    /* If abort raised the signal, the C library now ends the process without the runtime's knowledge. */
    if (number == SIGABRT && info->si_code == SI_TKILL) write_profile_for_signal(number);
    end_interruption(&interruption, get_program_context(context));
}

static void handle_program_signal(int number, siginfo_t *info, void *context) {
    const struct signal_state *state = &process->os.signals;
    signal_handler handler = LOAD(state->requested_handlers[number]);
    if (state->requested_actions[number].flags & SA_RESETHAND && is_own_process()) {
        u64 signal_mask = lock_process();
        struct signal_action reset_action = state->requested_actions[number];
        reset_action.handler = NULL;
        if (!get_kernel_action(number).handler) install_action(number, reset_action);
        unlock_process(signal_mask);
    }
    run_program_handler(handler, number, info, context);
}

static void dispatch_sampling_signal(void *argument) {
    const struct signal_delivery *delivery = argument;
    siginfo_t *info = delivery->info;
    ucontext_t *context = delivery->context;
    bool is_from_timer = info->si_code == SI_TIMER;
    if (!is_from_timer && info->si_code != POLL_IN && info->si_code != POLL_HUP) {
        /* The C library is cancelling the thread. Its handler may unwind, and not return. */
        const struct signal_action *cancel_action = &process->os.signals.cancel_action;
        prepare_stack_for_nested_signals(context);
        restore_signal_mask(read_signal_set(&context->uc_sigmask) | get_signal_bit(delivery->number));
        if (has_handler_function(cancel_action))
            run_program_handler(cancel_action->handler, delivery->number, info, context);
        return;
    }
    bool is_discovery = is_from_timer && info->si_value.sival_int == TIMER_FOR_DISCOVERY;
    struct thread_slot *slot = is_discovery ? adopt_discovered_thread(context) : find_current_slot();
    if (!slot) return;
    bool is_sample = slot->os.sampler.is_running && !(is_from_timer && info->si_value.sival_int == TIMER_FOR_PARKING);
    bool must_refresh = is_sample && is_refresh_due(take_sample(slot, info, context));
    if (!must_refresh && LOAD(process->run.slots.parking_epoch) % 2 == 0) return;
    struct interruption interruption;
    begin_interruption(&interruption, get_program_context(context));
    i64 start_ns = read_own_cpu_clock();
    park_thread(slot);
    if (must_refresh) write_profile((struct dump_request){.termination = "still running", .is_partial = true});
    exclude_handler_time(slot, context, start_ns);
    end_interruption(&interruption, get_program_context(context));
}

static void handle_sampling_signal(int number, siginfo_t *info, void *context) {
    run_on_large_stack(context, dispatch_sampling_signal, &(struct signal_delivery){number, info, context});
}

void reclaim_sampling_signal(void) {
    struct signal_state *state = &process->os.signals;
    struct signal_action current = get_kernel_action(get_sampling_signal());
    if (!process->modules.leader || current.handler == state->sample_handler) return;
    FOR_EACH_SLOT(slot) {
        if (has_handler_function(&current) && slot->is_live && slot->is_cancellable)
            slot->inexact_reasons |= INEXACT_CANCELLED;
    }
    state->cancel_action = current;
    struct signal_action action = state->fatal_action;
    action.handler = state->sample_handler;
    call_sigaction(get_sampling_signal(), &action, NULL);
}

void check_sampling_signal(void) {
    if (get_kernel_action(get_sampling_signal()).handler == process->os.signals.sample_handler || !is_own_process())
        return;
    u64 signal_mask = lock_process();
    reclaim_sampling_signal();
    unlock_process(signal_mask);
}

void install_signal_handlers(bool wraps_existing) {
    struct signal_state *state = &process->os.signals;
    struct signal_action current[SIGNAL_LIMIT];
    u64 runtime_signals = 0;
    for (int number = 1; number < SIGNAL_LIMIT; number++) {
        current[number] = get_kernel_action(number);
        runtime_signals |= is_runtime_action(&current[number]) ? get_signal_bit(number) : 0;
    }
    struct signal_action *sampling_action = &current[get_sampling_signal()];
    if (state->sample_handler && sampling_action->handler == state->sample_handler) {
        sampling_action->handler = handle_sampling_signal;
        sampling_action->restorer = instrcc_return_from_signal;
        call_sigaction(get_sampling_signal(), sampling_action, NULL);
    }
    state->wrapper = handle_program_signal;
    state->sample_handler = handle_sampling_signal;
    state->fatal_action = (struct signal_action){.handler = handle_fatal_signal,
                                                 .flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART | RESTORER_FLAG,
                                                 .restorer = instrcc_return_from_signal,
                                                 .mask = ~0ULL};
    for (int number = 1; number < SIGNAL_LIMIT; number++) {
        const struct signal_action *action = &current[number];
        if (runtime_signals & get_signal_bit(number))
            install_action(number, state->requested_actions[number]);
        else if (is_program_signal(number) &&
                 (has_handler_function(action) ? wraps_existing : !action->handler && is_caught_by_default(number)))
            install_action(number, *action);
    }
    reclaim_sampling_signal();
}

#ifdef INSTRCC_SHARED
void release_signals(void) {
    struct signal_state *state = &process->os.signals;
    for (int number = 1; number < SIGNAL_LIMIT; number++) {
        struct signal_action current = get_kernel_action(number);
        if (is_runtime_action(&current)) call_sigaction(number, &state->requested_actions[number], NULL);
    }
    /* A last sample may be pending, and the default action would kill the process. */
    struct signal_action ignore = {.handler = (signal_handler)(uintptr_t)SIG_IGN};
    const struct signal_action *action = has_handler_function(&state->cancel_action) ? &state->cancel_action : &ignore;
    if (get_kernel_action(get_sampling_signal()).handler == handle_sampling_signal)
        call_sigaction(get_sampling_signal(), action, NULL);
    state->wrapper = state->fatal_action.handler = state->sample_handler = NULL;
}
#endif

bool has_foreign_signal_handler(void) {
    for (int number = 1; number < SIGNAL_LIMIT; number++) {
        struct signal_action current = get_kernel_action(number);
        if (is_program_signal(number) && has_handler_function(&current) && !is_runtime_action(&current)) return true;
    }
    return false;
}
