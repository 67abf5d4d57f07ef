/* Runs the estimators and the loop table on recorded measurements. Usage: estimates TEST */
#include "dump/estimates.h"
#include "dump/probe_effect.h"
#include "dump/sample_correction.h"
#include "dump/tables.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_LOOPS = 16, INSTRUCTIONS_PER_BLOCK = 10, RUN_SAMPLE_COUNT = 100 };

/* A loop with one block of its own. */
struct recorded_loop {
    int parent; /* index + 1 */
    i64 entry_count, iteration_count;
    bool has_call;
    u64 sample_count, label_ticks;
    struct loop_timer timer;
};

/* A run of 100 ms, in which a tick is 2 cycles, a sample 4,000,000 cycles, and a label's probe 40 cycles. */
static struct snapshot snapshot = {.timing = {.tick_hz = 2e9,
                                              .core_hz = 4e9,
                                              .cpu_ns = RUN_SAMPLE_COUNT * MILLISECOND,
                                              .calibration.label_probe_256ths = 20 * 256}};
static struct loop loops[MAX_LOOPS];
static struct arena arena;
static char buffered_text[4096], label_text[4096];
static struct dump dump = {.arena = &arena, .buffered = {.buffer = buffered_text, .capacity = sizeof buffered_text}};

static struct sample_stats make_samples(u64 count) {
    return (struct sample_stats){
        .count = count, .amount = count * MILLISECOND, .squared_amounts = (double)count * MILLISECOND * MILLISECOND};
}

/* A timer that timed the loop's only entry. */
static struct loop_timer make_timer(u64 ticks) {
    return (struct loop_timer){.timed_entry_count = 1, .entry_count = 1, .interval_count = 1, .ticks = ticks};
}

/* If `is_sampled`, the samples that are not in `recorded` are in libraries. */
static void estimate_loops(u8 time_mode, bool is_sampled, const struct recorded_loop *recorded, u32 count) {
    struct function_summary summary = {.last_instruction = count * INSTRUCTIONS_PER_BLOCK};
    struct function_record record = {.block_count = count, .loop_count = count};
    struct loop_timer timers[MAX_LOOPS];
    u64 label_ticks[MAX_LOOPS], library_sample_count = is_sampled ? RUN_SAMPLE_COUNT : 0;
    i64 values[2 * MAX_LOOPS];
    struct block blocks[MAX_LOOPS];
    struct estimate block_times[MAX_LOOPS] = {0};
    struct pc_record pcs[MAX_LOOPS];
    struct keyed_item pc_items[MAX_LOOPS];
    for (u32 i = 0; i < count; i++) {
        u32 first = i * INSTRUCTIONS_PER_BLOCK;
        loops[i] = (struct loop){.parent = recorded[i].parent ? &loops[recorded[i].parent - 1] : NULL,
                                 .description = "loop",
                                 .entry_count = recorded[i].entry_count,
                                 .iteration_count = recorded[i].iteration_count,
                                 .has_call = recorded[i].has_call,
                                 .nest_has_call = recorded[i].has_call};
        blocks[i] = (struct block){
            .first_instruction = first, .end_instruction = first + INSTRUCTIONS_PER_BLOCK, .loop = &loops[i]};
        values[get_group_start(&record, VALUES_BLOCKS) + i] = recorded[i].iteration_count;
        timers[i] = recorded[i].timer;
        label_ticks[i] = recorded[i].label_ticks;
        pcs[i] = (struct pc_record){.samples = make_samples(recorded[i].sample_count),
                                    .has_samples = true,
                                    .summary = &summary,
                                    .instruction = first};
        pc_items[i] = (struct keyed_item){first, &pcs[i]};
        library_sample_count -= recorded[i].sample_count;
    }
    snapshot.timing.time_modes = 1U << time_mode;
    snapshot.library_samples = make_samples(library_sample_count);
    snapshot.pc_records = pc_items;
    snapshot.pc_record_count = count;
    struct function_result result = {.summary = &summary,
                                     .function = &(struct function){.time_mode = time_mode},
                                     .record = &record,
                                     .pc_records = {pc_items},
                                     .pc_records_end = {pc_items + count},
                                     .words = time_mode == TIME_LABELS ? label_ticks : (u64 *)timers,
                                     .values = values,
                                     .blocks = blocks,
                                     .block_times = block_times,
                                     .loops = loops};
    dump.totals = start_totals(&snapshot);
    estimate_function(&result, &dump.totals);
    write_label_rows(&(struct writer){.buffer = label_text, .capacity = sizeof label_text}, &result, &dump.totals);
    finish_totals(&dump.totals, &snapshot);
    add_loop_rows(&dump, &result);
    snapshot.pc_records = NULL;
}

