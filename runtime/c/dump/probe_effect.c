#include "probe_effect.h"

/* These are checked with `instrcc-bench accuracy`. An increment takes about this many cycles if the code is limited by
 * throughput, and as many issue slots as this many of the program's instructions. */
#define TYPICAL_INCREMENT_CYCLES 0.7
#define INSTRUCTIONS_PER_INCREMENT 2.5
/* An update of a counter waits for the previous one for up to this long. */
#define MAX_UPDATE_LATENCY 7.0
#define MAX_INSTRUCTIONS_PER_CYCLE 5.0
/* Probes also move the code, which changes its alignment and its branch prediction. */
#define LAYOUT_ERROR_FRACTION 0.03
/* A loop that comes to cross a cache line takes a cycle more, unless it has fewer instructions a cycle than this. */
#define MIN_FETCH_BOUND_INSTRUCTIONS 1.4

static void add_probe_load(struct probe_load *sum, const struct probe_load *addend) {
    sum->increments += addend->increments;
    sum->max_update_count = get_max(sum->max_update_count, addend->max_update_count);
    sum->iteration_count += addend->iteration_count;
}

void sum_probe_loads(struct function_result *result) {
    const u8 *cursor = get_part_start(result->record, PART_PROBE_COSTS);
    for (const u8 *end = cursor + get_part_size(result->record, PART_PROBE_COSTS); cursor < end;) {
        struct probe_cost probe = decode_probe_cost(&cursor);
        i64 count = result->values[probe.value_index];
        if (count <= 0) continue;
        struct loop *loop = result->blocks[probe.block].loop;
        real increments = (real)count * (real)probe.cost * PROBE_COST_FACTOR / PROBE_COST_SCALE;
        add_probe_load(loop ? &loop->probes : &result->probes,
                       &(struct probe_load){(double)increments, probe.has_update ? (u64)count : 0, 0});
    }
    for (struct loop *loop = result->loops + result->record->loop_count; loop-- > result->loops;) {
        loop->probes.iteration_count = loop->iteration_count > 0 ? (u64)loop->iteration_count : 0;
        add_probe_load(&loop->nest_probes, &loop->probes);
        if (loop->parent) add_probe_load(&loop->parent->nest_probes, &loop->nest_probes);
    }
}

struct probe_fractions estimate_probe_fractions(const struct probe_load *load, u64 instruction_count, real cycles) {
    if (cycles <= 0 || load->increments <= 0) return (struct probe_fractions){0, 0};
    real slots = load->increments * INSTRUCTIONS_PER_INCREMENT;
    real effect = get_min_real(load->increments * TYPICAL_INCREMENT_CYCLES / cycles,
                               slots / (slots + (real)(i64)instruction_count));
    /* If one counter's chain of updates can explain the time, the code itself may be as fast as the core allows. */
    bool is_limited_by_updates = (real)(i64)load->max_update_count * MAX_UPDATE_LATENCY >= cycles;
    real max_effect = 1 - (real)(i64)instruction_count / MAX_INSTRUCTIONS_PER_CYCLE / cycles;
    real error = is_limited_by_updates && max_effect > 2 * effect ? max_effect - effect : effect;
    bool may_be_fetch_bound = (real)(i64)instruction_count > MIN_FETCH_BOUND_INSTRUCTIONS * cycles;
    real alignment_error = may_be_fetch_bound ? get_min_real((real)(i64)load->iteration_count / cycles, 0.5) : 0;
    if (alignment_error > error) error = alignment_error;
    return (struct probe_fractions){(u32)(effect * FRACTION_SCALE),
                                    (u32)((error + LAYOUT_ERROR_FRACTION) * FRACTION_SCALE)};
}
