#include "function_counts.h"

#include "../base/words.h"

static u64 get_fragment_start(const struct function_result *result, int fragment) {
    return make_module_address(result->module, result->function->fragments[fragment].start);
}

bool find_pc_records(struct function_result *result, const struct snapshot *snapshot) {
    for (int i = 0; i < MAX_FRAGMENTS; i++) {
        u64 start = get_fragment_start(result, i), end = start + result->function->fragments[i].size;
        result->pc_records[i] = find_lower_bound(snapshot->pc_records, snapshot->pc_record_count, start);
        result->pc_records_end[i] = find_lower_bound(snapshot->pc_records, snapshot->pc_record_count, end);
    }
    return has_pc_records(result);
}

bool find_function_activity(struct function_result *result, const struct snapshot *snapshot) {
    bool has_run = find_pc_records(result, snapshot);
    for (u32 i = 0; i < snapshot->slot_count && !has_run; i++)
        has_run =
            has_nonzero_word(get_function_words(result, snapshot, &snapshot->slots[i]), result->function->word_count);
    return has_run;
}

/* Merges the address map with the sorted pc records, to give each record its instruction and its fixup. */
static void resolve_pc_records(const struct function_result *result) {
    _Static_assert(MAX_FRAGMENTS == 2, "the loop below names both");
    const struct function_record *record = result->record;
    const u8 *cursor = get_part_start(record, PART_ADDRESS_MAP),
             *sizes = get_part_start(record, PART_INSTRUCTION_SIZES);
    const u32 *offsets = get_address_map_offsets(record);
    const struct keyed_item *next[] = {result->pc_records[0], result->pc_records[1]}, *const *last =
                                                                                          result->pc_records_end;
    for (u32 index = 0; next[0] < last[0] || next[1] < last[1]; index++) {
        int fragment = index >= record->address_map_ends[0];
        u64 start = get_fragment_start(result, fragment), address = start + offsets[index];
        u64 end = index + 1 < record->address_map_ends[fragment] ? start + offsets[index + 1] : UINT64_MAX;
        struct address_map_entry entry = decode_address_map_entry(&cursor);
        size_t instruction = entry.first_instruction, end_instruction = instruction + entry.instruction_count;
        for (; next[fragment] < last[fragment] && next[fragment]->key < end; next[fragment]++) {
            while (instruction < end_instruction && address < next[fragment]->key) address += sizes[instruction++];
            struct pc_record *pc = next[fragment]->item;
            pc->summary = result->summary;
            pc->instruction = (u32)instruction;
            pc->map_entry = entry;
            pc->counter_deltas = cursor;
        }
        for (size_t i = 0; i < entry.delta_count; i++) decode_counter_delta(&cursor);
    }
}

/* Applies the fixups of `slot`, or those of every slot if it is NULL. */
static void apply_fixups(const struct function_result *result, const struct slot_copy *slot) {
    i64 *values = result->values, *interruptions = values + get_group_start(result->record, VALUES_INTERRUPTIONS);
    FOR_EACH_PC_RECORD(pc, result) {
        const struct interruption_site *site = pc->interruption;
        if (!site || (slot && pc->slot != slot)) continue;
        if (pc->map_entry.interrupted_block != NO_INDEX) interruptions[pc->map_entry.interrupted_block] += site->count;
        const u8 *cursor = pc->counter_deltas;
        for (size_t i = 0; i < pc->map_entry.delta_count; i++) {
            struct counter_delta delta = decode_counter_delta(&cursor);
            u64 factor =
                delta.register_number == NO_INDEX ? (u64)site->count : site->register_sums[delta.register_number];
            values[delta.counter] = (i64)((u64)values[delta.counter] + (u64)delta.amount * factor);
        }
    }
}

/* Returns whether flow balances. If it does not, evaluates again without trusting the induction counters. */
static bool reconstruct_counts(const struct function_result *result, const u64 *counters, const struct slot_copy *slot,
                               bool is_suspect) {
    const struct function_record *record = result->record;
    for (bool is_first_pass = true;; is_first_pass = false) {
        fill_bytes(result->values, 0, get_value_count(record) * sizeof(i64));
        copy_bytes(result->values, counters, record->counter_count * sizeof(i64));
        apply_fixups(result, slot);
        if (evaluate_expressions(record, result->values, is_suspect || !is_first_pass) || !is_first_pass)
            return is_first_pass;
    }
}

static void decode_loops(const struct function_result *result) {
    const u8 *cursor = get_part_start(result->record, PART_LOOPS);
    const i64 *values = result->values + get_group_start(result->record, VALUES_LOOPS);
    for (struct loop *loop = result->loops; loop < result->loops + result->record->loop_count; loop++) {
        struct loop_info info = decode_loop_info(&cursor);
        loop->parent = info.parent == NO_INDEX ? NULL : &result->loops[info.parent];
        loop->description = info.description;
        loop->entry_count = values[LOOP_ENTRIES];
        loop->iteration_count = values[LOOP_ITERATIONS];
        values += LOOP_VALUE_COUNT;
    }
}