#define ESTIMATE(time_mode, is_sampled, ...) \
    estimate_loops(time_mode, is_sampled, (struct recorded_loop[]){__VA_ARGS__}, \
                   ARRAY_LENGTH(((struct recorded_loop[]){__VA_ARGS__})))

#define CHECK(condition) ((condition) || (fprintf(stderr, "line %d: %s is false\n", __LINE__, #condition), exit(1), 0))

static void check_time(struct reported_time time, double cycles, double error) {
    if (time.is_known && time.cycles == cycles && fabs((double)time.error - error) <= 1) return;
    fprintf(stderr, "expected %.0f +- %.0f cycles, found %.0f +- %.0f (is_known: %d)\n", cycles, error,
            (double)time.cycles, (double)time.error, time.is_known);
    exit(1);
}

/* Compares the rows of the loop table, with each run of spaces reduced to one. */
static void check_loop_rows(const char *expected) {
    char table[8192] = {0}, rows[8192] = {0}, *end = rows;
    write_tables(&(struct writer){.buffer = table, .capacity = sizeof table}, &dump);
    for (const char *cursor = strstr(table, "where\n") + 6; !skip_prefix(cursor, "\nLABELS"); cursor++)
        if (*cursor != ' ' || (cursor[-1] != ' ' && cursor[-1] != '\n')) *end++ = *cursor;
    if (is_same_string(rows, expected)) return;
    fprintf(stderr, "expected:\n%sfound:\n%s", expected, rows);
    exit(1);
}

static void extrapolates_timed_entries(void) {
    struct loop_timer timer = {
        .timed_entry_count = 100, .entry_count = 500, .interval_count = 500, .ticks = 50000, .small_squares = 10000};
    ESTIMATE(TIME_AUTO, false, {0, 1000, 5000, .timer = timer});
    /* The variance, the cold probes, and the entries that were not timed. */
    check_time(loops[0].total_time, 200000, 1.96 * 400 + 1000 * 250 * 2 + 0.25 * 0.9 * 200000);
}

static void subtracts_inner_loops(void) {
    ESTIMATE(TIME_AUTO, false, {0, 1, 1, .timer = make_timer(1000000)}, {1, 1, 10, .timer = make_timer(600000)});
    check_time(loops[0].self_time, 800000, 160);
    check_time(loops[0].total_time, 2000000, 80);
    check_time(loops[1].self_time, 1200000, 80);
}

static void fits_inner_loop_into_parent(void) {
    ESTIMATE(TIME_AUTO, false, {0, 1, 1, .timer = make_timer(1000000)}, {1, 1, 10, .timer = make_timer(1100000)});
    check_time(loops[1].total_time, 2000080, 80);
    check_time(loops[0].total_time, 2000080, 80);
    check_time(loops[0].self_time, 0, 160);
}

static void ignores_incomplete_timers(void) {
    struct loop_timer running = make_timer(1000), abandoned = make_timer(1000);
    running.stack_pointer = 0x1000;
    abandoned.abandoned_entry_count = 1;
    ESTIMATE(TIME_AUTO, false, {0, 2, 2, .timer = running}, {0, 2, 2, .timer = abandoned});
    for (int i = 0; i < 2; i++) CHECK(!loops[i].self_time.is_known && !loops[i].total_time.is_known);
}

static void bounds_one_sample_by_timestamps(void) {
    ESTIMATE(TIME_AUTO, true, {0, 1, 10, .has_call = true, .sample_count = 1, .timer = make_timer(5000)});
    check_time(loops[0].self_time, 10080, 1.96 * sqrt(0.99 + 1) * 4e6);
}

static void check_fractions(struct probe_fractions fractions, double effect, double error) {
    CHECK(fabs((double)fractions.effect / FRACTION_SCALE - effect) < 1e-3);
    CHECK(fabs((double)fractions.error / FRACTION_SCALE - error) < 1e-3);
}

/* Each of 1,000 iterations has 40 instructions and 4 counters, and takes 10 cycles. */
static void subtracts_probes_from_throughput_bound_loop(void) {
    check_fractions(estimate_probe_fractions(&(struct probe_load){4000, 1000}, 40000, 10000), 0.2, 0.23);
}

/* One counter cannot matter in an iteration of 100 cycles. */
static void bounds_probes_in_latency_bound_loop(void) {
    check_fractions(estimate_probe_fractions(&(struct probe_load){1000, 1000}, 5000, 100000), 0.007, 0.037);
}

