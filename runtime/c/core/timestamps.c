#include "timestamps.h"

#include "../arch/hooks.h"
#include "process.h"

enum {
    /* A loop's first entries are all timed. Later ones are timed at random, at a falling rate. */
    ALWAYS_TIMED_ENTRIES = 32,
    /* So are those of a loop whose mean entry takes this long, since timing them costs little. */
    ALWAYS_TIMED_TICKS = 1 << 20,
    /* In a longer gap between probes, the thread may have slept or been preempted. */
    LONG_GAP_TICKS = 1 << 16,
    /* Reading this many terms of a trip count expression costs as much as a probe. */
    TERMS_PER_PROBE = 64,
    SMALL_SQUARE_BITS = 24,
};

/* As a label, it accumulates ticks in its first word. */
STATIC_DATA USED struct loop_timer calibration_timer;

static __attribute__((noinline)) void exclude_off_cpu_time(struct thread_clock *clock, u64 now) {
    i64 cpu_ns = read_own_cpu_clock();
    /* A seccomp filter can forbid the clock. */
    if (cpu_ns < 0) return;
    i64 off_cpu_ticks = (i64)(now - clock->sync_ticks - convert_ns_to_ticks(cpu_ns - clock->sync_cpu_ns));
    if (clock->sync_ticks && off_cpu_ticks > LONG_GAP_TICKS / 4)
        clock->excluded_ticks += get_min(clock->gap_ticks, (u64)off_cpu_ticks);
    check_sampling_signal();
    clock->gap_ticks = 0;
    clock->sync_cpu_ns = cpu_ns;
    clock->sync_ticks = now;
}

/* Returns the thread's clock at the start of a probe. System calls leave caches and predictors cold, which would
 * dominate a short entry, so for a short loop the check of earlier gaps is deferred. */
static u64 begin_probe(struct thread_clock *clock, const struct loop_timer *timer, bool is_exit) {
    u64 now = read_ticks_fenced(), gap = now - clock->last_ticks;
    bool is_short = timer->entry_count && (i64)timer->ticks / (i64)timer->entry_count < LONG_GAP_TICKS / 8;
    clock->gap_ticks += gap > LONG_GAP_TICKS ? gap : 0;
    if (clock->gap_ticks && (!is_short || (is_exit && gap > LONG_GAP_TICKS))) exclude_off_cpu_time(clock, now);
    clock->last_ticks = now;
    clock->probe_count++;
    return now - clock->excluded_ticks;
}

/* A thread is often preempted just as it reads its CPU clock. That time is in no interval, and must not be
 * subtracted from the next one. */
static void skip_preemption_in_probe(struct thread_clock *clock, u64 probe_ticks) {
    if (probe_ticks > LONG_GAP_TICKS && clock->sync_ticks) clock->sync_ticks += probe_ticks;
}

static void end_probe(struct thread_clock *clock) {
    u64 now = read_ticks_fenced();
    skip_preemption_in_probe(clock, now - clock->last_ticks);
    clock->excluded_ticks += now - clock->last_ticks + process->calibration.interval_ticks;
    clock->last_ticks = now;
}

static u64 count_loop_entries(const struct loop_timer *timer) {
    return timer->entry_count_at_zero - (u64)timer->sample_countdown;
}

static void set_sample_countdown(struct loop_timer *timer, u64 countdown) {
    timer->entry_count_at_zero = count_loop_entries(timer) + countdown;
    timer->sample_countdown = (i64)countdown;
}

/* A random countdown cannot alias with a pattern in the program. It grows as the square root of `entry_count`, so
 * about 250 of a million entries are timed. */
static u64 choose_sample_countdown(const struct loop_timer *timer, u64 entry_count, u64 seed) {
    if (entry_count < ALWAYS_TIMED_ENTRIES || (i64)timer->ticks / (i64)timer->entry_count >= ALWAYS_TIMED_TICKS)
        return 0;
    u64 root = 1ULL << (64 - __builtin_clzll(entry_count)) / 2;
    return hash_integer(seed) % get_min(entry_count / 4, 16 * root);
}

static i64 evaluate_trip_count(const struct loop_timer *timer, struct trip_count_expression expression) {
    u64 sum = (u64)expression.offset;
    const u8 *cursor = expression.terms;
    for (u64 terms_left = cursor ? read_uleb128(&cursor) : 0; terms_left; terms_left--) {
        struct trip_count_term term = decode_trip_count_term(&cursor);
        i64 count = *((const i64 *)timer - term.counter_distance);
        sum += (u64)term.factor * (u64)(term.step == 1 ? count : count / term.step);
    }
    return (i64)sum;
}

