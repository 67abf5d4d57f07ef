/* The Linux side of a thread slot: noticing that its thread exits. */
#pragma once
#include "../../core/thread_slots.h"

/* Both need the process lock. The key's destructor is in this copy of the runtime. */
INTERNAL void create_exit_key(void);
INTERNAL void delete_exit_key(void);
#ifdef INSTRCC_SHARED
/* Call it without the process lock, after the key is deleted and before this copy of the runtime is unmapped. */
INTERNAL void wait_for_exiting_threads(void);
#endif
