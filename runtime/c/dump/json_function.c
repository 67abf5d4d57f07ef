#include "json_function.h"

#include "../core/histograms.h"
#include "estimates.h"
#include "function_counts.h"

static void write_counts(struct writer *out, const i64 *values, size_t count) {
    write_byte(out, '[');
    for (const i64 *end = values + count; values < end; values++) {
        /* Most counts are 0. */
        if ((u64)*values < 10) {
            char *destination = reserve_bytes(out, 2);
            destination[0] = (char)('0' + *values), destination[1] = ',';
            out->length += 2;
            continue;
        }
        if (*values == WITHHELD)
            write_string(out, "null");
        else
            write_number(out, (u64)*values);
        write_byte(out, ',');
    }
    out->length -= count > 0;
    write_byte(out, ']');
}

static void write_block_counts(struct writer *out, const struct function_result *result) {
    write_counts(out, result->values + get_group_start(result->record, VALUES_BLOCKS), result->record->block_count);
}

static void write_loop_counts(struct writer *out, const struct function_result *result) {
    const i64 *values = result->values + get_group_start(result->record, VALUES_LOOPS);
    write_string(out, "[");
    for (size_t i = 0; i < result->record->loop_count; i++) {
        write_string(out, i ? "," : "");
        write_counts(out, values + LOOP_VALUE_COUNT * i, LOOP_VALUE_COUNT);
    }
    write_string(out, "]");
}

static void write_partial_blocks(struct writer *out, const struct function_result *result) {
    bool is_open = false;
    FOR_EACH_PC_RECORD(pc, result) {
        i64 count = pc->interruption ? pc->interruption->count : 0;
        size_t block = pc->map_entry.interrupted_block;
        if (!count || block == NO_INDEX || pc->instruction >= result->blocks[block].end_instruction) continue;
        begin_json_row(out, ",\"cuts\":", &is_open);
        write_number(out, pc->instruction);
        write_json_number(out, count < 0 ? ",-" : ",", (u64)(count < 0 ? -count : count));
        write_string(out, "]");
    }
    end_json_rows(out, is_open);
}

static void write_instruction_samples(struct writer *out, const struct function_result *result,
                                      const struct timing *timing) {
    bool is_open = false;
    FOR_EACH_PC_RECORD(pc, result) {
        if (!pc->has_samples) continue;
        begin_json_row(out, ",\"samples\":", &is_open);
        write_number(out, get_sampled_instruction(pc));
        write_string(out, ",");
        write_json_samples(out, &pc->samples, convert_ns_to_cycles(timing, 1));
        write_string(out, "]");
    }
    end_json_rows(out, is_open);
}

static void write_timestamp_estimates(struct writer *out, const struct function_result *result) {
    bool is_open = false;
    for (u32 i = 0; i < result->record->loop_count; i++) {
        const struct loop *loop = &result->loops[i];
        if (!loop->has_timestamps) continue;
        begin_json_row(out, ",\"brackets\":", &is_open);
        write_number(out, i);
        write_json_number(out, ",", loop->timed_entry_count);
        write_json_number(out, ",", round_to_integer(loop->timestamps.cycles));
        write_string(out, ",");
        write_json_real(out, loop->timestamps.variance);
        write_json_number(out, ",", round_to_integer(loop->timestamps.bias));
        write_json_time_parts(out, 0, loop->probe_cycles, loop->timestamps.probe_error);
        write_string(out, "]");
    }
    end_json_rows(out, is_open);
}

static void write_block_cycles(struct writer *out, const struct function_result *result) {
    for (u32 i = 0; i < result->record->block_count; i++)
        write_json_number(out, i ? "," : ",\"block_cycles\":[", round_to_integer(result->block_times[i].cycles));
    write_string(out, "]");
}

static void write_histogram(struct writer *out, const struct histogram_bin *first, real scale) {
    write_string(out, ",[");
    for (const struct histogram_bin *bin = first; bin; bin = bin->next) {
        const u64 values[] = {bin->sum, bin->min, bin->max};
        write_json_number(out, bin == first ? "[" : ",[", bin->entry_count);
        for (size_t i = 0; i < ARRAY_LENGTH(values); i++)
            write_json_number(out, ",", round_to_integer((real)values[i] * scale));
        write_string(out, "]");
    }
    write_string(out, "]");
}

