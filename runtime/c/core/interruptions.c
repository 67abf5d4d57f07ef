#include "interruptions.h"

#include "process.h"

static uintptr_t get_interrupted_address(const struct interruption *interruption, const cpu_context *context) {
    if (interruption->hook_return_address) return interruption->hook_return_address;
    FOR_EACH_LOADED_MODULE(module) {
        if (is_in_range(module->publishing_hooks, get_context_pc(context))) return get_context_return_address(context);
    }
    return get_context_pc(context);
}

static void count_interruption(const struct interruption *interruption, const cpu_context *context, i64 delta) {
    u64 address = find_module_address(get_interrupted_address(interruption, context));
    if (!address) return;
    struct interruption_site *site = interruption->slot->interruptions, *free_site = NULL;
    for (; site && site->module_address != address; site = site->next)
        if (!site->module_address) free_site = site;
    u64 expected = 0;
    if (!site && free_site && COMPARE_EXCHANGE(free_site->module_address, expected, address)) site = free_site;
    if (!site) {
        if (!(site = allocate_shared_memory(sizeof *site))) {
            mark_inexact(INEXACT_OUT_OF_MEMORY);
            return;
        }
        site->module_address = address;
        PUSH(interruption->slot->interruptions, site);
    }
    ADD(site->count, delta);
    u64 remaining_bits = (u64)site->count;
    for (int i = 0; i < INDUCTION_REGISTER_COUNT; i++)
        remaining_bits |= ADD(site->register_sums[i], (u64)delta * get_context_register(context, i));
    if (!remaining_bits) site->module_address = 0;
}

void begin_interruption(struct interruption *interruption, const cpu_context *context) {
    struct thread_slot *slot = find_current_slot();
    *interruption = (struct interruption){.slot = slot};
    if (!slot) return;
    FOR_EACH_LOADED_MODULE(module) {
        if (!has_counters_in(slot, module) || !get_slot_header(slot, module)->return_address) continue;
        interruption->hook_header = get_slot_header(slot, module);
        interruption->hook_return_address = interruption->hook_header->return_address;
        interruption->hook_header->return_address = 0;
    }
    count_interruption(interruption, context, 1);
}

void end_interruption(const struct interruption *interruption, const cpu_context *context) {
    if (!interruption->slot) return;
    count_interruption(interruption, context, -1);
    if (interruption->hook_header) interruption->hook_header->return_address = interruption->hook_return_address;
}
