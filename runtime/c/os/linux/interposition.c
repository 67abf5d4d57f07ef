/* Functions of the C library that the runtime replaces. They are weak, so the program's own definitions win. An
 * executable exports them to its libraries, and a library hides them. */
#include "../../core/process.h"
#include "kernel.h"
#include "libc.h"
#include "profile_writer.h"
#include "signal_stacks.h"
#include "signals.h"

#ifdef INSTRCC_SHARED
#define INTERPOSE(name, replacement) __asm__(".weak " #name "\n .hidden " #name "\n .set " #name ", " #replacement)
#else
#define INTERPOSE(name, replacement) __asm__(".weak " #name "\n .set " #name ", " #replacement)
#endif

/* Sets errno on failure. */
static int to_libc_result(long result) {
    if (result < 0 && __errno_location) *__errno_location() = (int)-result;
    return result < 0 ? -1 : 0;
}

static USED int emulate_sigaction(int number, const struct sigaction *action, struct sigaction *previous) {
    /* ThreadSanitizer must defer the program's handlers, which are instrumented for it, to points that are safe. */
    if (__tsan_init && __interceptor_sigaction) return __interceptor_sigaction(number, action, previous);
    struct signal_action new_action = {0}, old_action = {0};
    if (action)
        new_action = (struct signal_action){.handler = action->sa_sigaction,
                                            .flags = (u32)action->sa_flags | RESTORER_FLAG,
                                            .restorer = instrcc_return_from_signal,
                                            .mask = read_signal_set(&action->sa_mask) &
                                                    ~(get_signal_bit(SIGKILL) | get_signal_bit(SIGSTOP))};
    long result = change_signal_action(number, action ? &new_action : NULL, &old_action);
    if (!result && previous) {
        fill_bytes(previous, 0, sizeof *previous);
        previous->sa_sigaction = old_action.handler;
        previous->sa_flags = (int)old_action.flags;
        previous->sa_restorer = old_action.restorer;
        write_signal_set(&previous->sa_mask, old_action.mask);
    }
    return to_libc_result(result);
}

static sighandler_t set_handler(int number, sighandler_t handler, u32 flags) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = (int)flags}, previous = {0};
    if (handler == SIG_ERR) number = 0;
    if (is_program_signal(number) && !(flags & SA_NODEFER)) write_signal_set(&action.sa_mask, get_signal_bit(number));
    return emulate_sigaction(number, &action, &previous) ? SIG_ERR : previous.sa_handler;
}

/* The signals that the program has asked to interrupt system calls, and not to restart them. */
STATIC_DATA u64 interrupting_signals;

static USED sighandler_t emulate_signal(int number, sighandler_t handler) {
    bool is_interrupting = is_program_signal(number) && interrupting_signals & get_signal_bit(number);
    return set_handler(number, handler, is_interrupting ? 0 : SA_RESTART);
}

static USED sighandler_t emulate_sysv_signal(int number, sighandler_t handler) {
    return set_handler(number, handler, SA_RESETHAND | SA_NODEFER);
}

static USED int emulate_siginterrupt(int number, int is_interrupting) {
    struct sigaction action = {0};
    if (emulate_sigaction(number, NULL, &action)) return -1;
    u64 bit = get_signal_bit(number);
    interrupting_signals = is_interrupting ? interrupting_signals | bit : interrupting_signals & ~bit;
    action.sa_flags = is_interrupting ? action.sa_flags & ~SA_RESTART : action.sa_flags | SA_RESTART;
    return emulate_sigaction(number, &action, NULL);
}

static USED int emulate_sigaltstack(const stack_t *stack, stack_t *previous) {
    return to_libc_result(change_signal_stack(stack, previous));
}

static USED __attribute__((noreturn)) void emulate_exit(int status) {
    write_profile_for_exit(status, NULL);
    for (;;) invoke_syscall(SYS_exit_group, status, 0, 0, 0, 0, 0);
}

/* INTERPOSED_FUNCTIONS in the crate instrcc-abi has the same names. */
INTERPOSE(sigaction, emulate_sigaction);
INTERPOSE(signal, emulate_signal);
INTERPOSE(bsd_signal, emulate_signal);
INTERPOSE(sysv_signal, emulate_sysv_signal);
INTERPOSE(__sysv_signal, emulate_sysv_signal);
INTERPOSE(siginterrupt, emulate_siginterrupt);
INTERPOSE(sigaltstack, emulate_sigaltstack);
INTERPOSE(_exit, emulate_exit);
INTERPOSE(_Exit, emulate_exit);
