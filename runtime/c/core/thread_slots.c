#include "thread_slots.h"

#include "../arch/hooks.h"
#include "../base/words.h"
#include "process.h"

/* These are not reused, so that a report by thread shows their threads separately. */
enum { DEDICATED_SLOT_COUNT = 16 };

static inline struct thread_slot *read_owned_slot(const struct slot_header *header) {
    bool is_owner = read_slot_word(&header->owner) == get_thread_pointer();
    return is_owner ? (struct thread_slot *)read_slot_word(&header->slot) : NULL;
}

static inline struct thread_slot *get_owned_slot(void) {
    return is_header_mapped ? read_owned_slot(&first_slot_header) : NULL;
}

static struct thread_slot **get_sharing_cache_entry(void) {
    struct slot_pool *pool = &process->run.slots;
    return &pool->sharing_cache[hash_integer(get_thread_pointer()) % ARRAY_LENGTH(pool->sharing_cache)];
}

/* For the threads and modules whose owner check always fails. It makes no system call. */
static struct thread_slot *find_active_slot(void) {
    if (!current_module) return NULL;
    struct thread_slot *slot = *get_sharing_cache_entry();
    if (slot && slot->is_live && slot->is_sharing && slot->thread_pointer == get_thread_pointer()) return slot;
    /* A thread-local base belongs to one module, and cannot reach the header of another. */
    const struct module *leader = HAS_THREAD_LOCAL_BASE ? NULL : process->modules.leader;
    if (is_header_mapped || !leader || !leader->is_in_every_area) return NULL;
    slot = read_owned_slot((const struct slot_header *)leader->header);
    return slot && has_counters_in(slot, current_module) ? slot : NULL;
}

struct thread_slot *find_current_slot(void) {
    struct thread_slot *owned = get_owned_slot();
    if (owned && owned->thread_pointer == get_thread_pointer()) return owned;
    int tid = is_own_process() ? get_thread_id() : 0;
    FOR_EACH_SLOT(slot) {
        if (slot->is_live && slot->thread_pointer == get_thread_pointer() && (slot->tid == tid || !tid)) return slot;
    }
    return NULL;
}

void clear_slot_owner(const struct thread_slot *slot) {
    FOR_EACH_LOADED_MODULE(module) {
        if (has_counters_in(slot, module) && get_slot_header(slot, module)->slot == slot)
            *get_slot_header(slot, module) = (struct slot_header){0, NULL, 0};
    }
}

static void set_slot_owner(struct thread_slot *slot, const struct module *module) {
    if (slot->is_sharing || !has_counters_in(slot, module)) return;
    get_slot_header(slot, module)->slot = slot;
    get_slot_header(slot, module)->owner = slot->thread_pointer;
}

static void free_slot(struct thread_slot *slot) {
    struct slot_pool *pool = &process->run.slots;
    stop_sampling(slot);
    clear_slot_owner(slot);
    STORE(slot->is_live, false);
    if (slot->index < DEDICATED_SLOT_COUNT) return;
    slot->next_free = pool->free_list;
    pool->free_list = slot;
}

void release_thread_slot(struct thread_slot *slot) {
    struct slot_pool *pool = &process->run.slots;
    pool->recent_exits[pool->exit_count++ % ARRAY_LENGTH(pool->recent_exits)] =
        (struct exited_thread){slot->tid, read_own_cpu_clock(), slot};
    free_slot(slot);
}

/* A thread that runs instrumented code after its last destructor exits without releasing its slot. */
static void sweep_slots(struct slot_pool *pool) {
    u32 live_count = 0;
    FOR_EACH_SLOT(slot) {
        if (slot->is_live && has_thread_exited(slot->tid)) free_slot(slot);
        live_count += slot->is_live;
    }
    pool->next_sweep_count = live_count + live_count / 2 + 2 * DEDICATED_SLOT_COUNT;
}

static struct thread_slot *create_slot(struct slot_pool *pool) {
    struct thread_slot *slot = allocate_shared_memory(sizeof *slot);
    if (!slot) return NULL;
    /* The run starts with its first instrumented code, and not with the constructors of plain libraries. */
    if (!pool->count) start_clocks();
    slot->index = pool->count++;
    close_label(&slot->clock);
    PUSH(pool->list, slot);
    return slot;
}

/* Where no base can be set, as under some sandboxes, every thread has base 0. */
static bool activate_area(const struct counter_area *area) {
    if (!set_slot_base(area->base)) return !area->base && !process->areas.has_set_base;
    process->areas.has_set_base |= area->base != 0;
    return true;
}

/* Gives `slot` an area with every module. The old one is not used again, since some module does not fit in it. */
static bool replace_area(struct thread_slot *slot) {
    struct counter_area *area = take_counter_area();
    if (!area) return false;
    if (!activate_area(area)) {
        release_counter_area(area);
        return false;
    }
    clear_slot_owner(slot);
    FOR_EACH_LOADED_MODULE(module) {
        if (!has_counters_in(slot, module)) continue;
        add_words((u64 *)(module->counters + area->base), get_slot_counters(slot, module), get_word_count(module));
        clear_words(get_slot_counters(slot, module), get_word_count(module));
    }
    slot->area = area;
    close_label(&slot->clock);
    return true;
}

