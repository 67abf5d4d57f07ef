#include "snapshot.h"

#include "../base/words.h"
#include "../core/process.h"

/* A thread that runs this long without parking has the signal blocked. */
#define PARKING_CPU_TIMEOUT (100 * MILLISECOND)
#define PARKING_WALL_TIMEOUT (5 * SECOND)

struct snapshot_builder {
    struct snapshot *snapshot;
    struct arena *arena;
    int own_tid;
    bool is_in_destructor;
};

/* The progress of copying one slot. */
struct copy_task {
    const struct thread_slot *slot;
    bool has_copy, is_done, is_parking_requested;
    int parking_request_id;
    i64 request_cpu_ns;
};

static void copy_slot(const struct snapshot_builder *builder, struct copy_task *task) {
    const struct snapshot *snapshot = builder->snapshot;
    const struct thread_slot *slot = task->slot;
    struct slot_copy *copy = &snapshot->slots[slot->index];
    if (task->has_copy) clear_words(copy->words, snapshot->word_count);
    task->has_copy = true;
    for (const struct module *module = process->modules.list; module; module = module->next) {
        u64 *words = copy->words + snapshot->first_words[module->id];
        const struct saved_counters *saved = find_saved_counters(slot, module);
        if (saved) add_words(words, saved->earlier, get_word_count(module));
        bool is_mapped = module->is_loaded || (builder->is_in_destructor && is_module_mapped(module));
        if (is_mapped && has_counters_in(slot, module))
            add_words(words, get_slot_counters(slot, module), get_word_count(module));
        else if (saved)
            add_words(words, saved->last, get_word_count(module));
    }
    copy->library_ticks = slot->clock.library_ticks;
    copy->library_call_count = slot->clock.library_call_count;
    copy->samples = slot->samples;
    copy->samples.cpu_ns += get_time_since_last_sample(slot);
    copy->interruptions = NULL;
    for (const struct interruption_site *site = LOAD(slot->interruptions); site; site = site->next) {
        struct interruption_site *site_copy =
            site->module_address ? allocate_in_arena(builder->arena, 1, sizeof *site) : NULL;
        if (!site_copy) continue;
        *site_copy = *site;
        PUSH(copy->interruptions, site_copy);
    }
}

/* Copies the slot if its thread is not running. Otherwise asks it to park, and returns false. */
static bool try_copy_slot(const struct snapshot_builder *builder, struct copy_task *task) {
    const struct thread_slot *slot = task->slot;
    bool is_other_thread = slot->is_live && slot->tid != builder->own_tid;
    bool may_run = is_other_thread && LOAD(slot->parked_epoch) != process->run.slots.parking_epoch;
    i64 cpu_ns = may_run ? read_thread_cpu_clock(slot->tid) : -1;
    if (cpu_ns < 0 || is_thread_asleep(slot->tid)) {
        copy_slot(builder, task);
        if (cpu_ns < 0 || read_thread_cpu_clock(slot->tid) == cpu_ns) return true;
    }
    if (!task->is_parking_requested) {
        task->is_parking_requested = true;
        task->request_cpu_ns = cpu_ns;
        task->parking_request_id = request_parking(slot->tid);
    }
    return false;
}

static void run_copy_tasks(const struct snapshot_builder *builder, struct copy_task *tasks) {
    const struct snapshot *snapshot = builder->snapshot;
    u32 *parking_epoch = &process->run.slots.parking_epoch;
    ADD(*parking_epoch, 1);
    i64 last_progress = read_wall_clock();
    for (u32 pending_count = snapshot->slot_count; pending_count;) {
        i64 now = read_wall_clock();
        bool is_timed_out = now - last_progress > PARKING_WALL_TIMEOUT;
        for (u32 index = 0; index < snapshot->slot_count; index++) {
            struct copy_task *task = &tasks[index];
            if (task->is_done) continue;
            if (!try_copy_slot(builder, task)) {
                if (!is_timed_out &&
                    read_thread_cpu_clock(task->slot->tid) - task->request_cpu_ns < PARKING_CPU_TIMEOUT)
                    continue;
                snapshot->slots[index].inexact_reasons |= INEXACT_RUNNING_THREAD;
                copy_slot(builder, task);
            }
            if (task->is_parking_requested) cancel_parking(task->parking_request_id);
            task->is_done = true;
            last_progress = now;
            pending_count--;
        }
        if (pending_count) sleep_nanoseconds(200 * MICROSECOND);
    }
    ADD(*parking_epoch, 1);
    wake_waiters(parking_epoch, INT32_MAX);
}