/* An iteration of 5 instructions takes as long as the update of its counter, and may take 1 cycle without it. */
static void widens_error_where_counter_limits_loop(void) {
    check_fractions(estimate_probe_fractions(&(struct probe_load){1000, 1000}, 5000, 6000), 0.7 / 6, 4.3 / 6 + 0.03);
}

/* A loop of 6 instructions without a counter takes 2 cycles an iteration, and might take 1 at another address. */
static void allows_for_alignment_of_tight_loop(void) {
    check_fractions(estimate_probe_fractions(&(struct probe_load){1, 1, 1000}, 6000, 2000), 0, 0.53);
}

/* The first thread was sampled too often, and the second far too rarely. The others share one scale. */
static void scales_samples_to_each_thread_clock(void) {
    const u64 sample_counts[] = {20, 10, 4, 0}, cpu_ms[] = {10, 50, 3, 3};
    struct slot_copy slots[4] = {0};
    for (int i = 0; i < 4; i++) {
        slots[i].samples.all = slots[i].samples.library = make_samples(sample_counts[i]);
        slots[i].samples.cpu_ns = (i64)cpu_ms[i] * MILLISECOND;
    }
    snapshot.slots = slots;
    snapshot.slot_count = 4;
    snapshot.timing.time_modes = 1U << TIME_AUTO;
    scale_samples(&snapshot);
    CHECK(slots[0].sample_scale == 0.5 && slots[1].sample_scale == 2 && slots[2].sample_scale == 1.5);
    CHECK(snapshot.library_samples.amount == 36 * MILLISECOND);
    CHECK(start_totals(&snapshot).unsampled_cycles == 64 * 4e6);
    snapshot.slots = NULL;
}

static void keeps_label_of_one_cycle(void) {
    ESTIMATE(TIME_LABELS, false, {0, 1, 1000, .label_ticks = 20500}, {0, 1, 1000, .label_ticks = 19000});
    /* The rounding of each interval, and an eighth of each probe. */
    double error = 1.96 * sqrt(1000 * 2 * 2 / 4.0) + 1000 * 40 / 8.0;
    check_time(loops[0].self_time, 1000, error);
    check_time(loops[1].self_time, 0, error);
}

static void adds_rounding_variance_of_slow_clock(void) {
    snapshot.timing.calibration.tick_shift = 6;
    ESTIMATE(TIME_LABELS, false, {0, 1, 100, .label_ticks = 52000});
    check_time(loops[0].self_time, 100000, 1.96 * sqrt(100 * 128 * 128 / 4.0) + 100 * 40 / 8.0);
}

static void orders_short_run_by_nest_time(void) {
    ESTIMATE(TIME_AUTO, false, {0, 1, 10, .timer = make_timer(3000)}, {0, 1, 1, .timer = make_timer(4000)},
             {2, 1, 10, .timer = make_timer(1000)}, {2, 1, 10, .timer = make_timer(2500)});
    check_loop_rows("L1 0.0 0.0 1,000 8,000 0.0 1 1 1.0 8,000 loop\n"
                    "L1.1 0.0 0.0 5,000 5,000 0.0 1 10 10.0 500.0 loop\n"
                    "L1.2 0.0 0.0 2,000 2,000 0.0 1 10 10.0 200.0 loop\n"
                    "L2 0.0 0.0 6,000 6,000 0.0 1 10 10.0 600.0 loop\n");
}

static void takes_cycles_per_iteration_from_total_time(void) {
    struct loop_timer imprecise = make_timer(40000000);
    imprecise.interval_count = 1000000;
    ESTIMATE(TIME_AUTO, true, {0, 1, 1000000, .has_call = true, .sample_count = 10, .timer = make_timer(100000000)},
             {0, 1, 1000000, .has_call = true, .sample_count = 5, .timer = imprecise},
             {0, 1, 1000000, .has_call = true, .sample_count = 1});
    /* The error of the total is for the probes of callees: 15% of it, divided by 1 more than its 10 samples. */
    check_loop_rows("L1 10.0 6.2 40,000,000 200,000,000 0.7 1 1,000,000 1,000,000 200.0 loop\n"
                    "L2 5.0 4.7 20,000,000 - - 1 1,000,000 1,000,000 - loop\n"
                    "L3 1.0 2.8 4,000,000 - - 1 1,000,000 1,000,000 - loop\n");
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
#define RUN_IF_NAMED(test) \
    if (is_same_string(argv[1], #test)) return test(), 0;
    FOR_EACH_TEST(RUN_IF_NAMED)
    return 2;
}
