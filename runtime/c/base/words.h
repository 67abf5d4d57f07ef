/* Arrays of counter words. Most are zero, and these functions write to no page that does not change. */
#pragma once
#include "prelude.h"

static inline void add_words(u64 *destination, const u64 *source, size_t count) {
    for (size_t i = 0; i < count; i++) {
        u64 word = ((const volatile u64 *)source)[i];
        if (word) destination[i] += word;
    }
}

/* `memory` may hold an object of any type. */
static inline void clear_words(void *memory, size_t count) {
    u64 __attribute__((may_alias)) *words = memory;
    for (size_t i = 0; i < count; i++)
        if (words[i]) words[i] = 0;
}

static inline bool has_nonzero_word(const u64 *words, size_t count) {
    while (count && !words[count - 1]) count--;
    return count;
}
