#include "samples.h"

#include "process.h"

bool is_time_sampled(void) { return process->modules.time_modes & 1U << TIME_AUTO; }

bool is_executing_runtime(const struct thread_slot *slot, uintptr_t pc) {
    FOR_EACH_LOADED_MODULE(module) {
        if (has_counters_in(slot, module) && get_slot_header(slot, module)->return_address) return true;
    }
    return is_in_runtime(pc);
}

void add_sample(struct sample_stats *stats, struct sample sample) {
    ADD(stats->count, 1);
    ADD(stats->amount, sample.amount);
    ADD(stats->kernel_amount, sample.kernel_amount);
    stats->squared_amounts = (double)(stats->squared_amounts + (real)(i64)sample.amount * (real)(i64)sample.amount);
}

static struct sample_stats *get_stats_at(struct thread_slot *slot, uintptr_t pc) {
    struct sample_table *table = &process->run.samples;
    u64 address = find_module_address(pc);
    if (!address) return &slot->samples.library;
    u32 hash = hash_integer(address + ((u64)slot->index << 40));
    struct address_samples **bucket = &table->buckets[hash % ARRAY_LENGTH(table->buckets)], *samples = LOAD(*bucket);
    while (samples && (samples->module_address != address || samples->slot_index != slot->index)) samples = samples->next;
    if (samples) return &samples->stats;
    if (!(samples = allocate_for_samples(sizeof *samples))) return NULL;
    *samples = (struct address_samples){.module_address = address, .slot_index = slot->index};
    PUSH(*bucket, samples);
    return &samples->stats;
}

void record_self_time(struct thread_slot *slot, uintptr_t pc, bool is_runtime, struct sample sample) {
    struct sample_table *table = &process->run.samples;
    struct sample_stats *stats = is_runtime ? &slot->samples.runtime : get_stats_at(slot, pc);
    if (!stats) return;
    add_sample(stats, sample);
    add_sample(&slot->samples.all, sample);
    ADD(table->count, 1);
    ADD(table->total_ns, sample.amount);
}
