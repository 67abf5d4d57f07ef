#include "tables.h"

#include "count_reconstruction.h"
#include "estimates.h"

enum {
    MAX_LOOP_ROWS = 30,
    MAX_UNINSTRUMENTED_ROWS = 10,
    /* Deeper loops are numbered consecutively after the id of their ancestor at this depth, as in the report. */
    MAX_DOTTED_DEPTH = 8,
    LOOP_ID_BYTES = 64
};
/* If there are more loops than rows, inner loops below this share are omitted in favour of other nests. */
#define MIN_INNER_SHARE 0.005

/* A reported_time in half the space, since every loop that ran keeps two. */
struct packed_time {
    double cycles, error, probe_error;
    bool is_known, is_from_samples;
};

struct loop_row {
    struct loop_row *next, *parent;
    struct text_range description;
    i64 entry_count, iteration_count;
    u64 instruction_count, nest_instruction_count;
    struct packed_time self_time, total_time;
    double nest_self_cycles;
    u32 nest_row_count;
    bool needs_stacks, is_exact, is_printed;
};

static struct packed_time pack_time(struct reported_time time) {
    return (struct packed_time){(double)time.cycles, (double)time.error, (double)time.probe_error, time.is_known, time.is_from_samples};
}

/* No time exceeds that of the run. */
static struct reported_time unpack_time(struct packed_time time, const struct totals *totals) {
    struct reported_time unpacked = {time.cycles, time.error, time.is_known, time.is_from_samples, time.probe_error};
    return add_probe_error(limit_time(unpacked, totals->profiled_cycles), totals);
}

bool add_loop_rows(struct dump *dump, const struct function_result *result) {
    for (struct loop *loop = result->loops; loop < result->loops + result->record->loop_count; loop++) {
        if (!has_loop_run(loop) || (loop->parent && !loop->parent->row)) continue;
        if (!(loop->row = allocate_in_arena(dump->arena, 1, sizeof *loop->row))) return false;
        *loop->row = (struct loop_row){.parent = loop->parent ? loop->parent->row : NULL,
                                       .description = buffer_string(dump, loop->description),
                                       .entry_count = loop->entry_count,
                                       .iteration_count = loop->iteration_count,
                                       .instruction_count = loop->instruction_count,
                                       .nest_instruction_count = loop->nest_instruction_count,
                                       .self_time = pack_time(loop->self_time),
                                       .total_time = pack_time(loop->total_time),
                                       .nest_self_cycles = (double)loop->nest_self_cycles,
                                       .nest_row_count = 1,
                                       .needs_stacks = loop->needs_stacks,
                                       .is_exact = !result->inexact_reasons};
    }
    for (u32 i = result->record->loop_count; i--;) {
        struct loop_row *row = result->loops[i].row;
        if (!row) continue;
        if (row->parent) row->parent->nest_row_count += row->nest_row_count;
        row->next = dump->loop_rows;
        dump->loop_rows = row;
        dump->loop_row_count++;
    }
    return true;
}

static void write_count_cell(struct writer *out, i64 count, bool is_exact, size_t width) {
    char buffer[NUMBER_TEXT_BYTES];
    write_right_aligned(out, count == WITHHELD ? "?" : format_integer((u64)count, true, buffer), width);
    write_string(out, is_exact ? " " : "*");
}

static void write_decimal_cell(struct writer *out, bool is_known, real value, int decimal_count, size_t width) {
    char text[NUMBER_TEXT_BYTES];
    write_right_aligned(out, is_known ? format_decimal(value, decimal_count, text) : "-", width);
}

/* `ratio` is negative if it is unknown. */
static void write_ratio_cell(struct writer *out, real ratio, size_t width) {
    write_decimal_cell(out, ratio >= 0, ratio, ratio < 1000, width);
}

static real to_percent(const struct totals *totals, real cycles) {
    return totals->profiled_cycles > 0 ? 100 * cycles / totals->profiled_cycles : 0;
}

