/* Removes passwords and tokens from a command line, because profiles are shared. */
#pragma once
#include "prelude.h"

/* `command` is `length` bytes of consecutive strings, followed by a zero byte. Replaces each value that looks like
 * a credential with asterisks, in place, and returns the new length. */
INTERNAL size_t redact_credentials(char *command, size_t length);
