#include "histograms.h"

#include "process.h"

/* Returns the link that points to the loop's histograms, or that would. */
static struct loop_histograms **find_histograms_link(u64 timer_address) {
    struct histogram_table *table = &process->run.histograms;
    struct loop_histograms **link = &table->buckets[hash_integer(timer_address) % ARRAY_LENGTH(table->buckets)];
    u32 path_bits = hash_integer(timer_address) / ARRAY_LENGTH(table->buckets);
    for (struct loop_histograms *node; (node = LOAD(*link)) && node->timer_address != timer_address; path_bits >>= 1)
        link = &node->children[path_bits & 1];
    return link;
}

const struct loop_histograms *find_histograms(u64 timer_address) {
    const struct loop_histograms *node = LOAD(*find_histograms_link(timer_address));
    return node && node->timer_address == timer_address ? node : NULL;
}

static struct loop_histograms *get_or_create_histograms(u64 timer_address) {
    for (struct loop_histograms *created = NULL;;) {
        struct loop_histograms **link = find_histograms_link(timer_address), *node = LOAD(*link);
        if (node && node->timer_address == timer_address) return node;
        if (node) continue; /* Another thread has just set the link. */
        if (!created && !(created = allocate_for_samples(sizeof *created))) return NULL;
        created->timer_address = timer_address;
        if (COMPARE_EXCHANGE(*link, node, created)) return created;
    }
}

static bool has_same_highest_bit(u64 a, u64 b) { return (a ^ b) <= (a & b); }

static void add_to_histogram(struct loop_histograms *histograms, struct histogram_bin **bins, u64 value, u64 weight) {
    struct histogram_bin *bin = LOAD(*bins);
    while (bin && !has_same_highest_bit(bin->max, value)) bin = bin->next;
    if (!bin) {
        if (!(bin = allocate_for_samples(sizeof *bin))) {
            histograms->is_invalid = true;
            return;
        }
        bin->min = bin->max = value;
        PUSH(*bins, bin);
    }
    for (u64 min = LOAD(bin->min); value < min && !COMPARE_EXCHANGE(bin->min, min, value);) {
    }
    for (u64 max = LOAD(bin->max); value > max && !COMPARE_EXCHANGE(bin->max, max, value);) {
    }
    ADD(bin->sum, weight * value);
    ADD(bin->entry_count, weight);
}

void record_timed_entry(u64 timer_address, i64 trip_count, i64 ticks, u64 weight, bool has_recursed) {
    struct loop_histograms *histograms = get_or_create_histograms(timer_address);
    if (!histograms) return;
    if (has_recursed) histograms->is_invalid = true;
    if (trip_count < 0) histograms->lacks_trip_counts = true;
    if (histograms->is_invalid) return;
    ADD(histograms->timed_entry_count, 1);
    if (!histograms->lacks_trip_counts) add_to_histogram(histograms, &histograms->trip_bins, (u64)trip_count, weight);
    add_to_histogram(histograms, &histograms->tick_bins, ticks < 0 ? 0 : (u64)ticks, weight);
}
