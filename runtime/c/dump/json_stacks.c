#include "json_stacks.h"

#include "../core/process.h"
#include "sample_correction.h"

static void write_libraries(struct writer *out) {
    u32 count = 0;
    for (struct mapped_object *object = LOAD(process->objects); object; object = object->next) {
        write_string(out, count ? ",{\"path\":" : "{\"path\":");
        write_json_string(out, object->path);
        write_json_number(out, ",\"size\":", object->file_size);
        write_json_number(out, ",\"modified\":", (u64)object->modification_time);
        write_string(out, "}");
        object->output_index = count++;
    }
}

static void write_frame(struct writer *out, const struct stack_frame *frame, const struct pc_record *pc) {
    if (frame->caller_id)
        write_json_number(out, "[", frame->caller_id - 1);
    else
        write_string(out, "[null");
    const struct code_site *site = frame->site;
    if (!site) {
        write_string(out, ",\"lost\"]");
        return;
    }
    if (pc && pc->summary) {
        write_json_number(out, ",{\"code\":[", pc->summary->output_index);
        write_json_number(out, ",", get_sampled_instruction(pc));
    } else {
        write_json_number(out, ",{\"library\":[", site->object->output_index);
        write_json_number(out, ",", site->function_start ? site->function_start - site->object->load_bias : 0);
    }
    write_string(out, "]}]");
}

static void write_measure(struct writer *out, const struct snapshot *snapshot, u32 measure) {
    write_string(out, measure == MEASURE_TIME ? "{\"name\":" : ",{\"name\":");
    write_json_string(out, measure == MEASURE_TIME ? "time" : process->measures[measure].name);
    const char *reason = get_unavailable_reason(measure);
    if (reason) {
        write_string(out, ",\"unavailable\":");
        write_json_string(out, reason);
    }
    bool is_open = false;
    real scale = measure == MEASURE_TIME ? convert_ns_to_cycles(&snapshot->timing, 1) : 1;
    for (u32 id = 1; id <= snapshot->frame_count; id++) {
        const struct stack_frame *frame = get_frame(snapshot->stack_tree, id);
        if (frame->measure != measure || !frame->stats.count) continue;
        begin_json_row(out, ",\"samples\":", &is_open);
        write_number(out, id - 1);
        write_string(out, ",");
        struct sample_stats samples = measure == MEASURE_TIME ? get_frame_samples(snapshot, id) : frame->stats;
        write_json_samples(out, &samples, scale);
        write_string(out, "]");
    }
    end_json_rows(out, is_open);
    write_string(out, "}");
}

void write_stacks_record(struct writer *out, const struct snapshot *snapshot) {
    write_string(out, "{\"stacks\":{\"libraries\":[");
    write_libraries(out);
    write_string(out, "],\"frames\":[");
    for (u32 id = 1; id <= snapshot->frame_count; id++) {
        write_string(out, id > 1 ? "," : "");
        write_frame(out, get_frame(snapshot->stack_tree, id), snapshot->frame_pc_records[id]);
    }
    write_string(out, "],\"measures\":[");
    for (u32 measure = 0; measure < MAX_MEASURES; measure++)
        if (measure == MEASURE_TIME || process->measures[measure].name[0]) write_measure(out, snapshot, measure);
    write_string(out, "]}}\n");
}