static void write_loop_row(struct writer *out, const struct dump *dump, const struct loop_row *row) {
    const struct totals *totals = &dump->totals;
    struct reported_time self = unpack_time(row->self_time, totals), total = unpack_time(row->total_time, totals);
    if (is_timed(totals->timing)) {
        bool has_total = total.is_known && !row->needs_stacks;
        write_decimal_cell(out, self.is_known, to_percent(totals, self.cycles), 1, 6);
        write_decimal_cell(out, self.is_known, to_percent(totals, self.error), 1, 5);
        write_decimal_cell(out, self.is_known, self.cycles, 0, 15);
        write_decimal_cell(out, has_total, total.cycles, 0, 15);
        write_decimal_cell(out, has_total, to_percent(totals, total.error), 1, 6);
    } else {
        write_count_cell(out, (i64)row->instruction_count, row->is_exact, 16);
    }
    write_count_cell(out, row->entry_count, row->is_exact, 12);
    write_count_cell(out, row->iteration_count, row->is_exact, 14);
    write_ratio_cell(out, row->entry_count > 0 ? (real)row->iteration_count / (real)row->entry_count : -1, 11);
    if (is_timed(totals->timing))
        write_ratio_cell(out, get_cycles_per_iteration(self, total, row->needs_stacks, row->iteration_count), 12);
    write_string(out, "  ");
    write_range(out, &dump->buffered, row->description);
    write_string(out, "\n");
}

/* `numbers` has the loop's position among its siblings at each depth from 0. `deep_number` counts the loops
 * between its ancestor at MAX_DOTTED_DEPTH and itself. */
static void write_loop_id(struct writer *out, const u8 *numbers, size_t depth, u32 deep_number) {
    char id[LOOP_ID_BYTES] = "L";
    for (size_t level = 0; level <= depth && level < MAX_DOTTED_DEPTH; level++) {
        append_string(id, sizeof id, level ? "." : "");
        append_number(id, sizeof id, numbers[level]);
    }
    if (depth >= MAX_DOTTED_DEPTH) {
        append_string(id, sizeof id, "-");
        append_number(id, sizeof id, deep_number);
    }
    size_t indent = get_min(depth, MAX_DOTTED_DEPTH);
    write_padding(out, indent, 0);
    write_string(out, id);
    write_padding(out, 10, indent + get_string_length(id));
}

/* Of equally hot loops, returns the first in the profile. */
static struct loop_row *find_hottest_unprinted_row(const struct dump *dump, const struct loop_row *parent) {
    struct loop_row *best = NULL;
    for (struct loop_row *row = dump->loop_rows; row; row = row->next)
        if (row->parent == parent && !row->is_printed &&
            (!best || row->nest_self_cycles > best->nest_self_cycles ||
             (row->nest_self_cycles == best->nest_self_cycles &&
              row->nest_instruction_count > best->nest_instruction_count)))
            best = row;
    return best;
}

static bool is_minor_loop(const struct dump *dump, const struct loop_row *row) {
    return dump->loop_row_count > MAX_LOOP_ROWS &&
           row->nest_self_cycles <= MIN_INNER_SHARE * dump->totals.profiled_cycles &&
           (real)row->nest_instruction_count < MIN_INNER_SHARE * (real)dump->totals.instruction_count;
}

static void write_omitted_count(struct writer *out, u64 count, const char *command) {
    write_string(out, "and ");
    write_grouped_number(out, count);
    write_string(out, " more: ");
    write_string(out, command);
    write_string(out, "\n");
}

