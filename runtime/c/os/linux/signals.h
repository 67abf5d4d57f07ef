/* The runtime wraps the program's signal handlers, to see where a signal interrupts a function. An executable's
 * runtime also catches the signals that would end the process. The program still sees the actions that it requested. */
#pragma once
#include "../../core/thread_slots.h"

/* Every C library reserves this signal and the next, so a program can neither handle nor block them. */
enum { FIRST_RESERVED_SIGNAL = 32 };

/* The reserved signal with which the C library cancels threads. It needs the other more often. */
INTERNAL int get_sampling_signal(void);

/* Whether `number` is valid, and not reserved. */
static inline bool is_program_signal(int number) {
    return number > 0 && number < SIGNAL_LIMIT && number != FIRST_RESERVED_SIGNAL &&
           number != FIRST_RESERVED_SIGNAL + 1;
}

/* Needs the process lock. Moves every handler of the runtime to this copy. Only an executable's runtime
 * `wraps_existing` handlers: a library cannot hide its wrapper from the host, which may keep it after dlclose. */
INTERNAL void install_signal_handlers(bool wraps_existing);
#ifdef INSTRCC_SHARED
/* Needs the process lock. Restores the program's actions, before the last copy of the runtime is unloaded. */
INTERNAL void release_signals(void);
#endif
/* Needs the process lock. glibc installs its own handler for the signal when a thread is first cancelled. */
INTERNAL void reclaim_sampling_signal(void);
/* sigaction, as the program sees it. `action` may be NULL. */
INTERNAL long change_signal_action(int number, const struct signal_action *action, struct signal_action *previous);
