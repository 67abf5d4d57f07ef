#include "json_process.h"

#include "../core/process.h"
#include "header.h"

static void write_identity_fields(struct writer *out, const struct dump *dump) {
    const struct invocation *invocation = &process->invocation;
    write_string(out, "\"command\":[");
    for (const char *argument = invocation->command; argument < invocation->command + invocation->command_length;
         argument = get_next_string(argument)) {
        write_string(out, argument == invocation->command ? "" : ",");
        write_json_string(out, argument);
    }
    void *host_name_buffer = allocate_in_arena(dump->arena, 1, HOST_NAME_BUFFER_BYTES);
    struct processor_name processor;
    get_processor_name(&processor);
    write_string(out, "],\"host\":");
    write_json_string(out, host_name_buffer ? get_host_name(host_name_buffer) : "");
    write_string(out, ",\"processor\":");
    write_json_string(out, (const char *)processor.words);
    write_json_number(out, ",\"cpuid\":", get_processor_signature());
    write_string(out, ",\"ending\":");
    write_json_string(out, dump->request->termination);
    write_string(out, dump->request->is_partial ? ",\"partial\":true" : ",\"partial\":false");
    write_string(out, process->modules.has_probe_free_code ? ",\"probe_free\":true" : "");
    write_json_number(out, ",\"pid\":", (u64)process->run.pid);
    write_json_number(out, ",\"lineage\":", invocation->fork_group_id);
    if (invocation->has_rank && !process->is_forked) {
        write_json_number(out, ",\"rank\":[", invocation->rank);
        write_json_number(out, ",", invocation->rank_count);
        write_string(out, "]");
    }
}

static void write_time_fields(struct writer *out, const struct totals *totals, const struct snapshot *snapshot) {
    const struct timing *timing = totals->timing;
    real probe_cycles = timing->calibration.label_probe_256ths
                            ? get_label_probe_cycles(timing, 1)
                            : convert_ticks_to_cycles(timing, (real)timing->calibration.interval_ticks);
    write_json_number(out, ",\"wall_ns\":", (u64)timing->wall_ns);
    write_json_number(out, ",\"cpu_ns\":", (u64)timing->cpu_ns);
    write_json_number(out, ",\"kernel_ns\":", (u64)timing->kernel_ns);
    write_string(out, ",\"clock\":\"" CLOCK_NAME "\"");
    write_json_number(out, ",\"tsc_hz\":", round_to_integer(timing->tick_hz / get_ticks_per_step(timing)));
    write_json_number(out, ",\"core_hz\":", round_to_integer(timing->core_hz));
    write_string(out, timing->is_core_counted ? ",\"counted_cycles\":true" : "");
    write_json_number(out, ",\"probe_cycles\":", round_to_integer(probe_cycles));
    write_json_number(out, ",\"library_cycles\":", round_to_integer(totals->library_label_cycles));
    write_json_number(out, ",\"unsampled_cycles\":", round_to_integer(totals->unsampled_cycles));
    write_json_number(out, ",\"probe_effect\":", round_to_integer(totals->probe_cycles));
    write_json_number(out, ",\"probe_error\":", round_to_integer(totals->probe_error));
    if (process->requested_rate) write_json_number(out, ",\"rate\":", process->requested_rate);
    write_string(out, ",\"sampler\":");
    write_json_string(out, !has_time_mode(timing, TIME_AUTO) ? "none" : snapshot->has_perf_samples ? "perf" : "timer");
    write_string(out, ",\"library_samples\":");
    write_json_samples(out, &totals->library_samples, convert_ns_to_cycles(timing, 1));
    write_string(out, ",\"runtime_samples\":");
    write_json_samples(out, &snapshot->runtime_samples, convert_ns_to_cycles(timing, 1));
}

void write_process_record(struct writer *out, const struct dump *dump) {
    const struct snapshot *snapshot = dump->snapshot;
    write_string(out, "{\"process\":{");
    write_identity_fields(out, dump);
    write_time_fields(out, &dump->totals, snapshot);
    write_string(out, ",\"lanes\":[");
    for (u32 i = 0; i < snapshot->slot_count; i++) {
        write_json_number(out, i ? ",[" : "[", (u64)snapshot->slots[i].tid);
        write_json_number(out, ",", snapshot->slots[i].thread_count);
        write_string(out, "]");
    }
    write_string(out, "],\"doubts\":[");
    u32 reasons = dump->totals.inexact_reasons;
    for (u32 reason = 1; reason <= reasons; reason <<= 1) {
        if (!(reasons & reason)) continue;
        write_string(out, reasons & (reason - 1) ? "," : "");
        write_json_string(out, describe_inexact_reason(reason));
    }
    write_string(out, "]}}\n");
}

void write_end_record(struct writer *out, const struct dump_request *request) {
    write_json_number(out, "{\"end\":{\"pid\":", (u64)process->run.pid);
    write_string(out, request->is_partial ? ",\"partial\":true" : ",\"partial\":false");
    write_string(out, skip_prefix(request->termination, "exec") ? ",\"exec\":true}}\n" : "}}\n");
}
