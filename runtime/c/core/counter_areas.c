#include "counter_areas.h"

#include "../base/words.h"
#include "process.h"

enum {
    /* Up to this many mappings, areas lie far apart, which leaves room for a larger module in each. */
    MAX_SPARSE_MAPPING_COUNT = 96,
    /* Half of the kernel's default limit. The rest is the program's. */
    MAX_MAPPING_COUNT = 32 << 10,
    /* The step between two bases, as a fraction of the base: at first, and at most after failures. */
    MIN_STEP_DIVISOR = 2048,
    MAX_STEP_DIVISOR = 8,
    MIN_DISTANCE = 1 << 20,
};
/* In 32-bit code addresses wrap around, so this is 128 MiB below each module. */
#define MAX_DISTANCE ((uintptr_t)(sizeof(void *) == 4 ? 0xf8000000 : 1ULL << 46))
/* A nearer area may be in the way of the heap, so it is not worth leaving room for libraries. */
#define MIN_DISTANCE_FOR_FUTURE_LIBRARIES (1ULL << 32)

#define FOR_EACH_MAPPED_MODULE(each) \
    for (struct module * (each) = process->modules.list; (each); (each) = (each)->next) \
        if ((each)->is_in_areas)

static size_t get_mapping_size(const struct counter_area *area, const struct module *module) {
    return module->load_number <= area->padded_load_count ? area->padded_bytes : get_range_size(module->counter_pages);
}

static bool map_counters(const struct counter_area *area, const struct module *module) {
    return map_memory_at(module->counter_pages.start + area->base, get_mapping_size(area, module));
}

static void unmap_counters(const struct counter_area *area, const struct module *module) {
    unmap_memory((void *)(module->counter_pages.start + area->base), get_mapping_size(area, module));
}

/* Maps all modules, or none. */
static bool map_area(const struct counter_area *area) {
    FOR_EACH_MAPPED_MODULE(module) {
        if (map_counters(area, module)) continue;
        for (const struct module *mapped = process->modules.list; mapped != module; mapped = mapped->next)
            if (mapped->is_in_areas) unmap_counters(area, mapped);
        return false;
    }
    return true;
}

/* Libraries are at the top of the address space, so only the gap below the stack can hold their counters. The margin
 * lets the stack grow if the program raises its limit. */
static bool has_room_for_libraries(const struct area_pool *pool, uintptr_t base) {
    uintptr_t address = (uintptr_t)round_up(pool->library_address + base + base / 4, MAX_PAGE_BYTES);
    bool is_free = map_memory_at(address, MAX_PAGE_BYTES);
    if (is_free) unmap_memory((void *)address, MAX_PAGE_BYTES);
    return is_free;
}

static uintptr_t convert_distance_to_base(const struct area_pool *pool, uintptr_t distance) {
    return pool->base_kind == BASE_NEGATIVE ? -distance : distance;
}

/* Pads each module's mapping to reach that of the previous area, so that the kernel merges the two. */
static bool map_adjacent_area(struct area_pool *pool, struct counter_area *area, size_t largest_bytes) {
    if (pool->distance < MIN_DISTANCE + largest_bytes) return false;
    *area = (struct counter_area){.base = convert_distance_to_base(pool, pool->distance - largest_bytes),
                                  .padded_load_count = process->modules.load_count,
                                  .padded_bytes = largest_bytes};
    if (!map_area(area)) return false;
    pool->distance -= largest_bytes;
    return true;
}

