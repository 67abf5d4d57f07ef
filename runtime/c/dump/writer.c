#include "writer.h"

void flush_writer(struct writer *out) {
    if (out->file != WRITE_TO_MEMORY) {
        if (!out->error) out->error = write_to_file(out->file, out->buffer, out->length);
        out->length = 0;
        return;
    }
    char *grown = grow_mapping(out->buffer, out->capacity, 2 * out->capacity);
    if (grown)
        out->buffer = grown, out->capacity *= 2;
    else
        out->error = -ENOMEM, out->length = 0;
}

void write_string(struct writer *out, const char *text) {
    while (*text) {
        char *cursor = reserve_bytes(out, 1), *end = out->buffer + out->capacity;
        while (*text && cursor < end) *cursor++ = *text++;
        out->length = (size_t)(cursor - out->buffer);
    }
}

void write_bytes(struct writer *out, const void *bytes, size_t size) {
    for (size_t offset = 0, count; offset < size; offset += count, out->length += count) {
        char *destination = reserve_bytes(out, 1);
        count = get_min(size - offset, out->capacity - out->length);
        copy_bytes(destination, (const char *)bytes + offset, count);
    }
}

void write_range(struct writer *out, const struct writer *source, struct text_range range) {
    write_bytes(out, source->buffer + range.start, range.end - range.start);
}

void write_printable_text(struct writer *out, const char *text) {
    for (; *text; text++) write_byte(out, (char)((u8)*text < ' ' || *text == 0x7f ? '?' : *text));
}

void write_padding(struct writer *out, size_t width, size_t text_width) {
    typedef u64 __attribute__((aligned(1), may_alias)) unaligned_u64;
    size_t count = text_width < width ? width - text_width : 0;
    char *destination = reserve_bytes(out, width + sizeof(u64));
    for (size_t i = 0; i < count; i += sizeof(u64)) *(unaligned_u64 *)(destination + i) = 0x2020202020202020;
    out->length += count;
}

void write_right_aligned(struct writer *out, const char *text, size_t width) {
    write_padding(out, width, get_min(get_string_length(text), width - 1));
    write_string(out, text);
}

void write_number(struct writer *out, u64 number) {
    char buffer[NUMBER_TEXT_BYTES];
    write_string(out, format_integer(number, false, buffer));
}

void write_grouped_number(struct writer *out, u64 number) {
    char buffer[NUMBER_TEXT_BYTES];
    write_string(out, format_integer(number, true, buffer));
}

const char *format_decimal(real value, int decimal_count, char text[NUMBER_TEXT_BYTES]) {
    char buffer[NUMBER_TEXT_BYTES];
    u64 unit = 1;
    for (int i = 0; i < decimal_count; i++) unit *= 10;
    u64 scaled = round_to_integer(value * (real)unit);
    text[0] = 0;
    append_string(text, NUMBER_TEXT_BYTES, format_integer(scaled / unit, true, buffer));
    if (decimal_count) append_string(text, NUMBER_TEXT_BYTES, ".");
    append_string(text, NUMBER_TEXT_BYTES, format_integer(unit + scaled % unit, false, buffer) + 1);
    return text;
}

void write_json_string(struct writer *out, const char *text) {
    write_byte(out, '"');
    for (; *text; text++) {
        u8 byte = (u8)*text;
        if (byte >= ' ' && byte != '"' && byte != '\\') {
            write_byte(out, *text);
            continue;
        }
        write_string(out, "\\u00");
        write_byte(out, "0123456789abcdef"[byte >> 4]);
        write_byte(out, "0123456789abcdef"[byte & 15]);
    }
    write_byte(out, '"');
}

void write_json_real(struct writer *out, real value) {
    u64 exponent = 0;
    for (; value > 1e15; exponent++) value /= 10;
    write_number(out, round_to_integer(value));
    write_json_number(out, "e", exponent);
}

void write_json_number(struct writer *out, const char *prefix, u64 number) {
    write_string(out, prefix);
    write_number(out, number);
}

void write_json_samples(struct writer *out, const struct sample_stats *samples, real scale) {
    write_json_number(out, "[", samples->count);
    write_json_number(out, ",", round_to_integer((real)samples->amount * scale));
    write_string(out, ",");
    write_json_real(out, samples->squared_amounts * scale * scale);
    write_json_time_parts(out, (real)samples->kernel_amount * scale, (real)samples->probe_amount * scale, (real)samples->probe_error * scale);
    write_string(out, "]");
}

void write_json_time_parts(struct writer *out, real kernel_cycles, real probe_cycles, real probe_error) {
    if (kernel_cycles + probe_cycles + probe_error <= 0) return;
    write_json_number(out, ",[", round_to_integer(kernel_cycles));
    write_json_number(out, ",", round_to_integer(probe_cycles));
    write_json_number(out, ",", round_to_integer(probe_error));
    write_string(out, "]");
}

void begin_json_row(struct writer *out, const char *prefix, bool *is_array_open) {
    if (!*is_array_open) write_string(out, prefix);
    write_string(out, *is_array_open ? ",[" : "[[");
    *is_array_open = true;
}

void end_json_rows(struct writer *out, bool is_array_open) {
    if (is_array_open) write_string(out, "]");
}
