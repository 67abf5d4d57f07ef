/* The first and the last line of a profile's data. docs/format.md describes them. */
#pragma once
#include "context.h"

INTERNAL void write_process_record(struct writer *out, const struct dump *dump);
INTERNAL void write_end_record(struct writer *out, const struct dump_request *request);