/* Also adds each block's instructions and calls to its loop and its function. */
static void decode_blocks(const struct function_result *result) {
    const u8 *cursor = get_part_start(result->record, PART_BLOCKS);
    for (u32 index = 0, first = 0; index < result->record->block_count; index++) {
        struct block_info info = decode_block_info(&cursor);
        struct loop *loop = info.innermost_loop == NO_INDEX ? NULL : &result->loops[info.innermost_loop];
        u32 end = first + (u32)info.instruction_count;
        result->blocks[index] = (struct block){info.label, info.source_location, first, end, loop};
        first = end;
        i64 count = get_block_count(result, index);
        u64 executed_count = count > 0 ? (u64)count * info.instruction_count : 0;
        result->summary->instruction_count += executed_count;
        if (loop) loop->instruction_count += executed_count, loop->has_call |= info.has_call && count;
    }
    for (u32 index = result->record->loop_count; index--;) {
        struct loop *loop = &result->loops[index];
        loop->nest_instruction_count += loop->instruction_count;
        loop->nest_has_call |= loop->has_call;
        if (!loop->parent) continue;
        loop->parent->nest_instruction_count += loop->nest_instruction_count;
        loop->parent->nest_has_call |= loop->nest_has_call;
    }
}

/* A thread without a slot runs instrumented code only if it has resumed another thread's fiber. */
static bool is_too_much_for_known_threads(const struct function_result *result, const struct snapshot *snapshot) {
    enum { MAX_INSTRUCTIONS_PER_NS = 64 };
    i64 monitored_ns = snapshot->monitored_cpu_ns;
    return snapshot->timing.cpu_ns > 2 * monitored_ns && !result->inexact_reasons && !result->function->is_ir &&
           result->summary->instruction_count / MAX_INSTRUCTIONS_PER_NS > (u64)(monitored_ns + MILLISECOND);
}

bool count_function(struct function_result *result, const struct snapshot *snapshot, struct workspace *workspace) {
    const struct function_record *record = result->record;
    const struct function *function = result->function;
    result->words = allocate_in_workspace(workspace, function->word_count, sizeof *result->words);
    result->values = allocate_in_workspace(workspace, get_value_count(record), sizeof *result->values);
    result->blocks = allocate_in_workspace(workspace, record->block_count, sizeof *result->blocks);
    result->loops = allocate_in_workspace(workspace, record->loop_count, sizeof *result->loops);
    if (!result->words || !result->values || !result->blocks || !result->loops) return false;
    u32 reasons = snapshot->inexact_reasons;
    for (const struct slot_copy *slot = snapshot->slots; slot < snapshot->slots + snapshot->slot_count; slot++) {
        const u64 *words = get_function_words(result, snapshot, slot);
        add_words(result->words, words, function->word_count);
        if (slot->inexact_reasons && has_nonzero_word(words, function->word_count)) reasons |= slot->inexact_reasons;
    }
    result->summary->last_instruction = (u32)get_part_size(record, PART_INSTRUCTION_SIZES) - 1;
    resolve_pc_records(result);
    /* Only guarded code has the counters that reveal an unobserved exit from a loop. */
    const u32 undetectable_reasons = INEXACT_SHARED_COUNTERS | INEXACT_OUT_OF_MEMORY | INEXACT_RUNNING_THREAD;
    bool is_suspect = reasons & (function->is_guarded ? undetectable_reasons : ~0U);
    /* The code generator interleaves probes in IR with the program, so there is no exact fixup. */
    FOR_EACH_PC_RECORD(pc, result) {
        if (pc->interruption && function->is_ir) reasons |= INEXACT_INTERRUPTED_IR, is_suspect = true;
    }
    if (!reconstruct_counts(result, result->words, NULL, is_suspect) && !reasons) reasons = INEXACT_UNOBSERVED_EXIT;
    result->inexact_reasons = function->is_probe_free ? 0 : reasons;
    for (size_t i = 0; function->is_probe_free && i < get_value_count(record); i++) result->values[i] = WITHHELD;
    decode_loops(result);
    decode_blocks(result);
    if (is_too_much_for_known_threads(result, snapshot)) result->inexact_reasons |= INEXACT_MIGRATED_FIBER;
    return true;
}

bool count_function_in_slot(const struct function_result *result, const struct snapshot *snapshot,
                            const struct slot_copy *slot) {
    const u64 *counters = get_function_words(result, snapshot, slot);
    if (!has_nonzero_word(counters, result->record->counter_count)) return false;
    reconstruct_counts(result, counters, slot, result->inexact_reasons);
    return true;
}