/* Finds the slot that the calling thread released, if it runs more code, such as the program's own `free`. */
static struct thread_slot *find_released_slot(const struct slot_pool *pool, int tid) {
    for (size_t i = 0; i < ARRAY_LENGTH(pool->recent_exits); i++) {
        const struct exited_thread *exited = &pool->recent_exits[i];
        if (exited->tid == tid && exited->cpu_ns <= read_own_cpu_clock()) return exited->slot;
    }
    return NULL;
}

static struct thread_slot *take_free_slot(struct slot_pool *pool) {
    int tid = get_thread_id();
    struct thread_slot *released = find_released_slot(pool, tid);
    struct thread_slot *slot = released && !released->is_live ? released : NULL;
    if (!slot && !pool->free_list && pool->count >= pool->next_sweep_count) sweep_slots(pool);
    if (!slot) slot = pool->free_list;
    struct thread_slot **link = &pool->free_list;
    while (*link && *link != slot) link = &(*link)->next_free;
    if (*link) *link = slot->next_free;
    if (!slot && !(slot = create_slot(pool))) return NULL;
    init_os_thread(slot);
    slot->tid = tid;
    slot->thread_pointer = get_thread_pointer();
    slot->thread_count += !released;
    slot->clock.is_stopped = slot->is_sharing = slot->is_cancellable = false;
    slot->clock.last_ticks = slot->clock.sync_ticks = 0;
    STORE(slot->is_live, true);
    return slot;
}

static void activate_slot(struct thread_slot *slot) {
    if (!slot->is_sharing)
        slot->is_sharing = !(is_area_complete(slot->area) ? activate_area(slot->area) : replace_area(slot));
    slot->base = slot->is_sharing ? 0 : slot->area->base;
    if (slot->is_sharing) {
        set_slot_base(0);
        mark_inexact(INEXACT_SHARED_COUNTERS);
        *get_sharing_cache_entry() = slot;
    }
    if (!HAS_THREAD_LOCAL_BASE) return;
    /* A function of another module may be on the stack, and must follow a slot that moves. */
    FOR_EACH_LOADED_MODULE(module) {
        *(uintptr_t *)(get_thread_pointer() + module->slot_base_offset) = slot->base;
    }
}

struct thread_slot *acquire_thread_slot(void) {
    if (!get_thread_pointer() || !attach_to_process()) return NULL;
    restart_if_forked();
    u64 signal_mask = lock_process();
    struct thread_slot *slot = current_module || attach_module() ? find_current_slot() : NULL;
    if (!slot && current_module) slot = take_free_slot(&process->run.slots);
    if (!slot) {
        mark_inexact(INEXACT_OUT_OF_MEMORY);
        unlock_process(signal_mask);
        return NULL;
    }
    activate_slot(slot);
    /* At exit, a module whose destructor has run is still mapped if it is the caller. */
    set_slot_owner(slot, current_module);
    const struct module *leader = process->modules.leader;
    if (leader && leader->is_loaded) set_slot_owner(slot, leader);
    bool is_ready = leader && current_module->is_started && is_own_process();
    bool must_register = is_ready && start_thread_monitoring(slot, &signal_mask);
    unlock_process(signal_mask);
    if (must_register) call_with_vectors_saved(register_thread_exit, slot);
    return slot;
}

inline struct thread_slot *get_or_acquire_slot(void) {
    struct thread_slot *slot = get_owned_slot();
    return slot || (slot = find_active_slot()) ? slot : acquire_thread_slot();
}

inline struct thread_slot *get_slot_in_function(void) {
    struct thread_slot *slot = get_owned_slot();
    if (slot || (slot = find_active_slot())) return slot;
    if (current_module && get_thread_pointer() && is_own_process() && !find_current_slot())
        mark_inexact(INEXACT_MIGRATED_FIBER);
    return acquire_thread_slot();
}

void handle_external_entry(void) { get_or_acquire_slot(); }

void handle_async_cancellation(void) {
    struct thread_slot *slot = get_slot_in_function();
    if (slot) slot->is_cancellable = true;
}

/* The child's first instrumented function then acquires a slot, and notices the new process. */
void handle_clone_function(void) {
    const struct thread_slot *slot = get_slot_in_function();
    if (slot) clear_slot_owner(slot);
}

void park_thread(struct thread_slot *slot) {
    u32 *current_epoch = &process->run.slots.parking_epoch, epoch = LOAD(*current_epoch);
    STORE(slot->parked_epoch, epoch);
    while (epoch % 2 && LOAD(*current_epoch) == epoch) wait_on_word(current_epoch, epoch);
}

u64 count_threads(void) {
    u64 thread_count = 0;
    FOR_EACH_SLOT(slot) {
        thread_count += slot->thread_count;
    }
    return thread_count;
}

/* The slot must stay the same object: a signal handler that forks holds a pointer to it. */
void adopt_slot_after_fork(struct thread_slot *slot) {
    if (!slot) return;
    *slot = (struct thread_slot){.tid = process->run.pid,
                                 .thread_count = 1,
                                 .thread_pointer = slot->thread_pointer,
                                 .is_live = true,
                                 .base = slot->base,
                                 .area = slot->area};
    close_label(&slot->clock);
    process->run.slots.list = slot;
    process->run.slots.count = 1;
}
