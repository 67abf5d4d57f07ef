/* From samples and timestamps to cycles. These functions read no clock and no global state, so that
 * runtime/tests can run them on recorded data.
 *
 * Every time in the tables of prof.out equals that in `instrcc report`, so a change here needs the same change in
 * profile/src/estimate. The report also has call stacks. Where it may use them for a loop, the table shows no total. */
#pragma once
#include "model.h"

/* Sums the samples and the time in libraries, before any function is processed. */
INTERNAL struct totals start_totals(const struct snapshot *snapshot);
/* Fills in the times of the blocks and loops of `result`, whose counts are known, and adds it to `totals`. */
INTERNAL void estimate_function(const struct function_result *result, struct totals *totals);
/* Fills in each loop's `slot_cycles`, from the slot's `words`. `result` must have the counts of `slot`. Returns whether
 * some loop has a time. */
INTERNAL bool estimate_slot_times(const struct function_result *result, const struct slot_copy *slot, const u64 *words, const struct totals *totals);
/* Computes what depends on every function. */
INTERNAL void finish_totals(struct totals *totals, const struct snapshot *snapshot);

/* Whether the blocks of a function with `time_mode` have times. */
INTERNAL bool has_block_times(const struct totals *totals, u32 time_mode);
/* Lowers `time` to `max_cycles`, and widens its error to cover the change. */
INTERNAL struct reported_time limit_time(struct reported_time time, real max_cycles);
/* Widens the error of `time` by that of the probes' effect: on itself, and on the run's time, which its share refers to. */
INTERNAL struct reported_time add_probe_error(struct reported_time time, const struct totals *totals);
/* From the loop's total time, or its self time if neither the table nor the report has a total. Negative if unknown. */
INTERNAL real get_cycles_per_iteration(struct reported_time self_time, struct reported_time total_time,
                                       bool needs_stacks, i64 iteration_count);
