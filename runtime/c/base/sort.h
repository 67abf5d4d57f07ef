/* Heapsort, which needs neither memory nor recursion. */
#pragma once
#include "prelude.h"

struct keyed_item {
    u64 key;
    void *item;
};

/* Ascending. */
INTERNAL void sort_by_key(struct keyed_item *items, size_t count);
/* Returns the first of the sorted `items` whose key is at least `key`. */
INTERNAL const struct keyed_item *find_lower_bound(const struct keyed_item *items, size_t count, u64 key);
