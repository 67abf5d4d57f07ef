/* Decodes the unwind rules for an address from .eh_frame (DWARF 5, section 6.4, and the Linux Standard Base,
 * "Exception Frames"). Only the stack pointer, the frame pointer and the return address are tracked. */
#pragma once
#include "../os.h"

/* `index` is an .eh_frame_hdr. */
INTERNAL bool has_search_table(const u8 *index);
/* Returns a word of `tables` in which two objects probably differ, or NULL if there are no tables. */
INTERNAL const u32 *find_distinctive_word(const struct unwind_tables *tables);
/* Returns the start of the function around `address`, or 0. `*rules` is unchanged if they cannot be decoded. */
INTERNAL uintptr_t find_unwind_rules(const struct unwind_tables *tables, uintptr_t address, struct unwind_rules *rules);
INTERNAL i64 read_sleb128(const u8 **cursor);
