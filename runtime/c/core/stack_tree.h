/* Sampled call stacks, stored as a tree in which each frame refers to its caller. */
#pragma once
#include "../os/os.h"
#include "samples.h"

/* A stack that is deeper after its recursion is folded loses its outer frames. */
enum { MAX_STACK_DEPTH = 192 };

/* An executable mapping of a file, instrumented or not. */
struct mapped_object {
    struct mapped_object *next;
    struct range code;
    uintptr_t load_bias;
    struct unwind_tables unwind_tables;
    const u32 *signature_word; /* a word in which another library at the same address would differ */
    u32 signature;
    u32 output_index; /* its position in the profile that is being written */
    bool is_unmapped;
    u64 file_size;
    i64 modification_time;
    char path[];
};

/* An address in code. For a caller it is the last byte of the call. */
struct code_site {
    struct code_site *next;
    uintptr_t address, function_start;
    u64 module_address;
    struct mapped_object *object;
    struct unwind_rules rules;
};

enum { FRAMES_PER_BLOCK = 512, MAX_FRAME_COUNT = 1 << 17 };

/* Frame ids start at 1. */
struct stack_frame {
    u32 next_id, caller_id;
    u32 measure, slot_index;      /* of a sampled frame; MAX_MEASURES and 0 for a caller */
    const struct code_site *site; /* NULL represents the part of a stack that could not be unwound */
    struct sample_stats stats;
};

struct stack_tree {
    struct code_site *site_buckets[4096];
    u32 frame_count, frame_buckets[8192];
    struct stack_frame *frame_blocks[MAX_FRAME_COUNT / FRAMES_PER_BLOCK];
};

/* One stack, innermost frame first. */
struct stack_trace {
    const struct code_site *sites[MAX_STACK_DEPTH + 1];
    size_t unwound_count; /* before folding */
    size_t length;
    size_t unique_length; /* every site from this index on also occurs earlier */
};

static inline struct stack_frame *get_frame(const struct stack_tree *tree, u32 id) {
    return &tree->frame_blocks[id / FRAMES_PER_BLOCK][id % FRAMES_PER_BLOCK];
}

/* Creates the tree if there is none. Returns false if there is no memory. */
INTERNAL bool ensure_stack_tree(void);
/* Appends a caller, and folds the rounds of a recursion that add no new site. Each frame keeps its true caller. */
INTERNAL void push_site(struct stack_trace *trace, const struct code_site *site);
/* Adds a sample. Returns its innermost frame, or NULL if the stack was dropped or counted more than once. */
INTERNAL struct stack_frame *record_stack(const struct stack_trace *trace, u32 slot_index, struct sample sample);
