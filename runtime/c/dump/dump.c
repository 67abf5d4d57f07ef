#include "dump.h"

#include "../core/process.h"
#include "estimates.h"
#include "function_counts.h"
#include "header.h"
#include "json_function.h"
#include "json_process.h"
#include "json_stacks.h"
#include "probe_effect.h"
#include "sample_correction.h"
#include "tables.h"

static void update_hottest_unit(struct dump *dump, const struct function_summary *summary) {
    const char *unit = summary->function->unit;
    const struct function_summary *previous = summary->next;
    if (previous && unit != previous->function->unit)
        dump->has_other_units |= !is_same_string(unit, dump->hottest_unit);
    if (summary->instruction_count < dump->hottest_instruction_count) return;
    dump->hottest_instruction_count = summary->instruction_count;
    dump->is_hottest_ir = summary->function->is_ir;
    dump->hottest_unit[0] = 0;
    append_string(dump->hottest_unit, sizeof dump->hottest_unit, unit);
}

static bool summarize_instrumented_function(struct dump *dump, struct function_result *result) {
    struct writer *out = &dump->buffered;
    struct function_summary *summary = result->summary;
    if (!count_function(result, dump->snapshot, &dump->workspace)) return false;
    if (result->record->loop_count && has_loop_timers(result->function)) sum_probe_loads(result);
    if (result->function->time_mode == TIME_LABELS || has_pc_records(result)) {
        result->block_times =
            allocate_in_workspace(&dump->workspace, result->record->block_count, sizeof(struct estimate));
        if (!result->block_times) return false;
    }
    estimate_function(result, &dump->totals);
    if (!add_loop_rows(dump, result)) return false;
    summary->table_text.start = out->length;
    write_label_rows(out, result, &dump->totals);
    summary->table_text.end = summary->json_text.start = out->length;
    write_function_measurements(out, result, dump->snapshot, &dump->totals);
    summary->json_text.end = out->length;
    return true;
}

/* Skips an instrumented function that did not run. Returns false if there is no memory. */
static bool summarize_function(struct dump *dump, const struct module *module, const struct function *function) {
    struct function_result result = {.module = module, .function = function, .record = function->record};
    if (function->word_count && !find_function_activity(&result, dump->snapshot)) return true;
    struct function_summary *summary = result.summary = allocate_in_arena(dump->arena, 1, sizeof *summary);
    if (!summary) return false;
    *summary = (struct function_summary){.next = dump->summaries, .module = module, .function = function};
    dump->summaries = summary;
    dump->summary_count++;
    reset_workspace(&dump->workspace);
    if (!function->word_count)
        summary->table_text = buffer_string(dump, function->record);
    else if (!summarize_instrumented_function(dump, &result))
        return false;
    update_hottest_unit(dump, summary);
    release_record_pages(&dump->record_pages, summary, &dump->workspace);
    return true;
}

/* A function's loops need the corrected samples of its callees, so this pass precedes all summaries. */
static bool correct_function_samples(struct dump *dump, const struct module *module, const struct function *function) {
    struct function_summary summary = {.module = module, .function = function};
    struct function_result result = {.summary = &summary, .module = module, .function = function, .record = function->record};
    if (!function->word_count || !has_loop_timers(function) || !find_pc_records(&result, dump->snapshot)) return true;
    reset_workspace(&dump->workspace);
    if (!count_function(&result, dump->snapshot, &dump->workspace)) return false;
    sum_probe_loads(&result);
    subtract_probes_from_samples(&result, &dump->snapshot->timing);
    release_record_pages(&dump->record_pages, &summary, &dump->workspace);
    return true;
}

static bool visit_functions(struct dump *dump, bool (*visit)(struct dump *, const struct module *, const struct function *)) {
    for (struct module *module = process->modules.list; module; module = module->next) {
        for (u32 i = list_functions(module) ? module->function_count : 0; i--;) {
            const struct function *function = &module->functions[i];
            if (function->record && !visit(dump, module, function)) return false;
        }
    }
    return true;
}

/* A snapshot can be dumped again if writing fails, and its samples must be corrected only once. */
static bool correct_samples(struct dump *dump, struct snapshot *snapshot) {
    if (snapshot->has_corrected_samples) return true;
    snapshot->has_corrected_samples = true;
    scale_samples(snapshot);
    return !snapshot->pc_record_count || (visit_functions(dump, correct_function_samples) && sum_callee_samples(snapshot, dump->arena));
}

static bool summarize_functions(struct dump *dump) {
    dump->totals = start_totals(dump->snapshot);
    if (!visit_functions(dump, summarize_function)) return false;
    finish_totals(&dump->totals, dump->snapshot);
    return true;
}

static void write_profile_text(struct writer *out, struct dump *dump) {
    write_header(out, dump);
    write_tables(out, dump);
    write_string(out, "\nDATA\n");
    write_process_record(out, dump);
    write_function_records(out, dump);
    write_stacks_record(out, dump->snapshot);
    write_end_record(out, dump->request);
    flush_writer(out);
}

long dump_profile(long file, struct snapshot *snapshot, const struct dump_request *request, struct arena *arena) {
    struct dump dump = {.request = request,
                        .snapshot = snapshot,
                        .arena = arena,
                        .workspace.arena = arena,
                        .buffered = {WRITE_TO_MEMORY, 0, map_memory(WRITER_BUFFER_BYTES), 0, WRITER_BUFFER_BYTES}};
    if (!dump.buffered.buffer) return -ENOMEM;
    bool is_complete = correct_samples(&dump, snapshot) && summarize_functions(&dump) && !dump.buffered.error;
    struct writer out = {file, 0, allocate_in_arena(arena, 1, WRITER_BUFFER_BYTES), 0, WRITER_BUFFER_BYTES};
    if (is_complete && out.buffer) write_profile_text(&out, &dump);
    unmap_memory(dump.buffered.buffer, dump.buffered.capacity);
    return !is_complete || arena->is_out_of_memory ? -ENOMEM : out.error;
}