static void start_timed_entry(struct thread_slot *slot, struct loop_timer *timer, uintptr_t stack_pointer,
                              struct trip_count_expression expression) {
    if (slot->is_sharing || slot->clock.is_stopped) {
        timer->sample_countdown = INT64_MAX;
        return;
    }
    struct thread_clock *clock = &slot->clock;
    u64 now = begin_probe(clock, timer, false), entry_count = count_loop_entries(timer);
    if (stack_pointer < timer->stack_pointer) {
        /* Recursion: this entry is part of the one being timed. */
        set_sample_countdown(timer, entry_count - timer->start_entry_count);
    } else {
        /* If an entry was being timed, an exception or a longjmp has exited it. */
        timer->abandoned_entry_count += timer->stack_pointer ? timer->weight : 0;
        timer->weight = entry_count - timer->start_entry_count;
        timer->start_entry_count = entry_count;
        timer->start_ticks = now;
        timer->start_probe_count = clock->probe_count;
        timer->start_trip_count = evaluate_trip_count(timer, expression);
        timer->stack_pointer = stack_pointer;
        set_sample_countdown(timer, 0);
    }
    end_probe(clock);
}

/* `nested_count` is the number of entries within the timed one, including itself. */
static inline void add_squared_deviation(struct loop_timer *timer, i64 ticks, u64 nested_count) {
    i64 deviation = timer->entry_count ? ticks - (i64)timer->ticks / (i64)timer->entry_count * (i64)nested_count : 0;
    u64 weighted = (timer->weight - 1) * (u64)(deviation < 0 ? -deviation : deviation);
    if (weighted >> SMALL_SQUARE_BITS) {
        weighted = get_min(weighted >> LARGE_SQUARE_SHIFT, 1U << 28);
        timer->large_squares += weighted * weighted;
    } else {
        timer->small_squares += weighted * weighted;
    }
}

static inline void stop_timed_entry(struct thread_slot *slot, struct loop_timer *timer, uintptr_t stack_pointer,
                                    struct trip_count_expression expression) {
    if (timer->stack_pointer != stack_pointer || slot->clock.is_stopped) return;
    struct thread_clock *clock = &slot->clock;
    i64 ticks = (i64)(begin_probe(clock, timer, true) - timer->start_ticks);
    /* Off-CPU time before this entry may have been excluded only now. */
    if (ticks < -LONG_GAP_TICKS / 8) ticks = 0;
    u64 entry_count = count_loop_entries(timer), nested_count = entry_count - timer->start_entry_count + 1;
    add_squared_deviation(timer, ticks, nested_count);
    timer->timed_entry_count++;
    timer->ticks += timer->weight * (u64)ticks;
    timer->entry_count += timer->weight * nested_count;
    timer->interval_count += timer->weight * (clock->probe_count - timer->start_probe_count);
    if (timer != &calibration_timer) {
        u64 address =
            make_module_address(current_module, (i32)((uintptr_t)timer - slot->base - current_module->header));
        i64 trip_count = (i64)((u64)evaluate_trip_count(timer, expression) - (u64)timer->start_trip_count);
        record_timed_entry(address, expression.terms ? trip_count : -1, ticks, timer->weight, nested_count > 1);
    }
    timer->stack_pointer = 0;
    timer->start_entry_count = entry_count;
    u64 term_count = expression.terms ? read_uleb128(&expression.terms) : 0;
    u64 countdown = choose_sample_countdown(timer, entry_count, clock->last_ticks);
    set_sample_countdown(timer, countdown * (1 + term_count / TERMS_PER_PROBE));
    end_probe(clock);
}

/* Charges the time since the last label to that label. Each interval includes one probe, whose cost is subtracted
 * when the profile is written. */
static inline void switch_label(struct thread_clock *clock, u64 *label) {
    if (clock->is_stopped) return;
    u64 now = read_ticks(), ticks = now - clock->last_ticks;
    if (ticks > LONG_GAP_TICKS) {
        u64 excluded_before = clock->excluded_ticks;
        clock->gap_ticks = ticks;
        exclude_off_cpu_time(clock, now);
        ticks = clock->last_ticks ? ticks - (clock->excluded_ticks - excluded_before) : 0;
        u64 later = read_ticks();
        skip_preemption_in_probe(clock, later - now);
        now = later;
    }
    *clock->current_label += ticks;
    clock->current_label = label;
    clock->last_ticks = now;
}

/* Probes pass a word by its address in the first slot. */
static void *get_slot_word(const struct thread_slot *slot, uintptr_t word) { return (void *)(word + slot->base); }

#ifdef HAS_ASSEMBLY_LEVEL
void handle_timed_entry(const u8 *return_address, uintptr_t stack_pointer) {
    struct thread_slot *slot = get_slot_in_function();
    if (!slot) return;
    struct loop_timer *timer = get_slot_word(slot, get_hook_argument(return_address));
    start_timed_entry(slot, timer, stack_pointer, get_hook_trip_count(return_address));
}

