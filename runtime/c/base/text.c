#include "text.h"

size_t get_string_length(const char *text) {
    size_t length = 0;
    while (text[length]) length++;
    return length;
}

const char *get_next_string(const char *text) { return text + get_string_length(text) + 1; }

const char *skip_prefix(const char *text, const char *prefix) {
    while (*prefix)
        if (*text++ != *prefix++) return NULL;
    return text;
}

bool is_same_string(const char *a, const char *b) {
    const char *rest = skip_prefix(a, b);
    return rest && !*rest;
}

void append_string(char *text, size_t size, const char *suffix) {
    size_t length = get_string_length(text);
    while (*suffix && length + 1 < size) text[length++] = *suffix++;
    text[length] = 0;
}

char *format_integer(u64 number, bool has_separators, char buffer[NUMBER_TEXT_BYTES]) {
    char *first = buffer + NUMBER_TEXT_BYTES - 1;
    *first = 0;
    for (int count = 0; number || !count; number /= 10, count++) {
        if (has_separators && count && count % 3 == 0) *--first = ',';
        *--first = (char)('0' + number % 10);
    }
    return first;
}

void append_number(char *text, size_t size, u64 number) {
    char buffer[NUMBER_TEXT_BYTES];
    append_string(text, size, format_integer(number, false, buffer));
}

u64 parse_number(const char **cursor, u32 base) {
    u64 number = 0;
    for (char digit; ((digit = **cursor) >= '0' && digit <= '9') || (digit >= 'a' && digit <= 'f'); ++*cursor)
        number = number * base + (u64)(digit <= '9' ? digit - '0' : digit - 'a' + 10);
    *cursor += **cursor != 0;
    return number;
}
