#include "estimates.h"

#include "probe_effect.h"

/* The standard deviations that hold 95% of a normal distribution. */
#define Z_95 1.96
/* The error of a timestamp: its resolution, and the mispredicted branch to its probe. */
#define INTERVAL_ERROR_TICKS 40
/* Later probes run rarely, so their code is cold, and they keep entries from overlapping. */
#define COLD_INTERVAL_ERROR_TICKS 250
/* A rare long entry may be among those that were not timed, and no variance shows it. */
#define UNTIMED_ERROR_FRACTION 0.25
/* The probes of callees without samples may take this part of a loop's time. */
#define UNSEEN_CALLEE_ERROR_FRACTION 0.15
/* A label's time is within this fraction of its probes' cost. */
#define PROBE_ERROR_FRACTION 0.125
/* Without the fences at labels, a block would overlap with others up to this many instructions and cycles. */
#define OVERLAP_INSTRUCTIONS 128
#define MAX_OVERLAP_CYCLES 400
/* The run's time without probes is taken to be at least this part of its estimate. */
#define MIN_RUN_FRACTION 0.25

/* The profile holds whole cycles, and the report computes from those. */
static real round_cycles(real cycles) { return (real)(i64)round_to_integer(cycles); }

static struct estimate estimate_samples(const struct timing *timing, const struct sample_stats *samples) {
    real scale = convert_ns_to_cycles(timing, 1);
    return (struct estimate){round_cycles((real)samples->amount * scale), samples->squared_amounts * scale * scale, 0,
                             round_cycles((real)samples->probe_error * scale)};
}

static void add_estimate(struct estimate *sum, const struct estimate *addend) {
    sum->cycles += addend->cycles;
    sum->variance += addend->variance;
    sum->bias += addend->bias;
    sum->probe_error += addend->probe_error;
}

static struct reported_time to_reported_time(struct estimate estimate, bool is_known) {
    real error = Z_95 * compute_square_root(estimate.variance) + estimate.bias;
    return (struct reported_time){estimate.cycles, error, is_known, false, estimate.probe_error};
}

static real get_upper_bound(struct reported_time time) { return time.cycles + time.error; }

static bool is_more_precise(struct reported_time candidate, struct reported_time other) {
    return candidate.is_known && (!other.is_known || candidate.error < other.error);
}

static struct reported_time correct_time(struct reported_time time, real cycles) {
    real change = cycles > time.cycles ? cycles - time.cycles : time.cycles - cycles;
    time.error = change > time.error ? change : time.error;
    time.cycles = cycles;
    return time;
}

struct reported_time limit_time(struct reported_time time, real max_cycles) {
    return time.cycles > max_cycles ? correct_time(time, max_cycles) : time;
}

struct reported_time add_probe_error(struct reported_time time, const struct totals *totals) {
    real run = totals->profiled_cycles, elsewhere = clamp_to_zero(round_cycles(totals->probe_error) - time.probe_error);
    real shift = run > 0 ? time.cycles * elsewhere / (run - get_min_real(elsewhere, (1 - MIN_RUN_FRACTION) * run)) : 0;
    time.error = compute_square_root(time.error * time.error + time.probe_error * time.probe_error + shift * shift);
    return time;
}

static struct reported_time raise_time(struct reported_time time, real min_cycles) {
    return time.cycles < min_cycles ? correct_time(time, min_cycles) : time;
}

bool has_block_times(const struct totals *totals, u32 time_mode) {
    return time_mode == TIME_LABELS || (time_mode == TIME_AUTO && totals->all_samples.count >= MIN_SAMPLE_COUNT);
}

/* Gives a sum of blocks' times its error. */
static struct reported_time report_block_sum(const struct totals *totals, struct estimate sum, u32 time_mode) {
    bool is_known = has_block_times(totals, time_mode);
    if (!is_known || time_mode == TIME_LABELS) return to_reported_time(sum, is_known);
    const struct sample_stats *samples = &totals->all_samples;
    struct estimate all = estimate_samples(totals->timing, samples);
    real period = all.cycles / (real)samples->count;
    real coverage_scale = 1 + totals->unsampled_cycles / (all.cycles > 0 ? all.cycles : 1);
    /* A sample that falls here falls nowhere else. One more might have fallen here, so the error is never 0. */
    real share = sum.cycles / (all.cycles * coverage_scale), rest = 1 - share;
    sum.variance = rest * rest * sum.variance +
                   share * share * clamp_to_zero(all.variance * coverage_scale - sum.variance) + period * period;
    struct reported_time time = to_reported_time(sum, true);
    time.is_from_samples = true;
    return time;
}

