/* Buffered text. After an error it discards its input, so a caller checks once, at the end. */
#pragma once
#include "../base/text.h"
#include "model.h"

enum { WRITER_BUFFER_BYTES = 64 << 10, WRITE_TO_MEMORY = -1 };

/* With the `file` WRITE_TO_MEMORY, `buffer` is a mapping of its own, which grows. */
struct writer {
    long file, error;
    char *buffer;
    size_t length, capacity;
};

/* Empties the buffer into the file, or grows it. */
INTERNAL void flush_writer(struct writer *out);
INTERNAL void write_string(struct writer *out, const char *text);
INTERNAL void write_bytes(struct writer *out, const void *bytes, size_t size);
/* Writes a part of what `source` holds in memory. */
INTERNAL void write_range(struct writer *out, const struct writer *source, struct text_range range);
/* Replaces control characters. */
INTERNAL void write_printable_text(struct writer *out, const char *text);
/* Pads a cell of `text_width` columns to `width`. */
INTERNAL void write_padding(struct writer *out, size_t width, size_t text_width);
/* Always starts with a space, so that wide cells stay apart. */
INTERNAL void write_right_aligned(struct writer *out, const char *text, size_t width);
INTERNAL void write_number(struct writer *out, u64 number);
/* With thousands separators. */
INTERNAL void write_grouped_number(struct writer *out, u64 number);
INTERNAL const char *format_decimal(real value, int decimal_count, char text[NUMBER_TEXT_BYTES]);

INTERNAL void write_json_string(struct writer *out, const char *text);
/* In exponent notation, with up to 15 significant digits and none after the point. */
INTERNAL void write_json_real(struct writer *out, real value);
/* Writes `prefix`, such as a comma and a key, and then `number`. */
INTERNAL void write_json_number(struct writer *out, const char *prefix, u64 number);
/* Writes `[count, amount, squares]`, with each amount multiplied by `scale`. */
/* Writes a comma and the three values, unless all are 0. */
INTERNAL void write_json_time_parts(struct writer *out, real kernel_cycles, real probe_cycles, real probe_error);
INTERNAL void write_json_samples(struct writer *out, const struct sample_stats *samples, real scale);
/* Starts an element, itself an array, of an array that is omitted when it is empty. `prefix` has its key. */
INTERNAL void begin_json_row(struct writer *out, const char *prefix, bool *is_array_open);
INTERNAL void end_json_rows(struct writer *out, bool is_array_open);

/* Returns where a few bytes can be stored. The caller adds their number to `length`. */
static inline char *reserve_bytes(struct writer *out, size_t size) {
    if (out->length + size > out->capacity) flush_writer(out);
    return out->buffer + out->length;
}

static inline void write_byte(struct writer *out, char byte) {
    *reserve_bytes(out, 1) = byte;
    out->length++;
}
