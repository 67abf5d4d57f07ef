#include "signal_stacks.h"

#include "../../core/process.h"
#include "kernel.h"

#include <sys/resource.h>

enum {
    /* The program's handlers that ask for an alternate stack run on it too, so it is large unless memory is scarce. */
    SMALL_SIGNAL_STACK_BYTES = 64 << 10,
    LARGE_SIGNAL_STACK_BYTES = 256 << 10,
    /* A smaller alternate stack has no space for a sample on top of the program's handler. */
    MIN_SAMPLED_STACK_BYTES = 32 << 10,
    /* A smaller one may have none for the kernel's signal frame, which takes 3.4 kB with AVX-512. */
    MIN_USABLE_STACK_BYTES = 4 << 10,
    MAX_STACKS_PER_MAPPING = 64
};

static size_t choose_signal_stack_size(void) {
    struct rlimit64 limit = {0};
    SYSCALL(prlimit64, 0, RLIMIT_AS, 0, &limit);
    return sizeof(void *) == 4 || limit.rlim_cur != RLIM64_INFINITY ? SMALL_SIGNAL_STACK_BYTES
                                                                    : LARGE_SIGNAL_STACK_BYTES;
}

/* Stacks share mappings, because the kernel limits their number. Only the lowest of each has a guard page. */
static void *allocate_signal_stack(void) {
    struct signal_stack_pool *pool = &process->os.signal_stack_pool;
    if (!pool->stack_bytes) pool->stack_bytes = choose_signal_stack_size();
    if (!pool->free_count) {
        size_t count = (size_t)get_min(pool->allocated_count / 4 + 1, MAX_STACKS_PER_MAPPING);
        char *mapping = map_memory(MAX_PAGE_BYTES + count * pool->stack_bytes);
        if (!mapping) mapping = map_memory(MAX_PAGE_BYTES + (count = 1) * pool->stack_bytes);
        if (!mapping) return NULL;
        /* After mlockall, the advice fails, and the stacks would use up the program's limit on locked memory. */
        size_t size = MAX_PAGE_BYTES + count * pool->stack_bytes;
        if (SYSCALL(madvise, mapping, size, MADV_DONTNEED) == -EINVAL && !SYSCALL(munlock, mapping, size))
            advise_memory((uintptr_t)mapping, size, ADVISE_DISCARD);
        SYSCALL(mprotect, mapping, MAX_PAGE_BYTES, PROT_NONE);
        pool->start = mapping + MAX_PAGE_BYTES;
        pool->free_count = count;
        advise_memory((uintptr_t)pool->start, count * pool->stack_bytes, ADVISE_NO_HUGE_PAGES);
    }
    pool->allocated_count++;
    return pool->start + --pool->free_count * pool->stack_bytes;
}

static stack_t get_own_stack(const struct thread_slot *slot) {
    return (stack_t){.ss_sp = slot->os.signal_stacks.own, .ss_size = process->os.signal_stack_pool.stack_bytes};
}

static bool is_on_stack(const stack_t *stack) {
    return (uintptr_t)__builtin_frame_address(0) - (uintptr_t)stack->ss_sp < stack->ss_size;
}

static void replace_unusable_stack(struct thread_slot *slot) {
    stack_t current = {0}, own = get_own_stack(slot);
    if (!own.ss_sp || SYSCALL(sigaltstack, 0, &current) || current.ss_size >= MIN_USABLE_STACK_BYTES) return;
    slot->os.signal_stacks.program = current;
    SYSCALL(sigaltstack, &own);
}

void install_signal_stack(struct thread_slot *slot) {
    if (!slot->os.signal_stacks.own) slot->os.signal_stacks.own = allocate_signal_stack();
    replace_unusable_stack(slot);
}

void keep_signal_stack(const struct thread_slot *slot, ucontext_t *context) {
    if (slot->os.signal_stacks.own && context->uc_stack.ss_size < MIN_USABLE_STACK_BYTES)
        context->uc_stack = get_own_stack(slot);
}

void remove_signal_stack(const struct thread_slot *slot) {
    stack_t stack = {0}, disabled = {.ss_flags = SS_DISABLE};
    if (!SYSCALL(sigaltstack, 0, &stack) && stack.ss_sp == slot->os.signal_stacks.own) SYSCALL(sigaltstack, &disabled);
}

long change_signal_stack(const stack_t *stack, stack_t *previous) {
    struct thread_slot *slot = process ? find_current_slot() : NULL;
    u64 signal_mask = block_all_signals();
    long result = invoke_syscall(SYS_sigaltstack, (long)stack, (long)previous, 0, 0, 0, 0);
    if (!result && slot && previous && previous->ss_sp && previous->ss_sp == slot->os.signal_stacks.own) {
        *previous = slot->os.signal_stacks.program;
        if (is_on_stack(previous)) previous->ss_flags |= SS_ONSTACK;
    }
    if (!result && slot && stack && is_own_process()) replace_unusable_stack(slot);
    restore_signal_mask(signal_mask);
    return result;
}

bool is_on_small_signal_stack(const ucontext_t *context) {
    return is_on_stack(&context->uc_stack) && context->uc_stack.ss_size < MIN_SAMPLED_STACK_BYTES;
}

void run_on_large_stack(const ucontext_t *context, void (*function)(void *), void *argument) {
    const struct thread_slot *slot = is_on_small_signal_stack(context) ? find_current_slot() : NULL;
    if (slot && slot->os.signal_stacks.own)
        instrcc_call_on_stack(argument, function, (char *)slot->os.signal_stacks.own + get_own_stack(slot).ss_size);
    else
        function(argument);
}

void prepare_stack_for_nested_signals(const ucontext_t *context) {
    struct thread_slot *slot = find_current_slot();
    stack_t own = slot ? get_own_stack(slot) : (stack_t){0};
    if (!own.ss_sp || !is_on_stack(&own) || context->uc_stack.ss_sp == own.ss_sp) return;
    slot->os.signal_stacks.program = context->uc_stack;
    SYSCALL(sigaltstack, &own);
}

void prepare_stack_for_abort(const ucontext_t *context) {
#ifdef __x86_64__
    struct thread_slot *slot = find_current_slot();
    stack_t own = slot ? get_own_stack(slot) : (stack_t){0};
    if (!own.ss_sp) return;
    slot->os.signal_stacks.program = (stack_t){.ss_sp = context->uc_stack.ss_sp, .ss_size = context->uc_stack.ss_size};
    u64 signal_mask = block_all_signals();
    replace_active_signal_stack(&own);
    restore_signal_mask(signal_mask);
#else
    (void)context;
#endif
}
