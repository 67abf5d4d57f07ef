/* Samples the stacks of sleeping threads, under INSTRCC_WALL. A signal would interrupt their system calls, so the
 * monitor thread polls them: the kernel reports where a thread sleeps, and its stack does not change meanwhile. */
#pragma once
#include "../../base/prelude.h"

/* Returns whether INSTRCC_WALL asks for samples of sleeping threads, and they can be stored. */
INTERNAL bool prepare_off_cpu_sampling(void);
/* Needs the process lock. Charges `elapsed_ns` to the stack of each sleeping thread, if that was prepared. */
INTERNAL void sample_sleeping_threads(u64 elapsed_ns);
