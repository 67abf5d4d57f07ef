/* Derives the counts of all blocks, edges and loops of a function from its counters. It depends on no other
 * module, so that the planner's tests can compile it alone. */
#pragma once
#include "../core/records.h"

/* Replaces a count that may be far from the true one. */
#define WITHHELD INT64_MIN

/* Evaluates the counter expressions of `record` over `values`, in which the counters and interruptions are filled
 * in. Returns whether flow balances. If `is_suspect`, withholds every value that depends on an induction counter. */
INTERNAL bool evaluate_expressions(const struct function_record *record, i64 *values, bool is_suspect);
