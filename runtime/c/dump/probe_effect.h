/* Estimates how much of a measured time is due to the inline probes, from their exact counts and their static cost.
 * A processor hides some probes completely and stalls on others, so the estimate comes with a wide error. */
#pragma once
#include "model.h"

/* Sums the executed probes of each loop of `result`, whose counts are known. */
INTERNAL void sum_probe_loads(struct function_result *result);
/* `load` is that of code that took `cycles` with its probes. */
INTERNAL struct probe_fractions estimate_probe_fractions(const struct probe_load *load, u64 instruction_count, real cycles);
