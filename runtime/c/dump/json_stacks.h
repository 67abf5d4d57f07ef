/* The line of a profile's data for call stacks. docs/format.md describes it. */
#pragma once
#include "writer.h"

/* It refers to functions by their `output_index`, so it follows their lines. */
INTERNAL void write_stacks_record(struct writer *out, const struct snapshot *snapshot);
