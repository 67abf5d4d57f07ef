/* Recognizes a program that is started as `ld.so [OPTIONS] PROGRAM ARGUMENTS`. The kernel then regards the dynamic
 * loader as the executable. */
#pragma once
#include "../../base/prelude.h"

INTERNAL bool is_started_through_loader(void);
/* Removes the loader and its options from `command`, which is `length` bytes of consecutive strings, and is followed
 * by a null byte. Returns the new length. */
INTERNAL size_t remove_loader_arguments(char *command, size_t length);
