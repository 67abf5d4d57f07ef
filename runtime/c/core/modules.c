#include "modules.h"

#include "../base/text.h"
#include "../base/words.h"
#include "process.h"

/* The module's other entries lie on both sides of this empty one. The linker's __start_ symbols would keep every
 * entry alive under --gc-sections, and each entry its function. */
extern HIDDEN const struct index_entry instrcc_anchor_entry;
/* clang-format off */
__asm__(".section " INDEX_SECTION ",\"a\",@progbits\n .p2align 3\n"
        "instrcc_anchor_entry: .quad " STRINGIFY(INDEX_ENTRY_MAGIC) "\n .zero " STRINGIFY(INDEX_ENTRY_BYTES) " - 8\n"
        ".text\n");
/* clang-format on */

INTERNAL_DEFINITION struct module *current_module;
STATIC_DATA u32 load_token;

static bool is_index_entry(const struct index_entry *entry, const struct index_entry *neighbour) {
    bool is_same_page = (uintptr_t)entry / PAGE_BYTES == (uintptr_t)neighbour / PAGE_BYTES;
    return (is_same_page || is_mapped_word_equal(entry, (u32)INDEX_ENTRY_MAGIC)) && entry->magic == INDEX_ENTRY_MAGIC;
}

/* Fills in `module` from the index of the module that this code is linked into. */
static void scan_index(struct module *module) {
    const struct index_entry *anchor = &instrcc_anchor_entry;
    /* Hides its origin: to the compiler it is a single object, with nothing on either side. */
    __asm__("" : "+r"(anchor));
    const struct index_entry *first = anchor, *end = anchor + 1;
    while (is_index_entry(first - 1, first)) first--;
    while (is_index_entry(end, end - 1)) end++;
    module->entries = first;
    module->function_count = (u32)(end - first);
    module->counters = module->header = (uintptr_t)&first_slot_header;
    uintptr_t counters_end = module->header + sizeof first_slot_header;
    module->code = (struct range){UINTPTR_MAX, 0};
    module->build_id = 0;
    for (const struct index_entry *entry = first; entry < end; entry++) {
        module->build_id += entry->hash * (2 * entry->time_mode + 1);
        if (!entry->word_count) continue;
        process->modules.has_probe_free_code |= entry->is_probe_free;
        module->time_modes |= 1U << entry->time_mode;
        uintptr_t counters = (uintptr_t)resolve_relative_pointer(&entry->counters);
        module->counters = get_min(module->counters, counters);
        counters_end = get_max(counters_end, counters + entry->word_count * sizeof(u64));
        for (int i = 0; i < MAX_FRAGMENTS && entry->fragments[i].size; i++) {
            uintptr_t start = (uintptr_t)resolve_relative_pointer(&entry->fragments[i].start);
            module->code.start = get_min(module->code.start, start);
            module->code.end = get_max(module->code.end, start + entry->fragments[i].size);
        }
    }
    module->code.start = get_min(module->code.start, module->code.end);
    module->counter_bytes = round_up(counters_end - module->counters, sizeof(u64));
    size_t page_bytes = get_page_size();
    module->counter_pages = (struct range){module->counters & -page_bytes, round_up(counters_end, page_bytes)};
    module->runtime_code = (struct range){(uintptr_t)instrcc_text, (uintptr_t)instrcc_text_end};
    module->publishing_hooks = (struct range){(uintptr_t)instrcc_hooks, (uintptr_t)instrcc_hooks_end};
    module->slot_base_offset = get_slot_base_offset();
    module->load_token = &load_token;
    module->become_leader = become_leader;
}

struct saved_counters *find_saved_counters(const struct thread_slot *slot, const struct module *module) {
    struct saved_counters *saved = slot->saved_counters;
    while (saved && saved->module != module) saved = saved->next;
    return saved;
}

bool is_module_mapped(const struct module *module) {
    return is_mapped_word_equal(module->load_token, PROCESS_MAGIC + module->load_number);
}

bool attach_module(void) {
    unmap_unloaded_modules();
    struct module_registry *registry = &process->modules;
    struct module scanned = {0};
    scan_index(&scanned);
    struct module *module = registry->list;
    while (module && (module->is_loaded || module->build_id != scanned.build_id ||
                      module->counter_bytes != scanned.counter_bytes))
        module = module->next;
    if (module) {
        FOR_EACH_SLOT(slot) {
            struct saved_counters *saved = find_saved_counters(slot, module);
            if (!saved) continue;
            add_words(saved->earlier, saved->last, get_word_count(module));
            clear_words(saved->last, get_word_count(module));
        }
    } else if ((module = allocate_shared_memory(sizeof *module))) {
        module->id = ++registry->count;
        PUSH(registry->list, module);
    } else {
        return false;
    }
    scan_index(module);
    module->load_number = ++registry->load_count;
    load_token = PROCESS_MAGIC + module->load_number;
    registry->time_modes |= module->time_modes;
    module->is_in_every_area = map_module_counters(module);
    STORE(module->is_loaded, true);
    current_module = module;
    STORE(is_header_mapped, module->is_in_every_area);
    return true;
}

