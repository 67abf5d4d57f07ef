/* The executable and its libraries, as /proc shows them. The dynamic linker's list cannot be used: it has a lock,
 * and a static program has none. */
#pragma once
#include "../../core/stack_tree.h"

/* Returns the object whose code contains `address`, or NULL. */
INTERNAL struct mapped_object *find_object(uintptr_t address);
#ifndef INSTRCC_SHARED
/* Appends the path of the file that is mapped at `address` to `path`. Returns false if there is none. */
INTERNAL bool find_mapped_path(uintptr_t address, char *path, size_t size);
#endif
/* Also sets `is_unmapped` if it is not. */
INTERNAL bool is_still_mapped(struct mapped_object *object);