/* Equal steps keep a later module from colliding with the others, unless its distance from one is a multiple. */
static bool map_distant_area(struct area_pool *pool, struct counter_area *area, size_t largest_bytes) {
    for (; pool->base_kind < BASE_KIND_COUNT; pool->base_kind++, pool->distance = 0) {
        bool is_for_libraries = pool->base_kind == BASE_FOR_FUTURE_LIBRARIES;
        u64 min_distance = is_for_libraries ? MIN_DISTANCE_FOR_FUTURE_LIBRARIES : MIN_DISTANCE;
        if (!pool->distance) pool->distance = MAX_DISTANCE;
        u64 step = (1ULL << (63 - __builtin_clzll(pool->distance))) / MIN_STEP_DIVISOR + largest_bytes;
        for (; pool->distance >= min_distance + step; step = get_min(2 * step, pool->distance / MAX_STEP_DIVISOR)) {
            pool->distance = (pool->distance - (uintptr_t)step) / MAX_PAGE_BYTES * MAX_PAGE_BYTES;
            *area = (struct counter_area){.base = convert_distance_to_base(pool, pool->distance)};
            if ((!is_for_libraries || has_room_for_libraries(pool, area->base)) && map_area(area)) return true;
        }
    }
    /* Memory may be freed before the next thread starts. */
    pool->base_kind = BASE_FOR_FUTURE_LIBRARIES;
    return false;
}

static struct counter_area *create_area(struct area_pool *pool) {
    unmap_unloaded_modules();
    size_t module_count = 0, largest_bytes = 0;
    FOR_EACH_MAPPED_MODULE(module) {
        module_count++;
        largest_bytes = (size_t)get_max(largest_bytes, get_range_size(module->counter_pages));
    }
    struct counter_area mapped;
    if (pool->mapping_count < MAX_SPARSE_MAPPING_COUNT || !map_adjacent_area(pool, &mapped, largest_bytes)) {
        if (pool->mapping_count >= MAX_MAPPING_COUNT || !map_distant_area(pool, &mapped, largest_bytes)) return NULL;
        pool->mapping_count += module_count;
    }
    struct counter_area *area = allocate_shared_memory(sizeof *area);
    if (!area) return NULL;
    *area = mapped;
    area->load_count = process->modules.load_count;
    PUSH(pool->list, area);
    return area;
}

bool is_area_complete(const struct counter_area *area) {
    return area && area->load_count >= process->modules.load_count;
}

struct counter_area *take_counter_area(void) {
    struct area_pool *pool = &process->areas;
    for (struct counter_area *area; (area = pool->free_list);) {
        pool->free_list = area->next_free;
        if (is_area_complete(area)) return area;
    }
    return create_area(pool);
}

void release_counter_area(struct counter_area *area) {
    area->next_free = process->areas.free_list;
    process->areas.free_list = area;
}

void reset_counter_areas(const struct counter_area *own_area) {
    struct area_pool *pool = &process->areas;
    pool->free_list = NULL;
    for (struct counter_area *area = pool->list; area; area = area->next) {
        FOR_EACH_LOADED_MODULE(module) {
            if (has_module(area, module))
                advise_memory(module->counter_pages.start + area->base, get_mapping_size(area, module), ADVISE_DISCARD);
        }
        if (area != own_area) release_counter_area(area);
    }
    FOR_EACH_LOADED_MODULE(module) {
        clear_words((void *)module->counters, get_word_count(module));
    }
    pool->first.load_count = UINT32_MAX;
    if (own_area != &pool->first) release_counter_area(&pool->first);
    if (!pool->library_address) pool->library_address = get_thread_pointer();
}

void unmap_unloaded_modules(void) {
    FOR_EACH_MAPPED_MODULE(module) {
        if (module->is_loaded || is_module_mapped(module)) continue;
        for (const struct counter_area *area = process->areas.list; area; area = area->next)
            if (has_module(area, module)) unmap_counters(area, module);
        module->is_in_areas = false;
    }
}

bool map_module_counters(struct module *module) {
    bool is_complete = true;
    for (struct counter_area *area = process->areas.list; area; area = area->next) {
        if (area->load_count + 1 == module->load_number && map_counters(area, module))
            STORE(area->load_count, module->load_number);
        else
            is_complete = false;
    }
    module->is_in_areas = true;
    return is_complete;
}
