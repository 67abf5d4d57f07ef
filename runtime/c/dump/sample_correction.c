#include "sample_correction.h"

#include "probe_effect.h"

/* Threads with fewer samples share one scale. */
enum { MIN_THREAD_SAMPLE_COUNT = 8 };
/* A sampler that misses more is not representative, and the rest is reported as unsampled. */
#define MAX_SCALE 2.0
/* The typical time of code that has too few samples to tell. */
#define TYPICAL_CYCLES_PER_INSTRUCTION 0.5
#define DISCOUNTED_SAMPLE_COUNT 2

static u64 scale_amount(u64 amount, real factor) { return round_to_integer((real)(i64)amount * factor); }

static struct sample_stats scale_stats(struct sample_stats stats, real scale) {
    return (struct sample_stats){.count = stats.count,
                                 .amount = scale_amount(stats.amount, scale),
                                 .squared_amounts = (double)(stats.squared_amounts * scale * scale),
                                 .kernel_amount = scale_amount(stats.kernel_amount, scale)};
}

static real compute_scale(i64 cpu_ns, u64 sampled_ns) {
    return sampled_ns && cpu_ns > 0 ? get_min_real((real)cpu_ns / (real)(i64)sampled_ns, MAX_SCALE) : 1;
}

void scale_samples(struct snapshot *snapshot) {
    struct slot_copy *end = snapshot->slots + snapshot->slot_count;
    struct thread_samples pooled = {0};
    for (const struct slot_copy *slot = snapshot->slots; slot < end; slot++) {
        if (slot->samples.all.count >= MIN_THREAD_SAMPLE_COUNT) continue;
        pooled.cpu_ns += slot->samples.cpu_ns;
        pooled.all.amount += slot->samples.all.amount;
    }
    for (struct slot_copy *slot = snapshot->slots; slot < end; slot++) {
        const struct thread_samples *samples =
            slot->samples.all.count < MIN_THREAD_SAMPLE_COUNT ? &pooled : &slot->samples;
        slot->sample_scale = (double)compute_scale(samples->cpu_ns, samples->all.amount);
        struct sample_stats library = scale_stats(slot->samples.library, slot->sample_scale);
        struct sample_stats runtime = scale_stats(slot->samples.runtime, slot->sample_scale);
        runtime.amount += slot->samples.overhead_ns;
        merge_sample_stats(&snapshot->library_samples, &library);
        merge_sample_stats(&snapshot->runtime_samples, &runtime);
    }
    for (size_t i = 0; i < snapshot->pc_record_count; i++) {
        struct pc_record *pc = snapshot->pc_records[i].item;
        if (pc->has_samples) pc->samples = scale_stats(pc->samples, pc->slot->sample_scale);
    }
}

/* Probes do not slow the kernel. */
static struct sample_stats subtract_probes(struct sample_stats stats, struct probe_fractions fractions) {
    u64 user_amount = stats.amount - stats.kernel_amount;
    stats.probe_amount = scale_amount(user_amount, (real)fractions.effect / FRACTION_SCALE);
    stats.probe_error = scale_amount(user_amount, (real)fractions.error / FRACTION_SCALE);
    real remaining = stats.amount ? 1 - (real)(i64)stats.probe_amount / (real)(i64)stats.amount : 1;
    stats.squared_amounts = (double)(stats.squared_amounts * remaining * remaining);
    stats.amount -= stats.probe_amount;
    return stats;
}

/* Code with a sample or two probably took much less time than they represent, and its probes a larger part of it. */
static struct probe_fractions estimate_from_samples(const struct probe_load *load, u64 instruction_count,
                                                    const struct sample_stats *samples, const struct timing *timing) {
    if (!samples->count) return (struct probe_fractions){0, 0};
    real cycles = convert_ns_to_cycles(timing, (real)(i64)(samples->amount - samples->kernel_amount));
    real discounted = cycles * (1 - DISCOUNTED_SAMPLE_COUNT / (real)(i64)samples->count);
    real typical =
        get_min_real(cycles, ((real)(i64)instruction_count + load->increments) * TYPICAL_CYCLES_PER_INSTRUCTION);
    return estimate_probe_fractions(load, instruction_count, discounted > typical ? discounted : typical);
}

void subtract_probes_from_samples(struct function_result *result, const struct timing *timing) {
    struct sample_stats outside_samples = {0};
    u64 outside_instruction_count = result->summary->instruction_count;
    FOR_EACH_PC_RECORD(pc, result) {
        struct loop *loop = find_block(result, pc)->loop;
        merge_sample_stats(loop ? &loop->nest_samples : &outside_samples, &pc->samples);
    }
    for (struct loop *loop = result->loops; loop < result->loops + result->record->loop_count; loop++) {
        outside_instruction_count -= loop->instruction_count;
        loop->probe_fractions =
            estimate_from_samples(&loop->probes, loop->instruction_count, &loop->nest_samples, timing);
    }
    struct probe_fractions outside =
        estimate_from_samples(&result->probes, outside_instruction_count, &outside_samples, timing);
    FOR_EACH_PC_RECORD(pc, result) {
        const struct loop *loop = find_block(result, pc)->loop;
        pc->probe_fractions = loop ? loop->probe_fractions : outside;
        pc->samples = subtract_probes(pc->samples, pc->probe_fractions);
    }
}

struct sample_stats get_frame_samples(const struct snapshot *snapshot, u32 id) {
    const struct stack_frame *frame = get_frame(snapshot->stack_tree, id);
    const struct pc_record *pc = snapshot->frame_pc_records[id];
    struct sample_stats scaled = scale_stats(frame->stats, snapshot->slots[frame->slot_index].sample_scale);
    return pc ? subtract_probes(scaled, pc->probe_fractions) : scaled;
}

bool sum_callee_samples(const struct snapshot *snapshot, struct arena *arena) {
    for (u32 id = 1; id <= snapshot->frame_count; id++) {
        const struct stack_frame *frame = get_frame(snapshot->stack_tree, id);
        if (frame->measure != MEASURE_TIME) continue;
        const struct slot_copy *slot = &snapshot->slots[get_min(frame->slot_index, MAX_LISTED_SLOTS)];
        struct sample_stats samples = get_frame_samples(snapshot, id);
        for (; frame->caller_id; frame = get_frame(snapshot->stack_tree, frame->caller_id)) {
            struct pc_record *call = snapshot->frame_pc_records[frame->caller_id];
            if (!call) continue;
            struct callee_samples *sum = call->callees;
            while (sum && sum->slot != slot) sum = sum->next;
            if (!sum) {
                if (!(sum = allocate_in_arena(arena, 1, sizeof *sum))) return false;
                *sum = (struct callee_samples){.next = call->callees, .slot = slot};
                call->callees = sum;
            }
            merge_sample_stats(&sum->samples, &samples);
        }
    }
    return true;
}
