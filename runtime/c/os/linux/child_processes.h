/* Helper processes that share the program's memory. Unlike a thread, one does not make calls such as `unshare` fail.
 * Its exit raises no signal, and an ordinary `wait` does not see it. */
#pragma once
#include "../../base/prelude.h"

/* Calls `function(argument)` in a new process, and returns its id. `flags` are further flags of clone. Signals must be
 * blocked, and the child inherits that. */
INTERNAL long start_child_process(unsigned long flags, void *stack_top, void (*function)(void *), void *argument);
/* Waits until the child has exited. Does nothing unless `pid` is positive. */
INTERNAL void wait_for_child_process(long pid);
