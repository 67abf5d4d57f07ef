/* Memory that lasts for one profile. Every allocation is zeroed. */
#pragma once
#include "../base/prelude.h"

struct arena {
    struct arena_chunk *chunks;
    bool is_out_of_memory; /* an allocation has returned NULL */
};

/* Memory for one function, which the next reuses. New memory is slow, and adds to the program's peak. */
struct workspace {
    struct arena *arena;
    char *memory;
    size_t size, used_bytes;
};

INTERNAL void *allocate_in_arena(struct arena *arena, size_t count, size_t size);
INTERNAL void free_arena(struct arena *arena);
/* The result is valid until reset_workspace. */
INTERNAL void *allocate_in_workspace(struct workspace *workspace, size_t count, size_t size);

static inline void reset_workspace(struct workspace *workspace) { workspace->used_bytes = 0; }