/* Depth first, and without recursion, because the stack may be small. */
static void write_loop_table(struct writer *out, const struct dump *dump) {
    if (!dump->loop_row_count) return;
    write_string(out, is_timed(dump->totals.timing)
                          ? "\nLOOPS      self%    \xc2\xb1    self cycles   total cycles    \xc2\xb1%     entries     "
                            "iterations       trips      cyc/it  where\n"
                          : "\nLOOPS         instructions      entries     iterations       trips  where\n");
    u8 numbers[MAX_LOOP_ROWS + 1] = {0};
    u32 next_deep_numbers[MAX_LOOP_ROWS + 1] = {0};
    size_t printed_count = 0, depth = 0;
    for (const struct loop_row *parent = NULL; printed_count < MAX_LOOP_ROWS;) {
        struct loop_row *row = find_hottest_unprinted_row(dump, parent);
        if (!row || (parent && is_minor_loop(dump, row))) {
            if (!parent) break;
            parent = parent->parent, depth--;
            continue;
        }
        u32 deep_number = depth < MAX_DOTTED_DEPTH ? 0 : next_deep_numbers[depth];
        next_deep_numbers[depth] += row->nest_row_count;
        numbers[depth]++;
        write_loop_id(out, numbers, depth, deep_number);
        write_loop_row(out, dump, row);
        row->is_printed = true;
        parent = row, printed_count++, depth++;
        numbers[depth] = 0;
        next_deep_numbers[depth] = deep_number + 1;
    }
    if (printed_count < dump->loop_row_count)
        write_omitted_count(out, dump->loop_row_count - printed_count, "instrcc report --by loop --all");
}

static void write_uninstrumented_table(struct writer *out, const struct dump *dump) {
    u64 count = 0;
    for (const struct function_summary *summary = dump->summaries; summary; summary = summary->next) {
        if (summary->function->word_count || count++ >= MAX_UNINSTRUMENTED_ROWS) continue;
        write_string(out, count == 1 ? "\nNOT INSTRUMENTED\n" : "");
        write_range(out, &dump->buffered, summary->table_text);
        write_string(out, "\n");
    }
    if (count > MAX_UNINSTRUMENTED_ROWS)
        write_omitted_count(out, count - MAX_UNINSTRUMENTED_ROWS, "instrcc report --all");
}

void write_label_rows(struct writer *out, const struct function_result *result, const struct totals *totals) {
    enum { LABEL_COLUMNS = 22 };
    bool has_times = has_block_times(totals, result->function->time_mode);
    u32 block_count = result->record->block_count;
    write_string(out, (const char *)get_part_start(result->record, PART_NAME));
    write_string(out, "\n");
    for (u32 first = 0, end = 0; first < block_count; first = end) {
        u64 cycles = 0;
        bool has_run = false;
        /* A block without a label continues the previous one after a call. */
        for (; end == first || (end < block_count && !result->blocks[end].label.length); end++) {
            cycles += result->block_times ? round_to_integer(result->block_times[end].cycles) : 0;
            has_run |= get_block_count(result, end) != 0;
        }
        if (!has_run) continue;
        struct sized_string label = result->blocks[first].label, location = result->blocks[first].source_location;
        if (!first && label.length > LABEL_COLUMNS)
            label = (struct sized_string){(const u8 *)"(entry)", sizeof "(entry)" - 1};
        char buffer[NUMBER_TEXT_BYTES];
        write_string(out, "  ");
        write_bytes(out, label.bytes, label.length);
        write_padding(out, LABEL_COLUMNS, label.length);
        write_count_cell(out, get_block_count(result, first), !result->inexact_reasons, 16);
        if (is_timed(totals->timing))
            write_right_aligned(out, has_times ? format_integer(cycles, true, buffer) : "-", 16);
        write_padding(out, location.length ? 2 : 0, 0);
        write_bytes(out, location.bytes, location.length);
        write_string(out, "\n");
    }
}

static void write_label_table(struct writer *out, const struct dump *dump) {
    struct keyed_item *order = allocate_in_arena(dump->arena, dump->summary_count, sizeof *order);
    size_t count = 0;
    /* Functions with no time come last, ordered by their instructions. */
    for (struct function_summary *summary = dump->summaries; summary && order; summary = summary->next) {
        u64 hotness = summary->cycles ? 1ULL << 63 | summary->cycles : summary->instruction_count;
        if (summary->function->word_count) order[count++] = (struct keyed_item){hotness, summary};
    }
    sort_by_key(order, count);
    write_string(out, is_timed(dump->totals.timing)
                          ? "\nLABELS                             count           cycles  where\n"
                          : "\nLABELS                             count   where\n");
    while (count--) write_range(out, &dump->buffered, ((const struct function_summary *)order[count].item)->table_text);
}

void write_tables(struct writer *out, const struct dump *dump) {
    write_loop_table(out, dump);
    write_uninstrumented_table(out, dump);
    write_label_table(out, dump);
}