static void write_histograms(struct writer *out, const struct function_result *result, const struct timing *timing) {
    bool is_open = false;
    const struct module *module = result->module;
    size_t first_timer_word = (size_t)result->function->first_word + result->record->counter_count;
    uintptr_t timer = module->counters + first_timer_word * sizeof(u64);
    for (u32 i = 0; i < result->record->loop_count; i++, timer += sizeof(struct loop_timer)) {
        const struct loop_histograms *histograms =
            find_histograms(make_module_address(module, (i32)(timer - module->header)));
        if (!histograms || histograms->is_invalid || !histograms->timed_entry_count) continue;
        bool has_trip_counts = !histograms->lacks_trip_counts && !result->inexact_reasons;
        begin_json_row(out, ",\"histograms\":", &is_open);
        write_number(out, i);
        write_json_number(out, ",", histograms->timed_entry_count);
        write_histogram(out, has_trip_counts ? LOAD(histograms->trip_bins) : NULL, 1);
        write_histogram(out, LOAD(histograms->tick_bins), convert_ticks_to_cycles(timing, 1));
        write_string(out, "]");
    }
    end_json_rows(out, is_open);
}

static void write_slot_counts(struct writer *out, const struct function_result *result,
                              const struct snapshot *snapshot, const struct totals *totals) {
    bool is_open = false;
    for (u32 i = 0; i < get_min(snapshot->slot_count, MAX_LISTED_SLOTS); i++) {
        const struct slot_copy *slot = &snapshot->slots[i];
        bool is_probe_free = result->function->is_probe_free;
        if (!is_probe_free && !count_function_in_slot(result, snapshot, slot)) continue;
        bool has_times = estimate_slot_times(result, slot, get_function_words(result, snapshot, slot), totals);
        if (is_probe_free && !has_times) continue;
        begin_json_row(out, ",\"lanes\":", &is_open);
        write_number(out, i);
        write_string(out, ",");
        write_block_counts(out, result);
        write_string(out, ",");
        write_loop_counts(out, result);
        for (u32 index = 0; has_times && index < result->record->loop_count; index++)
            write_json_number(out, index ? "," : ",[", round_to_integer(result->loops[index].slot_cycles));
        write_string(out, has_times ? "]]" : "]");
    }
    end_json_rows(out, is_open);
}

void write_function_measurements(struct writer *out, const struct function_result *result,
                                 const struct snapshot *snapshot, const struct totals *totals) {
    bool is_exact = !result->inexact_reasons && !result->function->is_probe_free;
    write_string(out, is_exact ? ",\"exact\":true,\"blocks\":" : ",\"exact\":false,\"blocks\":");
    write_block_counts(out, result);
    write_string(out, ",\"edges\":");
    write_counts(out, result->values + get_group_start(result->record, VALUES_EDGES), result->record->edge_count);
    write_string(out, ",\"loops\":");
    write_loop_counts(out, result);
    write_partial_blocks(out, result);
    write_instruction_samples(out, result, &snapshot->timing);
    write_timestamp_estimates(out, result);
    if (result->function->time_mode == TIME_LABELS) write_block_cycles(out, result);
    if (has_loop_timers(result->function)) write_histograms(out, result, &snapshot->timing);
    if (snapshot->slot_count > 1) write_slot_counts(out, result, snapshot, totals);
    write_string(out, "}}\n");
}

/* `strings` is a line of text followed by a line of JSON. */
static void write_stored_record(struct writer *out, const char *prefix, const char *strings) {
    write_string(out, prefix);
    write_string(out, get_next_string(strings));
    write_string(out, "}\n");
}

void write_function_records(struct writer *out, struct dump *dump) {
    const struct function_summary *previous = NULL;
    u32 function_count = 0;
    for (struct function_summary *summary = dump->summaries; summary; previous = summary, summary = summary->next) {
        const struct function *function = summary->function;
        if (!previous || previous->module != summary->module) {
            write_string(out, "{\"module\":{\"path\":");
            write_json_string(out, summary->module->path);
            write_json_number(out, ",\"build\":\"", summary->module->build_id);
            write_string(out, "\"}}\n");
        }
        if (!previous || previous->function->unit != function->unit)
            write_stored_record(out, "{\"unit\":", function->unit);
        if (function->word_count) {
            summary->output_index = function_count++;
            write_string(out, "{\"function\":{\"code\":");
            write_bytes(out, get_part_start(function->record, PART_JSON),
                        get_part_size(function->record, PART_JSON) - 1);
            write_range(out, &dump->buffered, summary->json_text);
        } else {
            write_stored_record(out, "{\"untouched\":", function->record);
        }
        release_record_pages(&dump->record_pages, summary, &dump->workspace);
    }
}
