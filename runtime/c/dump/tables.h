/* The tables of a profile: the hottest loops, the functions without probes, and every label that ran. */
#pragma once
#include "context.h"

/* Keeps what the table may need of each loop that ran. Returns false if there is no memory. */
INTERNAL bool add_loop_rows(struct dump *dump, const struct function_result *result);
INTERNAL void write_label_rows(struct writer *out, const struct function_result *result, const struct totals *totals);
INTERNAL void write_tables(struct writer *out, const struct dump *dump);
