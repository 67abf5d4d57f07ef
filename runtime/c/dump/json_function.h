/* The lines of a profile's data for modules, units and functions. docs/format.md describes them. */
#pragma once
#include "context.h"

/* Writes the part of a function's line that follows its code. It overwrites `result->values`. */
INTERNAL void write_function_measurements(struct writer *out, const struct function_result *result,
                                          const struct snapshot *snapshot, const struct totals *totals);
/* Joins those parts with the metadata in the records, and gives each summary its `output_index`. */
INTERNAL void write_function_records(struct writer *out, struct dump *dump);