bool list_functions(struct module *module) {
    if (module->functions) return true;
    if (!module->is_loaded || !(module->functions = map_memory(module->function_count * sizeof(struct function))))
        return false;
    for (u32 index = 0; index < module->function_count; index++) {
        const struct index_entry *entry = &module->entries[index];
        struct function *function = &module->functions[index];
        if (!entry->record) continue;
        uintptr_t counters = (uintptr_t)resolve_relative_pointer(&entry->counters);
        *function = (struct function){.record = resolve_relative_pointer(&entry->record),
                                      .unit = resolve_relative_pointer(&entry->unit),
                                      .first_word = (u32)((counters - module->counters) / sizeof(u64)),
                                      .word_count = entry->word_count,
                                      .time_mode = (u8)entry->time_mode,
                                      .is_guarded = (u8)entry->is_guarded,
                                      .is_probe_free = (u8)entry->is_probe_free,
                                      .is_ir = (u8)entry->is_ir};
        for (int i = 0; i < MAX_FRAGMENTS; i++) {
            uintptr_t start = (uintptr_t)resolve_relative_pointer(&entry->fragments[i].start);
            function->fragments[i].start = (i32)(start - module->header);
            function->fragments[i].size = entry->fragments[i].size;
        }
    }
    return true;
}

#ifdef INSTRCC_SHARED
static size_t get_string_pair_size(const char *first) {
    return (size_t)(get_next_string(get_next_string(first)) - first);
}

/* Copies the records of `module` to `buffer`, and returns their size. If `buffer` is NULL, only measures them. */
static size_t copy_records(struct module *module, char *buffer) {
    size_t offset = 0;
    const char *unit = NULL, *copied_unit = NULL;
    for (u32 index = 0; index < module->function_count; index++) {
        struct function *function = &module->functions[index];
        const char *record = function->record;
        if (!record) continue;
        if (function->unit != unit) {
            unit = function->unit;
            if (buffer) copied_unit = copy_bytes(buffer + offset, unit, get_string_pair_size(unit));
            offset += round_up(get_string_pair_size(unit), 8);
        }
        size_t size = function->word_count
                          ? (size_t)((const char *)get_part_start(function->record, RECORD_PART_COUNT) - record)
                          : get_string_pair_size(record);
        if (buffer) {
            function->record = copy_bytes(buffer + offset, record, size);
            function->unit = copied_unit;
        }
        offset += round_up(size, 8);
    }
    return offset;
}

static void save_counters(struct thread_slot *slot, const struct module *module) {
    struct saved_counters *saved = find_saved_counters(slot, module);
    if (!saved && (saved = allocate_shared_memory(sizeof *saved)) &&
        (saved->last = map_memory(2 * module->counter_bytes))) {
        saved->module = module;
        saved->earlier = saved->last + get_word_count(module);
        PUSH(slot->saved_counters, saved);
    }
    if (saved && saved->last)
        add_words(saved->last, get_slot_counters(slot, module), get_word_count(module));
    else
        mark_inexact(INEXACT_OUT_OF_MEMORY);
}

void detach_module(void) {
    struct module *module = current_module;
    char *buffer = NULL;
    if (!module->has_copied_records && list_functions(module) && (buffer = map_memory(copy_records(module, NULL) + 1)))
        copy_records(module, buffer);
    if (!(module->has_copied_records |= buffer != NULL)) {
        module->functions = NULL;
        mark_inexact(INEXACT_OUT_OF_MEMORY);
    }
    FOR_EACH_SLOT(slot) {
        if (!has_counters_in(slot, module)) continue;
        if ((uintptr_t)slot->clock.current_label - (uintptr_t)get_slot_counters(slot, module) < module->counter_bytes)
            close_label(&slot->clock);
        save_counters(slot, module);
    }
    STORE(module->is_loaded, false);
    module->is_started = false;
}
#endif

bool is_in_runtime(uintptr_t address) {
    FOR_EACH_LOADED_MODULE(module) {
        if (is_in_range(module->runtime_code, address)) return true;
    }
    return false;
}

u64 find_module_address(uintptr_t address) {
    FOR_EACH_LOADED_MODULE(module) {
        if (is_in_range(module->code, address)) return make_module_address(module, (i32)(address - module->header));
    }
    return 0;
}
