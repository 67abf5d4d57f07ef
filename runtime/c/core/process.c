#include "process.h"

#include "../base/words.h"

INTERNAL_DEFINITION struct process *process;

static void start_run(void) {
    process->run.pid = get_process_id();
    start_clocks();
}

static void create_process(void *mapping) {
    process = mapping;
    reset_counter_areas(NULL);
    process->calibration.tick_shift = measure_tick_shift();
    start_run();
    process->magic = PROCESS_MAGIC;
}

/* The state is at one of a few fixed addresses, because no symbol is visible to every module, and because it must
 * survive when the only instrumented library is closed and opened again. */
bool attach_to_process(void) {
    enum { CANDIDATE_COUNT = 16 };
    for (uintptr_t index = 0; !process && index < CANDIDATE_COUNT; index++)
        if (is_mapped_word_equal(get_shared_state_address(index), PROCESS_MAGIC))
            process = get_shared_state_address(index);
    for (uintptr_t index = 0; !process && index < CANDIDATE_COUNT; index++) {
        void *mapping = map_memory_near(get_shared_state_address(index), sizeof *process);
        if (!mapping) break;
        if (mapping == get_shared_state_address(index) || index + 1 == CANDIDATE_COUNT)
            create_process(mapping);
        else
            unmap_memory(mapping, sizeof *process);
    }
    return process;
}

bool is_own_process(void) { return process && get_process_id() == process->run.pid; }

void reset_run(struct thread_slot *own_slot) {
    reset_counter_areas(own_slot ? own_slot->area : NULL);
    clear_words(&process->run, sizeof process->run / sizeof(u64));
    process->is_forked = true;
    start_run();
    adopt_slot_after_fork(own_slot);
}

void mark_inexact(enum inexact_reason reason) {
    __atomic_or_fetch(&process->run.inexact_reasons, reason, __ATOMIC_RELAXED);
}

struct memory_chunk {
    struct memory_chunk *next;
    size_t size, used_bytes;
};

/* It takes no lock, because signal handlers call it. */
static void *allocate_aligned(size_t size, size_t alignment) {
    enum { MIN_CHUNK_BYTES = 128 << 10 };
    for (struct memory_chunk *chunk; (chunk = LOAD(process->chunks));) {
        size_t used_bytes = LOAD(chunk->used_bytes), offset = round_up(used_bytes, alignment);
        if (offset + size > chunk->size) break;
        if (COMPARE_EXCHANGE(chunk->used_bytes, used_bytes, offset + size)) return (char *)chunk + offset;
    }
    size_t offset = round_up(sizeof(struct memory_chunk), alignment);
    size_t chunk_bytes = round_up(offset + size, MIN_CHUNK_BYTES);
    struct memory_chunk *chunk = map_memory(chunk_bytes);
    if (!chunk) return NULL;
    advise_memory((uintptr_t)chunk, chunk_bytes, ADVISE_NO_HUGE_PAGES);
    *chunk = (struct memory_chunk){.size = chunk_bytes, .used_bytes = offset + size};
    PUSH(process->chunks, chunk);
    return (char *)chunk + offset;
}

void *allocate_shared_memory(size_t size) { return allocate_aligned(round_up(size, 64), 64); }

void *allocate_for_samples(size_t size) {
    enum { MAX_SAMPLE_BYTES = 32 << 20 };
    if (LOAD(process->run.sample_bytes) + size > MAX_SAMPLE_BYTES) return NULL;
    ADD(process->run.sample_bytes, size);
    return allocate_aligned(size, 8);
}

enum lock_state { UNLOCKED, LOCKED, CONTENDED };

u64 lock_process(void) {
    u64 signal_mask = block_all_signals();
    u32 *lock = &process->run.lock, expected = UNLOCKED;
    if (!COMPARE_EXCHANGE(*lock, expected, LOCKED))
        while (__atomic_exchange_n(lock, CONTENDED, __ATOMIC_ACQUIRE)) wait_on_word(lock, CONTENDED);
    return signal_mask;
}

void unlock_process(u64 signal_mask) {
    u32 *lock = &process->run.lock;
    if (__atomic_exchange_n(lock, UNLOCKED, __ATOMIC_RELEASE) == CONTENDED) wake_waiters(lock, 1);
    restore_signal_mask(signal_mask);
}
