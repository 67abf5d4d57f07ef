/* Access to the records in instrumented code. abi.h, which is generated from the crate in abi/, has their layout. */
#pragma once
#include "../base/prelude.h"
#include "abi.h"

static inline const void *resolve_relative_pointer(const i32 *field) { return (const char *)field + *field; }

/* Returns the offset of each address map entry from the start of its fragment. */
static inline const u32 *get_address_map_offsets(const struct function_record *record) {
    return (const u32 *)(record + 1);
}

/* For RECORD_PART_COUNT, returns the end of the record. */
static inline const u8 *get_part_start(const struct function_record *record, int part) {
    const u32 *offsets_end = get_address_map_offsets(record) + record->address_map_ends[MAX_FRAGMENTS - 1];
    return (const u8 *)offsets_end + (part ? record->part_ends[part - 1] : 0);
}

static inline size_t get_part_size(const struct function_record *record, enum record_part part) {
    return (size_t)(get_part_start(record, (int)part + 1) - get_part_start(record, (int)part));
}

static inline size_t get_value_count(const struct function_record *record) {
    return get_group_start(record, VALUE_GROUP_COUNT);
}
