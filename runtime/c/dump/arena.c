#include "arena.h"

#include "../arch/arch.h"
#include "../os/os.h"

struct arena_chunk {
    struct arena_chunk *next;
    size_t size, used_bytes;
};

void *allocate_in_arena(struct arena *arena, size_t count, size_t size) {
    enum { MIN_CHUNK_BYTES = 256 << 10 };
    size = round_up((u64)count * size, 16);
    struct arena_chunk *chunk = arena->chunks;
    if (!chunk || chunk->used_bytes + size > chunk->size) {
        size_t header_bytes = round_up(sizeof *chunk, 16), chunk_bytes = get_max(header_bytes + size, MIN_CHUNK_BYTES);
        if (!(chunk = map_memory(chunk_bytes))) {
            arena->is_out_of_memory = true;
            return NULL;
        }
        *chunk = (struct arena_chunk){arena->chunks, chunk_bytes, header_bytes};
        arena->chunks = chunk;
    }
    chunk->used_bytes += size;
    return (char *)chunk + chunk->used_bytes - size;
}

void free_arena(struct arena *arena) {
    for (struct arena_chunk *chunk; (chunk = arena->chunks);) {
        arena->chunks = chunk->next;
        unmap_memory(chunk, chunk->size);
    }
}

void *allocate_in_workspace(struct workspace *workspace, size_t count, size_t size) {
    size = round_up((u64)count * size, 16);
    if (!workspace->memory || workspace->used_bytes + size > workspace->size) {
        workspace->size = 4 * (workspace->size + size);
        workspace->used_bytes = 0;
        if (!(workspace->memory = allocate_in_arena(workspace->arena, 1, workspace->size))) return NULL;
    }
    workspace->used_bytes += size;
    return fill_bytes(workspace->memory + workspace->used_bytes - size, 0, size);
}
