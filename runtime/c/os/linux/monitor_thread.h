/* The runtime's own thread. It runs only if `off_cpu` or `thread_discovery` has work for it. */
#pragma once
#include "../../base/prelude.h"

/* Needs all signals blocked, so that the thread inherits that mask. The thread runs in this copy of the runtime. */
INTERNAL void start_monitor_thread(void);
/* Does not wait. The thread would keep a process alive after its last thread exits, and must not outlive the
 * library whose code it runs. */
INTERNAL void stop_monitor_thread(void);