static struct estimate estimate_label(const struct timing *timing, u64 ticks, i64 count, u32 instruction_count) {
    /* Each interval is rounded to a whole number of the clock's steps. */
    real step = convert_ticks_to_cycles(timing, get_ticks_per_step(timing)), intervals = clamp_to_zero((real)count);
    real cycles = round_cycles(get_label_cycles(timing, ticks, count));
    real overlap = get_min_real(cycles, intervals * MAX_OVERLAP_CYCLES) *
                   clamp_to_zero(1 - (real)instruction_count / OVERLAP_INSTRUCTIONS);
    return (struct estimate){cycles, intervals * step * step / 4,
                             intervals * round_cycles(get_label_probe_cycles(timing, 1)) * PROBE_ERROR_FRACTION,
                             round_cycles(overlap)};
}

/* Returns the function's self time. */
static struct estimate estimate_blocks(const struct function_result *result, const struct timing *timing) {
    FOR_EACH_PC_RECORD(pc, result) {
        const struct block *block = find_block(result, pc);
        struct estimate estimate = estimate_samples(timing, &pc->samples);
        add_estimate(&result->block_times[block - result->blocks], &estimate);
        if (!block->loop) continue;
        merge_sample_stats(&block->loop->nest_samples, &pc->samples);
        for (const struct callee_samples *callee = pc->callees; callee; callee = callee->next)
            merge_sample_stats(&block->loop->nest_callee_samples, &callee->samples);
    }
    struct estimate sum = {0};
    const u64 *label_ticks = result->words + result->record->counter_count;
    for (u32 index = 0; index < result->record->block_count; index++) {
        const struct block *block = &result->blocks[index];
        struct estimate *time = &result->block_times[index];
        if (result->function->time_mode == TIME_LABELS)
            *time = estimate_label(timing, label_ticks[index], get_block_count(result, index),
                                   block->end_instruction - block->first_instruction);
        add_estimate(&sum, time);
        if (block->loop) add_estimate(&block->loop->blocks, time);
    }
    return sum;
}

static struct reported_time report_timestamps(const struct loop *loop) {
    return to_reported_time(loop->timestamps, loop->has_timestamps);
}

/* The mean time of the timed entries, multiplied by the number of all entries. */
static void extrapolate_timer(struct loop *loop, const struct loop_timer *timer, const struct totals *totals) {
    const struct timing *timing = totals->timing;
    i64 entry_count = loop->entry_count;
    /* An entry that never ended may have been the longest. */
    bool is_incomplete = timer->stack_pointer || timer->abandoned_entry_count * 10 > timer->entry_count;
    if (entry_count <= 0 || !timer->entry_count || is_incomplete) return;
    struct reported_time sampled = report_block_sum(totals, loop->nest_blocks, TIME_AUTO);

    real scale = (real)entry_count / (real)timer->entry_count, tick_cycles = convert_ticks_to_cycles(timing, scale);
    real squares = (real)timer->small_squares + (real)timer->large_squares * (real)(1ULL << 2 * LARGE_SQUARE_SHIFT);
    bool is_subsampled = timer->timed_entry_count < (u64)entry_count;
    real interval_error =
        (is_subsampled ? COLD_INTERVAL_ERROR_TICKS : INTERVAL_ERROR_TICKS) + get_ticks_per_step(timing) - 1;
    struct estimate *time = &loop->timestamps;
    *time = (struct estimate){clamp_to_zero((real)(i64)timer->ticks) * tick_cycles, squares * tick_cycles * tick_cycles,
                              (real)timer->interval_count * interval_error * tick_cycles, 0};
    if (is_subsampled && (time->variance > 0 || timer->entry_count != (u64)entry_count))
        time->bias += UNTIMED_ERROR_FRACTION * time->cycles * (1 - (real)timer->timed_entry_count / (real)entry_count);
    /* The samples in the loop may show a long entry that was not timed. */
    if (is_subsampled && sampled.is_known && sampled.cycles - sampled.error > get_upper_bound(report_timestamps(loop)))
        time->bias = sampled.cycles - time->cycles;
    loop->has_timestamps = true;
    loop->timed_entry_count = timer->timed_entry_count;
    if (loop->parent) add_estimate(&loop->parent->inner_timestamps, time);
}

/* Inner loops cannot take longer than their parent, nor a loop than the run. The excess is subtracted from the
 * inner loops in proportion to their bias. */