static bool copy_slots(const struct snapshot_builder *builder) {
    struct snapshot *snapshot = builder->snapshot;
    snapshot->first_words = allocate_in_arena(builder->arena, process->modules.count + 1, sizeof(size_t));
    if (!snapshot->first_words) return false;
    for (const struct module *module = process->modules.list; module; module = module->next) {
        snapshot->first_words[module->id] = snapshot->word_count;
        snapshot->word_count += get_word_count(module);
    }
    u32 count = snapshot->slot_count = process->run.slots.count;
    snapshot->slots = allocate_in_arena(builder->arena, count, sizeof *snapshot->slots);
    struct copy_task *tasks = allocate_in_arena(builder->arena, count, sizeof *tasks);
    u64 *words = allocate_in_arena(builder->arena, count * snapshot->word_count, sizeof *words);
    if (!snapshot->slots || !tasks || !words) return false;
    FOR_EACH_SLOT(slot) {
        tasks[slot->index].slot = slot;
        snapshot->slots[slot->index] = (struct slot_copy){.tid = slot->tid,
                                                          .thread_count = slot->thread_count,
                                                          .inexact_reasons = slot->inexact_reasons,
                                                          .words = words + slot->index * snapshot->word_count};
    }
    run_copy_tasks(builder, tasks);
    return true;
}

/* With a `capacity` of 0, only counts the record. */
static struct pc_record *add_pc_record(const struct snapshot_builder *builder, size_t capacity, u64 address,
                                       struct pc_record record) {
    struct snapshot *snapshot = builder->snapshot;
    struct pc_record *stored =
        snapshot->pc_record_count < capacity ? allocate_in_arena(builder->arena, 1, sizeof record) : NULL;
    if (stored) {
        *stored = record;
        snapshot->pc_records[snapshot->pc_record_count] = (struct keyed_item){address, stored};
    }
    snapshot->pc_record_count += stored || !capacity;
    return stored;
}

static void collect_pc_records(const struct snapshot_builder *builder, size_t capacity) {
    struct snapshot *snapshot = builder->snapshot;
    const struct sample_table *table = &process->run.samples;
    snapshot->pc_record_count = 0;
    for (const struct slot_copy *slot = snapshot->slots; slot < snapshot->slots + snapshot->slot_count; slot++)
        for (const struct interruption_site *site = slot->interruptions; site; site = site->next)
            add_pc_record(builder, capacity, site->module_address,
                          (struct pc_record){.interruption = site, .slot = slot});
    for (size_t bucket = 0; LOAD(table->count) && bucket < ARRAY_LENGTH(table->buckets); bucket++)
        for (const struct address_samples *samples = LOAD(table->buckets[bucket]); samples; samples = samples->next)
            add_pc_record(builder, capacity, samples->module_address,
                          (struct pc_record){.slot = &snapshot->slots[samples->slot_index], .samples = samples->stats, .has_samples = true});
    for (u32 id = 1; id <= snapshot->frame_count; id++) {
        const struct stack_frame *frame = get_frame(snapshot->stack_tree, id);
        if (!frame->site || !frame->site->module_address) continue;
        snapshot->frame_pc_records[id] = add_pc_record(builder, capacity, frame->site->module_address, (struct pc_record){.is_call = frame->measure == MAX_MEASURES});
    }
}

bool take_snapshot(struct snapshot *snapshot, struct arena *arena, bool is_in_destructor) {
    const struct snapshot_builder builder = {snapshot, arena, get_thread_id(), is_in_destructor};
    snapshot->timing = read_timing();
    if (!copy_slots(&builder)) return false;
    const struct stack_tree *tree = snapshot->stack_tree = LOAD(process->run.stack_tree);
    snapshot->frame_count = tree ? LOAD(tree->frame_count) : 0;
    snapshot->frame_pc_records = allocate_in_arena(arena, snapshot->frame_count + 1, sizeof(struct pc_record *));
    if (!snapshot->frame_pc_records) return false;
    collect_pc_records(&builder, 0);
    size_t capacity = snapshot->pc_record_count + 1;
    if (!(snapshot->pc_records = allocate_in_arena(arena, capacity, sizeof *snapshot->pc_records))) return false;
    collect_pc_records(&builder, capacity);
    sort_by_key(snapshot->pc_records, snapshot->pc_record_count);
    FOR_EACH_SLOT(slot) {
        snapshot->monitored_cpu_ns += get_monitored_cpu_time(slot);
    }
    snapshot->has_perf_samples = process->run.samples.perf_event_count;
    snapshot->inexact_reasons |= LOAD(process->run.inexact_reasons);
    if (has_foreign_signal_handler()) snapshot->inexact_reasons |= INEXACT_FOREIGN_HANDLER;
    return !arena->is_out_of_memory;
}
