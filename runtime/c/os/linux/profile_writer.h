/* Writes the profile from any state that the process may be in: privileged, out of descriptors, or in a handler. */
#pragma once
#include "../../dump/dump.h"

/* Takes the process lock. It reports an error on standard error, once. */
INTERNAL void write_profile(struct dump_request request);
/* Writes only the first time. It has the signature that on_exit expects. */
INTERNAL void write_profile_for_exit(int status, void *unused);
