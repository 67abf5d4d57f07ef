/* Strings and numbers, without the C library. */
#pragma once
#include "prelude.h"

enum { NUMBER_TEXT_BYTES = 32 };

INTERNAL size_t get_string_length(const char *text);
/* Returns the string that follows the terminator of `text`. */
INTERNAL const char *get_next_string(const char *text);
/* Returns the rest of `text` if it starts with `prefix`, and NULL otherwise. */
INTERNAL const char *skip_prefix(const char *text, const char *prefix);
INTERNAL bool is_same_string(const char *a, const char *b);
/* Appends to the string in a buffer of `size` bytes, and truncates what does not fit. */
INTERNAL void append_string(char *text, size_t size, const char *suffix);
INTERNAL void append_number(char *text, size_t size, u64 number);
/* Returns the start of the digits, which are at the end of `buffer`. */
INTERNAL char *format_integer(u64 number, bool has_separators, char buffer[NUMBER_TEXT_BYTES]);
/* Parses lowercase digits, and advances `*cursor` past them and one delimiter. */
INTERNAL u64 parse_number(const char **cursor, u32 base);
