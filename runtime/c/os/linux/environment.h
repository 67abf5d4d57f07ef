/* How the process was started: its environment, privileges, command line and MPI rank. */
#pragma once
#include "../../base/prelude.h"

/* For a program without a C library. */
INTERNAL char **initial_environment;

/* Fills in `process->invocation` and `is_privileged`, before the program can change its environment. */
INTERNAL void read_invocation(void);
/* `prefix` is a variable's name and "=". NULL if it is unset or empty, or if the process is privileged. */
INTERNAL const char *get_setting(const char *prefix);
/* Parses the leading decimal digits of `text`, which may be NULL, and stops before an overflow. */
INTERNAL u32 parse_decimal(const char *text);
/* Gives the directory of the nearest `instrcc run` among the ancestors of the process, for one whose environment was
 * cleared. Returns false if there is none. */
INTERNAL bool find_run_directory(char *path, size_t size);
