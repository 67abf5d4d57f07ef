/* The first lines of a profile: the command, its time, the clocks, and how far the counts can be trusted. */
#pragma once
#include "context.h"

/* The start of every profile. The format version follows. */
#define PROFILE_SIGNATURE "instrcc profile, format "

INTERNAL void write_header(struct writer *out, const struct dump *dump);
/* `reason` is one bit of `enum inexact_reason`. */
INTERNAL const char *describe_inexact_reason(u32 reason);
