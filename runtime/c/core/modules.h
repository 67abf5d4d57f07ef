/* Instrumented executables and libraries: finds their functions, and keeps their counts after dlclose. */
#pragma once
#include "records.h"

/* An index entry with its pointers resolved, which stays valid after its module is unloaded. */
struct function {
    const void *record;
    const char *unit;
    u32 first_word, word_count;
    u8 time_mode, is_guarded, is_ir, is_probe_free;
    struct {
        i32 start; /* relative to the module's slot header */
        u32 size;
    } fragments[MAX_FRAGMENTS];
};

/* It outlives dlclose, and is reused if the same library is loaded again. */
struct module {
    struct module *next;
    u32 id; /* from 1 */
    u64 build_id;
    char path[256];
    bool is_loaded, is_started, has_copied_records;
    bool is_in_areas;           /* the counter areas have mappings for it */
    bool is_in_every_area;      /* its slot header can be read through any thread's base */
    u32 load_number;            /* from 1, and new at each load */
    u32 time_modes;             /* a bit for each */
    uintptr_t counters, header; /* their addresses in the first thread slot */
    uintptr_t slot_base_offset; /* see get_slot_base_offset */
    size_t counter_bytes;
    struct range counter_pages, code, runtime_code, publishing_hooks;
    const struct index_entry *entries;
    u32 function_count;
    struct function *functions; /* NULL until list_functions succeeds */
    u32 *load_token;            /* a word in the module's own memory, which shows that it is still mapped */
    void (*become_leader)(void);
};

struct module_registry {
    struct module *list, *leader;
    u32 count, load_count;
    u32 time_modes; /* the union over all modules */
    bool has_executable, has_probe_free_code;
};

/* One slot's counters for a module that was unloaded: those of its last load, and the sum of all earlier ones. */
struct saved_counters {
    struct saved_counters *next;
    const struct module *module;
    u64 *last, *earlier;
};

#define FOR_EACH_LOADED_MODULE(each) \
    for (const struct module *(each) = LOAD(process->modules.list); (each); (each) = (each)->next) \
        if ((each)->is_loaded)

/* The module that this copy of the runtime is linked into. NULL until attach_module succeeds. */
INTERNAL struct module *current_module;

struct thread_slot;

/* Needs the process lock. Returns false if there is no memory. */
INTERNAL bool attach_module(void);
#ifdef INSTRCC_SHARED
/* Needs the process lock. Saves the module's records and counters, since a destructor cannot tell dlclose from exit. */
INTERNAL void detach_module(void);
#endif
/* At exit, a library whose destructor has run is still mapped, and may be called. */
INTERNAL bool is_module_mapped(const struct module *module);
/* Fills in `module->functions`. Returns whether it could. */
INTERNAL bool list_functions(struct module *module);
INTERNAL struct saved_counters *find_saved_counters(const struct thread_slot *slot, const struct module *module);
INTERNAL bool is_in_runtime(uintptr_t address);
/* Returns the module address of `address`, or 0 if that is not in instrumented code. */
INTERNAL u64 find_module_address(uintptr_t address);

/* A module address is a module's id and an offset from its slot header. It outlives the module, and sorts as
 * addresses do. */
static inline u64 make_module_address(const struct module *module, i32 offset) {
    return (u64)module->id << 32 | ((u32)offset ^ 1U << 31);
}

static inline size_t get_word_count(const struct module *module) { return module->counter_bytes / sizeof(u64); }
