/* Turns a snapshot into a profile. Each function in turn is counted, timed and formatted in memory that the next one
 * reuses. The text is buffered, because the header before it needs the totals. */
#pragma once
#include "context.h"

/* Needs the process lock. Returns 0, or a negative errno value. */
INTERNAL long dump_profile(long file, struct snapshot *snapshot, const struct dump_request *request,
                           struct arena *arena);
