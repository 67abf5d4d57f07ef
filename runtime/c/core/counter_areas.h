/* The memory for each thread's counters. A probe adds its thread's base to a counter's address, so a counter area is
 * a base, and a mapping at that distance from each module's counters. The first area has base 0, and is the modules'
 * own memory.
 *
 * A new thread inherits its parent's base, and reads a module's slot header through it. An area is therefore never
 * unmapped, and a module that is loaded later is mapped into every area. */
#pragma once
#include "modules.h"

struct counter_area {
    struct counter_area *next, *next_free;
    uintptr_t base;
    u32 load_count;        /* it has the modules whose load_number does not exceed this */
    u32 padded_load_count; /* likewise for those whose mapping has padded_bytes */
    size_t padded_bytes;
};

/* Areas are placed at descending bases, in one pass for each kind. */
enum base_kind {
    BASE_FOR_FUTURE_LIBRARIES, /* leaves room for libraries that are not loaded yet */
    BASE_POSITIVE,
    BASE_NEGATIVE, /* the last resort, since a debugger cannot write the registers of such a thread */
    BASE_KIND_COUNT
};

struct area_pool {
    struct counter_area first, *list, *free_list; /* `list` lacks the first */
    enum base_kind base_kind;
    uintptr_t distance;        /* the magnitude of the last base, or 0 at the start of a pass */
    uintptr_t library_address; /* where the dynamic linker maps libraries */
    size_t mapping_count;      /* without those that the kernel merged with a neighbour */
    bool has_set_base;         /* some thread has had a base other than 0 */
};

/* All these need the process lock. */

/* Makes every area free, and zeroes its counters. `own_area`, which may be NULL, stays in use. */
INTERNAL void reset_counter_areas(const struct counter_area *own_area);
/* Returns a complete area that no slot uses, or NULL if there is no address space for one. */
INTERNAL struct counter_area *take_counter_area(void);
INTERNAL void release_counter_area(struct counter_area *area);
/* Whether `area`, which may be NULL, has every module. */
INTERNAL bool is_area_complete(const struct counter_area *area);
/* Frees the counters of the modules that dlclose has unmapped. */
INTERNAL void unmap_unloaded_modules(void);
/* Maps `module`, which has the latest load_number, into the areas. Returns whether that succeeded in all of them. */
INTERNAL bool map_module_counters(struct module *module);

static inline bool has_module(const struct counter_area *area, const struct module *module) {
    return area && module->load_number <= area->load_count;
}
