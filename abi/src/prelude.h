/* Generated from the crate instrcc-abi. Do not edit. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Each reader advances `*cursor` past the field that it returns. */

static inline uint64_t read_uleb128(const uint8_t **cursor) {
    uint64_t number = 0;
    for (int shift = 0;; shift += 7) {
        uint8_t byte = *(*cursor)++;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) return number;
    }
}

static inline int64_t read_sign_magnitude(const uint8_t **cursor) {
    uint64_t number = read_uleb128(cursor);
    return number & 1 ? -(int64_t)(number >> 1) : (int64_t)(number >> 1);
}

#define NO_INDEX SIZE_MAX

/* Returns NO_INDEX if the index is absent. */
static inline size_t read_optional_index(const uint8_t **cursor) { return (size_t)read_uleb128(cursor) - 1; }

static inline const char *read_terminated_string(const uint8_t **cursor) {
    const char *text = (const char *)*cursor;
    while (*(*cursor)++) {
    }
    return text;
}

struct sized_string {
    const uint8_t *bytes;
    size_t length;
};

static inline struct sized_string read_sized_string(const uint8_t **cursor) {
    size_t length = (size_t)read_uleb128(cursor);
    *cursor += length;
    return (struct sized_string){*cursor - length, length};
}

