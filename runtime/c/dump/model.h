/* What is computed from a snapshot: for the run, for the function being processed, and what is kept of each. */
#pragma once
#include "snapshot.h"

/* A time in a form that can be summed. */
struct estimate {
    real cycles, variance, bias;
    real probe_error; /* of the correction for the probes */
};

/* A time as a table shows it. `error` is half the width of the measurement's 95% interval. */
struct reported_time {
    real cycles, error;
    bool is_known, is_from_samples;
    real probe_error;
};

/* The probes that some code executed. */
struct probe_load {
    double increments;    /* their cost, in counter increments */
    u64 max_update_count; /* of any one word */
    u64 iteration_count;  /* of the loops that the probes have moved */
};

struct block {
    struct sized_string label, source_location;
    u32 first_instruction, end_instruction;
    struct loop *loop;
};

/* A field whose name starts with `nest_` includes the inner loops. */
struct loop {
    struct estimate blocks, nest_blocks; /* sums of the blocks' times */
    struct estimate timestamps;          /* its total time, from its timer */
    struct estimate inner_timestamps;    /* the sum of that over its direct inner loops */
    struct reported_time upper_bound;    /* of its and its outer loops' timestamps, that with the lowest upper end */
    struct reported_time self_time, total_time, max_inner_total;
    struct probe_load probes, nest_probes;
    struct probe_fractions probe_fractions;
    struct sample_stats nest_samples, nest_callee_samples;
    real probe_cycles; /* what was subtracted from `timestamps` */
    real slot_cycles;  /* its total time in one thread slot */
    real nest_self_cycles, nest_max_self_cycles;
    i64 entry_count, iteration_count;
    u64 timed_entry_count, instruction_count, nest_instruction_count;
    const struct reported_time *total_limit; /* the total of the nearest outer loop that has one */
    struct loop *parent;
    struct loop_row *row;
    const char *description;
    bool has_call, nest_has_call; /* a call that was executed */
    bool has_timestamps, has_untimed_child;
    bool needs_stacks; /* `instrcc report` may take its total from call stacks, which the runtime does not analyze */
};

/* A range of the text that is buffered in memory. */
struct text_range {
    size_t start, end;
};

/* What is kept of a function that ran, or that is not instrumented. */
struct function_summary {
    struct function_summary *next;
    const struct module *module;
    const struct function *function;
    u32 output_index; /* among the function records of the profile */
    u32 last_instruction;
    u64 instruction_count, cycles;
    struct text_range table_text, json_text;
};

/* An instrumented function that is being processed. Its arrays are in a workspace. */
struct function_result {
    struct function_summary *summary;
    const struct module *module;
    const struct function *function;
    const struct function_record *record;
    const struct keyed_item *pc_records[MAX_FRAGMENTS], *pc_records_end[MAX_FRAGMENTS];
    u64 *words; /* summed over slots */
    i64 *values;
    u32 inexact_reasons;
    struct block *blocks;
    struct estimate *block_times; /* NULL if it has neither samples nor timed labels */
    struct loop *loops;
    struct probe_load probes; /* outside its loops */
};

struct totals {
    const struct timing *timing;
    struct sample_stats all_samples, library_samples;
    real unsampled_cycles, library_label_cycles;
    real function_cycles;
    real probe_cycles, probe_error; /* the effect of all inline probes */
    real profiled_cycles;           /* what percentages refer to; under --time=labels, known only at the end */
    u64 instruction_count;
    u32 inexact_reasons;
    u32 executed_time_modes; /* a bit for that of each function that ran */
};

#define FOR_EACH_PC_RECORD(each, result) \
    for (int fragment = 0; fragment < MAX_FRAGMENTS; fragment++) \
        for (const struct keyed_item *keyed = (result)->pc_records[fragment]; \
             keyed < (result)->pc_records_end[fragment]; keyed++) \
            for (struct pc_record * (each) = keyed->item; (each); (each) = NULL)

static inline bool has_pc_records(const struct function_result *result) {
    for (int fragment = 0; fragment < MAX_FRAGMENTS; fragment++)
        if (result->pc_records[fragment] < result->pc_records_end[fragment]) return true;
    return false;
}

static inline u32 get_sampled_instruction(const struct pc_record *record) {
    /* The address map resolves an address within a call to the next instruction. */
    if (record->is_call && !record->summary->function->is_ir) return (u32)get_max(record->instruction, 1) - 1;
    return (u32)get_min(record->instruction, record->summary->last_instruction);
}

static inline struct block *find_block(const struct function_result *result, const struct pc_record *record) {
    u32 instruction = get_sampled_instruction(record), low = 0;
    for (u32 high = result->record->block_count - 1; low < high;) {
        u32 middle = (low + high) / 2;
        if (instruction < result->blocks[middle].end_instruction)
            high = middle;
        else
            low = middle + 1;
    }
    return &result->blocks[low];
}

static inline const struct loop_timer *get_loop_timers(const struct function_result *result, const u64 *words) {
    return (const struct loop_timer *)(words + result->record->counter_count);
}

static inline const u64 *get_function_words(const struct function_result *result, const struct snapshot *snapshot,
                                            const struct slot_copy *slot) {
    return slot->words + snapshot->first_words[result->module->id] + result->function->first_word;
}

static inline i64 get_block_count(const struct function_result *result, size_t block) {
    return result->values[get_group_start(result->record, VALUES_BLOCKS) + block];
}

static inline bool has_loop_timers(const struct function *function) {
    return function->time_mode == TIME_AUTO && !function->is_probe_free;
}

static inline bool has_loop_run(const struct loop *loop) {
    return loop->entry_count || loop->iteration_count || loop->nest_instruction_count;
}
