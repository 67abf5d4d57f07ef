/* How trip count and time vary among the timed entries of a loop: a histogram of each, by powers of two. */
#pragma once
#include "../base/prelude.h"

/* Each timed entry is weighted by the entries that it represents. */
struct histogram_bin {
    struct histogram_bin *next;
    u64 entry_count, sum, min, max;
};

/* All threads share it. */
struct loop_histograms {
    struct loop_histograms *children[2];
    u64 timer_address; /* a module address */
    u64 timed_entry_count;
    bool is_invalid, lacks_trip_counts;
    struct histogram_bin *trip_bins, *tick_bins;
};

/* Each bucket is a binary tree over further bits of the hash, so that many loops do not slow a lookup. */
struct histogram_table {
    struct loop_histograms *buckets[512];
};

/* NULL if no entry of the loop was timed. */
INTERNAL const struct loop_histograms *find_histograms(u64 timer_address);
/* `trip_count` is negative if it is unknown. Recursive entries during a timed one are never timed, so a loop that
 * `has_recursed` has no unbiased sample, and loses its histograms. */
INTERNAL void record_timed_entry(u64 timer_address, i64 trip_count, i64 ticks, u64 weight, bool has_recursed);