static void fit_into_parent(struct loop *loop, const struct timing *timing) {
    struct estimate *time = &loop->timestamps;
    const struct loop *parent = loop->parent;
    real max_cycles = convert_ns_to_cycles(timing, (real)timing->cpu_ns);
    if (parent && parent->has_timestamps) {
        max_cycles = get_upper_bound(report_timestamps(parent));
        real excess = parent->inner_timestamps.cycles - max_cycles;
        if (excess > 0 && parent->inner_timestamps.bias > 0)
            time->cycles = clamp_to_zero(time->cycles - excess * time->bias / parent->inner_timestamps.bias);
    }
    time->cycles = get_min_real(time->cycles, max_cycles);
    time->bias = round_cycles(time->bias);
}

/* The samples tell how the loop's time divides between its own code and its callees, and the effect in those. */
static void subtract_probes_from_timestamps(struct loop *loop) {
    struct estimate *time = &loop->timestamps;
    const struct sample_stats *own = &loop->nest_samples, *callees = &loop->nest_callee_samples;
    real callee_amount = (real)(i64)(callees->amount + callees->probe_amount);
    real amount = (real)(i64)(own->amount + own->probe_amount) + callee_amount,
         scale = amount > 0 ? time->cycles / amount : 0;
    real own_cycles = time->cycles - callee_amount * scale;
    struct probe_fractions fractions =
        estimate_probe_fractions(&loop->nest_probes, loop->nest_instruction_count, own_cycles);
    real error = own_cycles * fractions.error / FRACTION_SCALE + (real)(i64)callees->probe_error * scale;
    if (loop->nest_has_call)
        error += UNSEEN_CALLEE_ERROR_FRACTION * time->cycles / (real)(i64)(1 + own->count + callees->count);
    loop->probe_cycles =
        round_cycles(own_cycles * fractions.effect / FRACTION_SCALE + (real)(i64)callees->probe_amount * scale);
    time->cycles = round_cycles(time->cycles - loop->probe_cycles);
    time->probe_error = round_cycles(error);
}

static void estimate_timestamps(const struct function_result *result, const struct totals *totals) {
    const struct timing *timing = totals->timing;
    const struct loop_timer *timers = get_loop_timers(result, result->words);
    u32 loop_count = result->record->loop_count;
    for (u32 i = loop_count; i--;) extrapolate_timer(&result->loops[i], &timers[i], totals);
    for (u32 i = 0; i < loop_count; i++) fit_into_parent(&result->loops[i], timing);
    for (u32 i = 0; i < loop_count; i++)
        if (result->loops[i].has_timestamps) subtract_probes_from_timestamps(&result->loops[i]);
    /* Without an upper bound, one sample in a short loop would give it a whole period. */
    for (u32 i = 0; i < loop_count; i++) {
        struct loop *loop = &result->loops[i];
        struct reported_time own = report_timestamps(loop), *bound = &loop->upper_bound;
        if (loop->parent) *bound = loop->parent->upper_bound;
        if (own.is_known && (!bound->is_known || get_upper_bound(own) < get_upper_bound(*bound))) *bound = own;
        loop->inner_timestamps = (struct estimate){0};
    }
}

/* Of the blocks' times, and the loop's timestamps less those of its inner loops: the more precise. */
static struct reported_time choose_self_time(const struct loop *loop, const struct totals *totals, u32 time_mode) {
    struct estimate difference = loop->inner_timestamps;
    add_estimate(&difference, &loop->timestamps);
    difference.cycles = clamp_to_zero(loop->timestamps.cycles - loop->inner_timestamps.cycles);
    difference.probe_error = clamp_to_zero(loop->timestamps.probe_error - loop->inner_timestamps.probe_error);
    struct reported_time time = report_block_sum(totals, loop->blocks, time_mode);
    struct reported_time from_timestamps =
        to_reported_time(difference, loop->has_timestamps && !loop->has_call && !loop->has_untimed_child);
    if (is_more_precise(from_timestamps, time)) time = from_timestamps;
    return is_more_precise(loop->upper_bound, time) ? limit_time(time, get_upper_bound(loop->upper_bound)) : time;
}

