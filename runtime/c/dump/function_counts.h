/* From a snapshot to one function's counts, with the fixups for its interruptions. */
#pragma once
#include "count_reconstruction.h"
#include "model.h"

/* Returns whether the function has any. */
INTERNAL bool find_pc_records(struct function_result *result, const struct snapshot *snapshot);
/* Sets the function's ranges of pc records. Returns whether it has any, or any counter that is not zero. */
INTERNAL bool find_function_activity(struct function_result *result, const struct snapshot *snapshot);
/* Fills in the counts, blocks and loops of `result`. Returns false if there is no memory. */
INTERNAL bool count_function(struct function_result *result, const struct snapshot *snapshot,
                             struct workspace *workspace);
/* Overwrites `result->values` with the counts of one slot. Returns false, and does not, if its counters are zero. */
INTERNAL bool count_function_in_slot(const struct function_result *result, const struct snapshot *snapshot,
                                     const struct slot_copy *slot);
