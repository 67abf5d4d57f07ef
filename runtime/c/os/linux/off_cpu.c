#include "off_cpu.h"

#include "../../base/text.h"
#include "../../core/process.h"
#include "environment.h"
#include "kernel.h"
#include "unwinder.h"

/* Parses the last "0x" number before `*end`, and moves `*end` before it. */
static uintptr_t parse_last_address(const char *text, long *end) {
    while (*end > 0 && text[*end - 1] != 'x') --*end;
    const char *cursor = text + (*end)--;
    return (uintptr_t)parse_number(&cursor, 16);
}

static void sample_if_asleep(struct thread_slot *slot, u64 elapsed_ns) {
    const struct sample sample = {MEASURE_WAIT, elapsed_ns, 0};
    struct sleeping_stack *last = &slot->os.sleeping_stack;
    i64 cpu_ns = read_thread_cpu_clock(slot->tid);
    if (last->frame && cpu_ns == last->cpu_ns) {
        add_sample(&last->frame->stats, sample);
        return;
    }
    last->frame = NULL;
    /* "running", or the system call followed by the stack pointer and the pc. */
    char text[256];
    long end = read_task_file(slot->tid, "/syscall", text, sizeof text);
    if (end < 0 && end != -ENOENT && end != -ESRCH) process->measures[MEASURE_WAIT].error = (int)-end;
    if (end <= 0 || skip_prefix(text, "running")) return;
    uintptr_t pc = parse_last_address(text, &end);
    struct register_set registers = {.known_mask = 1ULL << DWARF_STACK_POINTER};
    registers.values[DWARF_STACK_POINTER] = parse_last_address(text, &end);
    if (!pc || is_in_runtime(pc)) return;
    struct stack_trace trace;
    unwind_stack(&trace, pc, &registers);
    /* A thread that woke meanwhile did sleep, but its stack may have changed during the unwinding. */
    bool is_still_asleep = read_thread_cpu_clock(slot->tid) == cpu_ns;
    if (!is_still_asleep) trace.sites[0] = NULL, trace.length = 1;
    struct stack_frame *frame = record_stack(&trace, slot->index, sample);
    *last = (struct sleeping_stack){is_still_asleep ? frame : NULL, cpu_ns};
}

void sample_sleeping_threads(u64 elapsed_ns) {
    if (!process->run.os.samples_waits) return;
    FOR_EACH_SLOT(slot) {
        if (slot->is_live) sample_if_asleep(slot, elapsed_ns);
    }
}

bool prepare_off_cpu_sampling(void) {
    const char *setting = get_setting("INSTRCC_WALL=");
    if (!setting || skip_prefix(setting, "0")) return false;
    struct measure_request *request = &process->measures[MEASURE_WAIT];
    copy_bytes(request->name, "wait", sizeof "wait");
    process->run.os.samples_waits = ensure_stack_tree();
    if (!process->run.os.samples_waits) request->error = ENOMEM;
    return process->run.os.samples_waits;
}
