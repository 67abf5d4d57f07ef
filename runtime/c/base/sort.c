#include "sort.h"

static void sift_down(struct keyed_item *heap, size_t count, size_t index, struct keyed_item item) {
    for (size_t child; (child = 2 * index + 1) < count; index = child) {
        child += child + 1 < count && heap[child + 1].key > heap[child].key;
        if (heap[child].key <= item.key) break;
        heap[index] = heap[child];
    }
    heap[index] = item;
}

void sort_by_key(struct keyed_item *items, size_t count) {
    for (size_t index = count / 2; index--;) sift_down(items, count, index, items[index]);
    while (count-- > 1) {
        struct keyed_item last = items[count];
        items[count] = items[0];
        sift_down(items, count, 0, last);
    }
}

const struct keyed_item *find_lower_bound(const struct keyed_item *items, size_t count, u64 key) {
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (items[middle].key < key)
            low = middle + 1;
        else
            high = middle;
    }
    return items + low;
}