static void choose_total_time(struct loop *loop, const struct totals *totals, u32 time_mode) {
    struct reported_time time = report_block_sum(totals, loop->nest_blocks, loop->nest_has_call ? TIME_OFF : time_mode);
    if (is_more_precise(report_timestamps(loop), time)) time = report_timestamps(loop);
    /* No time from samples has a smaller error than an empty sum, so more precise timestamps always win. */
    struct reported_time best_sampled = report_block_sum(totals, (struct estimate){0}, time_mode);
    loop->needs_stacks = loop->nest_has_call && best_sampled.is_from_samples && !is_more_precise(time, best_sampled);
    /* Different clocks may put a part above its whole. The less precise of the two is corrected. */
    if (is_more_precise(loop->max_inner_total, time)) time = raise_time(time, loop->max_inner_total.cycles);
    loop->total_time = raise_time(time, loop->nest_max_self_cycles);
}

static void choose_loop_times(const struct function_result *result, const struct totals *totals) {
    u32 time_mode = result->function->time_mode, loop_count = result->record->loop_count;
    for (u32 i = loop_count; i--;) {
        struct loop *loop = &result->loops[i], *parent = loop->parent;
        if (!has_loop_run(loop)) continue;
        loop->self_time = choose_self_time(loop, totals, time_mode);
        real self_cycles = loop->self_time.is_known ? loop->self_time.cycles : 0;
        loop->nest_self_cycles += self_cycles;
        if (self_cycles > loop->nest_max_self_cycles) loop->nest_max_self_cycles = self_cycles;
        choose_total_time(loop, totals, time_mode);
        if (!parent) continue;
        add_estimate(&parent->inner_timestamps, &loop->timestamps);
        parent->has_untimed_child |= !loop->has_timestamps;
        parent->nest_self_cycles += loop->nest_self_cycles;
        if (loop->nest_max_self_cycles > parent->nest_max_self_cycles)
            parent->nest_max_self_cycles = loop->nest_max_self_cycles;
        struct reported_time total = loop->total_time.is_known ? loop->total_time : loop->max_inner_total;
        if (total.is_known && total.cycles >= parent->max_inner_total.cycles) parent->max_inner_total = total;
    }
    for (struct loop *loop = result->loops; loop < result->loops + loop_count; loop++) {
        const struct loop *outer = loop->parent;
        loop->total_limit = !outer ? NULL : outer->total_time.is_known ? &outer->total_time : outer->total_limit;
        if (loop->total_limit) loop->total_time = limit_time(loop->total_time, loop->total_limit->cycles);
    }
}

/* Without samples, the effect of the probes on the run is known only in the loops that call nothing. */
static void add_effect_in_loops(const struct function_result *result, struct totals *totals) {
    for (const struct loop *loop = result->loops; loop < result->loops + result->record->loop_count; loop++) {
        if (loop->nest_has_call || (loop->parent && !loop->parent->nest_has_call)) continue;
        totals->probe_cycles += loop->probe_cycles;
        totals->probe_error += loop->timestamps.probe_error;
    }
}

void estimate_function(const struct function_result *result, struct totals *totals) {
    struct estimate self = result->block_times ? estimate_blocks(result, totals->timing) : (struct estimate){0};
    for (u32 i = result->record->loop_count; i--;) {
        struct loop *loop = &result->loops[i], *parent = loop->parent;
        add_estimate(&loop->nest_blocks, &loop->blocks);
        if (!parent) continue;
        add_estimate(&parent->nest_blocks, &loop->nest_blocks);
        merge_sample_stats(&parent->nest_samples, &loop->nest_samples);
        merge_sample_stats(&parent->nest_callee_samples, &loop->nest_callee_samples);
    }
    if (has_loop_timers(result->function)) estimate_timestamps(result, totals);
    choose_loop_times(result, totals);
    result->summary->cycles = round_to_integer(self.cycles);
    totals->function_cycles += self.cycles;
    if (result->function->time_mode == TIME_LABELS) totals->probe_error += self.probe_error;
    if (!has_block_times(totals, TIME_AUTO)) add_effect_in_loops(result, totals);
    totals->instruction_count += result->summary->instruction_count;
    totals->inexact_reasons |= result->inexact_reasons;
    totals->executed_time_modes |= 1U << result->function->time_mode;
}

/* Adds the slot's samples or label times to each loop that contains them. */
static void sum_slot_blocks(const struct function_result *result, const struct slot_copy *slot, const u64 *words,
                            const struct timing *timing) {
    FOR_EACH_PC_RECORD(pc, result) {
        struct loop *loop = find_block(result, pc)->loop;
        if (!loop) continue;
        u64 amount = pc->slot == slot ? pc->samples.amount : 0;
        for (const struct callee_samples *callee = pc->callees; callee; callee = callee->next)
            amount += callee->slot == slot ? callee->samples.amount : 0;
        loop->slot_cycles += convert_ns_to_cycles(timing, (real)(i64)amount);
    }
    for (u32 i = 0; result->function->time_mode == TIME_LABELS && i < result->record->block_count; i++)
        if (result->blocks[i].loop)
            result->blocks[i].loop->slot_cycles +=
                get_label_cycles(timing, words[result->record->counter_count + i], get_block_count(result, i));
    for (struct loop *loop = result->loops + result->record->loop_count; loop-- > result->loops;)
        if (loop->parent) loop->parent->slot_cycles += loop->slot_cycles;
}

