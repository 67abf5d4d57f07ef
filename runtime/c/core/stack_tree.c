#include "stack_tree.h"

#include "process.h"

/* Beyond the first number of frames, each further step halves the probability that a new stack is kept. */
enum { SUBSAMPLING_START = 24 << 10, SUBSAMPLING_STEP = 8 << 10 };

bool ensure_stack_tree(void) {
    struct stack_tree *expected = NULL, *tree = LOAD(process->run.stack_tree);
    if (tree || !(tree = allocate_for_samples(sizeof *tree))) return tree;
    COMPARE_EXCHANGE(process->run.stack_tree, expected, tree);
    return true;
}

void push_site(struct stack_trace *trace, const struct code_site *site) {
    size_t match_end = trace->length;
    while (match_end && trace->sites[match_end - 1] != site) match_end--;
    if (match_end && match_end >= trace->unique_length) {
        trace->length = match_end;
        return;
    }
    trace->sites[trace->length++] = site;
    if (!match_end) trace->unique_length = trace->length;
}

static u32 *get_frame_bucket(struct stack_tree *tree, const struct stack_frame *key) {
    u32 hash = hash_integer((uintptr_t)key->site + ((u64)key->caller_id << 40) + ((u64)key->slot_index << 24));
    return &tree->frame_buckets[hash % ARRAY_LENGTH(tree->frame_buckets)];
}

static u32 find_frame(struct stack_tree *tree, const struct stack_frame *key) {
    for (u32 id = LOAD(*get_frame_bucket(tree, key)); id; id = get_frame(tree, id)->next_id) {
        const struct stack_frame *frame = get_frame(tree, id);
        if (frame->caller_id == key->caller_id && frame->site == key->site && frame->measure == key->measure &&
            frame->slot_index == key->slot_index)
            return id;
    }
    return 0;
}

static bool ensure_frame_block(struct stack_tree *tree, u32 id) {
    if (id >= MAX_FRAME_COUNT) return false;
    struct stack_frame **stored = &tree->frame_blocks[id / FRAMES_PER_BLOCK], *block = LOAD(*stored), *expected = NULL;
    if (block || !(block = allocate_for_samples(FRAMES_PER_BLOCK * sizeof *block))) return block;
    COMPARE_EXCHANGE(*stored, expected, block);
    return true;
}

static u32 add_frame(struct stack_tree *tree, const struct stack_frame *key) {
    u32 id = LOAD(tree->frame_count), *bucket = get_frame_bucket(tree, key);
    do {
        if (!ensure_frame_block(tree, id + 1)) return 0;
    } while (!COMPARE_EXCHANGE(tree->frame_count, id, id + 1));
    struct stack_frame *frame = get_frame(tree, ++id);
    *frame = *key;
    frame->next_id = LOAD(*bucket);
    while (!COMPARE_EXCHANGE(*bucket, frame->next_id, id)) {
    }
    return id;
}

/* To bound the tree's growth, a new stack may be kept with probability 2^-n. It then has weight 2^n, so every
 * estimate stays unbiased. */
struct stack_frame *record_stack(const struct stack_trace *trace, u32 slot_index, struct sample sample) {
    struct stack_tree *tree = process->run.stack_tree;
    u32 id = 0, weight_shift = 0;
    bool is_new = false;
    for (size_t i = trace->length; i--;) {
        const struct stack_frame key = {.caller_id = id, .measure = i ? MAX_MEASURES : sample.measure, .slot_index = i ? 0 : slot_index, .site = trace->sites[i]};
        if (!is_new && (id = find_frame(tree, &key))) continue;
        if (!is_new) {
            u32 frame_count = LOAD(tree->frame_count);
            weight_shift =
                frame_count < SUBSAMPLING_START ? 0 : 1 + (frame_count - SUBSAMPLING_START) / SUBSAMPLING_STEP;
            if (hash_integer(read_ticks()) % (1U << weight_shift)) return NULL;
        }
        is_new = true;
        if (!(id = add_frame(tree, &key))) return NULL;
    }
    sample.amount <<= weight_shift;
    sample.kernel_amount <<= weight_shift;
    add_sample(&get_frame(tree, id)->stats, sample);
    return weight_shift ? NULL : get_frame(tree, id);
}