void handle_loop_entry(const u8 *return_address, uintptr_t stack_pointer) {
    struct thread_slot *slot = get_slot_in_function();
    if (!slot) return;
    struct loop_timer *timer = get_slot_word(slot, get_hook_argument(return_address));
    if (--timer->sample_countdown < 0)
        start_timed_entry(slot, timer, stack_pointer, get_hook_trip_count(return_address));
}

void handle_loop_exit(const u8 *return_address, uintptr_t stack_pointer) {
    struct thread_slot *slot = get_slot_in_function();
    if (!slot) return;
    struct loop_timer *timer = get_slot_word(slot, get_hook_argument(return_address));
    stop_timed_entry(slot, timer, stack_pointer, get_hook_trip_count(return_address));
}

void handle_label(const u8 *return_address) {
    struct thread_slot *slot = get_slot_in_function();
    if (slot) switch_label(&slot->clock, get_slot_word(slot, get_hook_argument(return_address)));
}
#endif

#ifdef HAS_IR_LEVEL
/* A loop's probes pass its timer, an address in their frame, and the two fields of its trip count expression. */
static struct trip_count_expression get_trip_count_argument(const long *stack) {
    return (struct trip_count_expression){(const u8 *)get_call_argument(stack, 2), (i32)get_call_argument(stack, 3)};
}

void handle_ir_timed_entry(const u8 *return_address, const long *stack) {
    (void)return_address;
    struct thread_slot *slot = get_slot_in_function();
    if (!slot) return;
    struct loop_timer *timer = get_slot_word(slot, get_call_argument(stack, 0));
    start_timed_entry(slot, timer, get_call_argument(stack, 1), get_trip_count_argument(stack));
}

void handle_ir_loop_exit(const u8 *return_address, const long *stack) {
    (void)return_address;
    struct thread_slot *slot = get_slot_in_function();
    if (!slot) return;
    struct loop_timer *timer = get_slot_word(slot, get_call_argument(stack, 0));
    stop_timed_entry(slot, timer, get_call_argument(stack, 1), get_trip_count_argument(stack));
}

void handle_ir_label(const u8 *return_address, const long *stack) {
    (void)return_address;
    struct thread_slot *slot = get_slot_in_function();
    if (slot) switch_label(&slot->clock, get_slot_word(slot, get_call_argument(stack, 0)));
}
#endif

void handle_library_call(void) {
    struct thread_slot *slot = get_slot_in_function();
    if (!slot) return;
    slot->clock.library_call_count++;
    switch_label(&slot->clock, &slot->clock.library_ticks);
}

/* Times probes with nothing between them. The median of several rounds excludes interrupts. */
void calibrate_probes(struct thread_slot *slot) {
    enum { ROUND_COUNT = 7, LOOP_PROBE_COUNT = 32, LABEL_PROBE_COUNT = 128 };
    struct calibration *calibration = &process->calibration;
    bool is_for_labels = current_module->time_modes & 1U << TIME_LABELS;
    bool is_for_loops = !is_for_labels && current_module->time_modes & 1U << TIME_AUTO;
    if (!(is_for_labels && !calibration->label_probe_256ths) && !(is_for_loops && !calibration->interval_ticks)) return;
    /* The hooks add the slot's base to their argument, which here is an ordinary variable. */
    u64 signal_mask = block_all_signals(), sorted_ticks[ROUND_COUNT];
    uintptr_t base = slot->base;
    slot->base = 0;
    for (int round = 0; round < ROUND_COUNT; round++) {
        fill_bytes(&calibration_timer, 0, sizeof calibration_timer);
        for (int i = 0; i < LOOP_PROBE_COUNT && is_for_loops; i++) {
            CALL_LOOP_ENTRY_HOOK(calibration_timer);
            CALL_LOOP_EXIT_HOOK(calibration_timer);
        }
        for (int i = 0; i < LABEL_PROBE_COUNT && is_for_labels; i++) CALL_LABEL_HOOK(calibration_timer);
        if (is_for_labels) CALL_LIBRARY_HOOK(calibration_timer);
        u64 ticks = is_for_labels ? (u64)calibration_timer.sample_countdown : calibration_timer.ticks;
        int index = round;
        for (; index && sorted_ticks[index - 1] > ticks; index--) sorted_ticks[index] = sorted_ticks[index - 1];
        sorted_ticks[index] = ticks;
    }
    slot->base = base;
    restore_signal_mask(signal_mask);
    if (is_for_labels)
        calibration->label_probe_256ths = sorted_ticks[ROUND_COUNT / 2] * 256 / LABEL_PROBE_COUNT;
    else
        calibration->interval_ticks = sorted_ticks[ROUND_COUNT / 2] / LOOP_PROBE_COUNT;
}