bool estimate_slot_times(const struct function_result *result, const struct slot_copy *slot, const u64 *words,
                         const struct totals *totals) {
    u32 loop_count = result->record->loop_count;
    for (u32 i = 0; i < loop_count; i++) result->loops[i].slot_cycles = 0;
    if (loop_count && has_block_times(totals, result->function->time_mode))
        sum_slot_blocks(result, slot, words, totals->timing);
    const i64 *values = result->values + get_group_start(result->record, VALUES_LOOPS);
    bool has_time = false;
    for (u32 i = 0; i < loop_count; i++) {
        struct loop *loop = &result->loops[i];
        if (loop->has_timestamps && !loop->total_time.is_from_samples && !loop->needs_stacks) {
            const struct loop_timer *timer = &get_loop_timers(result, words)[i];
            real mean_ticks = (real)(i64)timer->ticks / (real)(i64)get_max(timer->entry_count, 1);
            real measured = loop->timestamps.cycles + loop->probe_cycles;
            loop->slot_cycles = convert_ticks_to_cycles(
                                    totals->timing, mean_ticks * (real)values[LOOP_VALUE_COUNT * i + LOOP_ENTRIES]) *
                                (measured > 0 ? loop->timestamps.cycles / measured : 0);
        }
        has_time |= loop->slot_cycles > 0;
    }
    return has_time;
}

real get_cycles_per_iteration(struct reported_time self_time, struct reported_time total_time, bool needs_stacks,
                              i64 iteration_count) {
    struct reported_time time = total_time.is_known ? total_time : self_time;
    bool is_known = time.is_known && !needs_stacks && (time.cycles > 0 || !time.is_from_samples);
    return is_known && iteration_count > 0 ? time.cycles / (real)iteration_count : -1;
}

struct totals start_totals(const struct snapshot *snapshot) {
    const struct timing *timing = &snapshot->timing;
    struct totals totals = {.timing = timing,
                            .all_samples = snapshot->library_samples,
                            .library_samples = snapshot->library_samples,
                            .inexact_reasons = snapshot->inexact_reasons};
    merge_sample_stats(&totals.all_samples, &snapshot->runtime_samples);
    for (size_t i = 0; i < snapshot->pc_record_count; i++)
        merge_sample_stats(&totals.all_samples, &((const struct pc_record *)snapshot->pc_records[i].item)->samples);
    for (const struct slot_copy *slot = snapshot->slots; slot < snapshot->slots + snapshot->slot_count; slot++)
        totals.library_label_cycles += get_label_cycles(timing, slot->library_ticks, (i64)slot->library_call_count);
    const struct sample_stats *samples = &totals.all_samples;
    real missed_ns = clamp_to_zero((real)timing->cpu_ns - (real)(samples->amount + samples->probe_amount));
    if (has_time_mode(timing, TIME_AUTO))
        totals.unsampled_cycles = round_cycles(convert_ns_to_cycles(timing, missed_ns));
    if (has_block_times(&totals, TIME_AUTO)) {
        totals.probe_cycles = convert_ns_to_cycles(timing, (real)samples->probe_amount);
        totals.probe_error = convert_ns_to_cycles(timing, (real)samples->probe_error);
    }
    totals.profiled_cycles =
        convert_ns_to_cycles(timing, clamp_to_zero((real)timing->cpu_ns - (real)snapshot->runtime_samples.amount));
    return totals;
}

void finish_totals(struct totals *totals, const struct snapshot *snapshot) {
    for (size_t i = 0; i < snapshot->pc_record_count; i++) {
        const struct pc_record *pc = snapshot->pc_records[i].item;
        if (!pc->summary) merge_sample_stats(&totals->library_samples, &pc->samples);
    }
    totals->profiled_cycles = clamp_to_zero(totals->profiled_cycles - round_cycles(totals->probe_cycles));
    if (totals->executed_time_modes == 1U << TIME_LABELS)
        totals->profiled_cycles = totals->function_cycles + totals->library_label_cycles;
}
