#include "unwinder.h"

#include "../../core/process.h"
#include "eh_frame.h"
#include "kernel.h"
#include "mappings.h"

/* A stack that is deeper before its recursion is folded loses its outer frames. */
enum { MAX_UNWOUND_FRAMES = 20000 };

/* Rules may be wrong, as in hand-written code, so the kernel checks each page first. */
static bool read_stack_word(struct register_set *registers, uintptr_t address, uintptr_t *word) {
    uintptr_t page = address / PAGE_BYTES + 1;
    if (!address || address % sizeof *word) return false;
    if (page != registers->readable_page) {
        long comparison = compare_word_safely((const void *)address, 0);
        if (comparison && comparison != -EAGAIN) return false;
        registers->readable_page = page;
    }
    *word = *(const volatile uintptr_t *)address;
    return true;
}

static bool read_register(const struct register_set *registers, u64 number, uintptr_t *value) {
    bool is_known = number < DWARF_REGISTER_COUNT && registers->known_mask >> number & 1;
    if (is_known) *value = registers->values[number];
    return is_known;
}

/* Supports the operations that linkers use for PLT stubs, and compilers for a realigned stack. `*value` is the
 * initial top of the expression stack, and then the result. */
static bool evaluate_dwarf_expression(const u8 *cursor, struct register_set *registers, uintptr_t *value) {
    enum {
        DW_OP_deref = 0x06,
        DW_OP_and = 0x1a,
        DW_OP_plus = 0x22,
        DW_OP_plus_uconst,
        DW_OP_shl,
        DW_OP_ge = 0x2a,
        DW_OP_lit0 = 0x30,
        DW_OP_breg0 = 0x70
    };
    uintptr_t stack[4] = {0}, top = *value;
    size_t size = (size_t)read_uleb128(&cursor), depth = 0;
    for (const u8 *end = cursor + size; cursor < end;) {
        u8 opcode = *cursor++;
        bool is_register = opcode >= DW_OP_breg0 && opcode < DW_OP_breg0 + 32;
        bool is_binary = opcode == DW_OP_and || opcode == DW_OP_plus || opcode == DW_OP_shl || opcode == DW_OP_ge;
        if (is_register || (opcode >= DW_OP_lit0 && opcode < DW_OP_lit0 + 32)) {
            if (depth == ARRAY_LENGTH(stack)) return false;
            stack[depth++] = top;
            top = opcode - DW_OP_lit0;
            if (is_register && !read_register(registers, opcode - DW_OP_breg0, &top)) return false;
            if (is_register) top += (uintptr_t)read_sleb128(&cursor);
        } else if (opcode == DW_OP_plus_uconst) {
            top += (uintptr_t)read_uleb128(&cursor);
        } else if (opcode == DW_OP_deref) {
            if (!read_stack_word(registers, top, &top)) return false;
        } else if (depth && is_binary) {
            uintptr_t left = stack[--depth];
            top = opcode == DW_OP_and    ? left & top
                  : opcode == DW_OP_plus ? left + top
                  : opcode == DW_OP_ge   ? left >= top
                                         : left << (top & 31);
        } else {
            return false;
        }
    }
    *value = top;
    return true;
}

static bool apply_rule(const struct register_rule *rule, struct register_set *registers, uintptr_t cfa,
                       uintptr_t *value) {
    switch (rule->kind) {
    case RULE_AT_OFFSET: return read_stack_word(registers, cfa + (uintptr_t)rule->operand, value);
    case RULE_IN_REGISTER: return read_register(registers, (u64)rule->operand, value);
    case RULE_EXPRESSION:
        return evaluate_dwarf_expression(rule->expression, registers, &cfa) && read_stack_word(registers, cfa, value);
    case RULE_SAME_VALUE: return read_register(registers, DWARF_FRAME_POINTER, value);
    default: *value = 0; return true;
    }
}

/* Replaces `registers` with the caller's. `*return_address` is 0 if there is no caller. */
static bool unwind_frame(const struct unwind_rules *rules, struct register_set *registers, uintptr_t *return_address) {
    uintptr_t cfa = 0, frame_pointer = 0;
    if (rules->cfa.kind == RULE_EXPRESSION) {
        if (!evaluate_dwarf_expression(rules->cfa.expression, registers, &cfa)) return false;
    } else {
        if (rules->cfa.kind != RULE_IN_REGISTER || !read_register(registers, (u64)rules->cfa.operand, &cfa))
            return false;
        cfa += (uintptr_t)rules->cfa_offset;
    }
    if (!apply_rule(&rules->return_address, registers, cfa, return_address)) return false;
    *return_address = strip_pointer_signature(*return_address);
    bool has_frame_pointer = apply_rule(&rules->frame_pointer, registers, cfa, &frame_pointer);
    registers->values[DWARF_STACK_POINTER] = cfa;
    registers->values[DWARF_FRAME_POINTER] = frame_pointer;
    registers->known_mask = 1ULL << DWARF_STACK_POINTER | (has_frame_pointer ? 1ULL << DWARF_FRAME_POINTER : 0);
    return true;
}

/* `verified_object` is known to be mapped, and may be NULL. */
static const struct code_site *get_or_create_site(uintptr_t address, const struct mapped_object *verified_object) {
    struct stack_tree *tree = process->run.stack_tree;
    struct code_site **bucket = &tree->site_buckets[hash_integer(address) % ARRAY_LENGTH(tree->site_buckets)];
    for (const struct code_site *site = LOAD(*bucket); site; site = site->next)
        if (site->address == address && !site->object->is_unmapped &&
            (site->object == verified_object || is_still_mapped(site->object)))
            return site;
    struct mapped_object *object = find_object(address);
    struct code_site *site = object ? allocate_for_samples(sizeof *site) : NULL;
    if (!site) return NULL;
    *site = (struct code_site){.address = address, .module_address = find_module_address(address), .object = object};
    site->function_start = find_unwind_rules(&object->unwind_tables, address, &site->rules);
    PUSH(*bucket, site);
    return site;
}

/* Outside instrumented code, only the function is recorded. The last byte of an object's mapping, which is usually
 * padding, represents all of its code that has no unwind rules. */
static const struct code_site *get_recorded_site(const struct code_site *site) {
    if (site->module_address) return site;
    uintptr_t address = site->function_start ? site->function_start : site->object->code.end - 1;
    const struct code_site *recorded = get_or_create_site(address, site->object);
    return recorded && recorded->function_start == site->function_start ? recorded : site;
}

/* The kernel does not report a sleeping thread's frame pointer. It points just below the function's return
 * address, which follows a call of that function. */
static void recover_frame_pointer(const struct code_site *site, struct register_set *registers) {
    enum { MAX_FRAME_BYTES = 256 << 10, MAX_CALL_BYTES = 8 };
    uintptr_t stack_pointer = registers->values[DWARF_STACK_POINTER], word;
    for (uintptr_t address = stack_pointer;
         address - stack_pointer < MAX_FRAME_BYTES && read_stack_word(registers, address, &word);
         address += sizeof word) {
        bool is_code = find_module_address(word) && find_module_address(word - MAX_CALL_BYTES);
        uintptr_t callee = is_code ? find_call_target(word) : 0;
        if (!callee || (site->module_address ? callee != site->function_start : find_module_address(callee) != 0))
            continue;
        registers->values[DWARF_FRAME_POINTER] = address - sizeof word;
        registers->known_mask |= 1ULL << DWARF_FRAME_POINTER;
        return;
    }
}

/* musl has no unwind rules for the frames that start a thread. A thread's stack ends at its thread pointer, so no
 * instrumented caller is missing if nothing up to there points into instrumented code, except to `thread_function`. */
static bool is_at_thread_start(struct register_set *registers, uintptr_t thread_function) {
    enum { MAX_SEARCH_BYTES = 16 << 10 };
    uintptr_t address = registers->values[DWARF_STACK_POINTER], end = get_thread_pointer(), word;
    if (!thread_function || end - address > MAX_SEARCH_BYTES) return false;
    for (; address < end; address += sizeof word)
        if (!read_stack_word(registers, address, &word) || (word != thread_function && find_module_address(word)))
            return false;
    return true;
}

/* Returns whether it reached the start of the thread, or of a signal handler. */
static bool unwind_frames(struct stack_trace *trace, uintptr_t address, struct register_set *registers) {
    const struct code_site *site = NULL;
    for (; trace->unwound_count < MAX_UNWOUND_FRAMES && trace->length < MAX_STACK_DEPTH; trace->unwound_count++) {
        uintptr_t callee = site ? site->function_start : 0;
        if (!site || site->address != address) site = get_or_create_site(address, site ? site->object : NULL);
        if (!site) return false;
        push_site(trace, get_recorded_site(site));
        const struct register_rule *cfa = &site->rules.cfa;
        if (cfa->kind == RULE_IN_REGISTER && cfa->operand == DWARF_FRAME_POINTER &&
            !(registers->known_mask >> DWARF_FRAME_POINTER & 1))
            recover_frame_pointer(site, registers);
        if (!unwind_frame(&site->rules, registers, &address))
            return !site->function_start && !site->module_address && is_at_thread_start(registers, callee);
        if (!address || is_in_runtime(address--)) return true;
    }
    return false;
}

void unwind_stack(struct stack_trace *trace, uintptr_t pc, struct register_set *registers) {
    trace->unwound_count = trace->length = trace->unique_length = 0;
    if (!unwind_frames(trace, pc, registers)) trace->sites[trace->length++] = NULL;
}

size_t record_context_stack(const ucontext_t *context, u32 slot_index, struct sample sample) {
    if (!ensure_stack_tree()) return 0;
    struct register_set registers = {.known_mask = (1ULL << DWARF_REGISTER_COUNT) - 1};
    for (int i = 0; i < DWARF_REGISTER_COUNT; i++) registers.values[i] = get_context_dwarf_register(context, i);
    struct stack_trace trace;
    unwind_stack(&trace, get_context_pc(context), &registers);
    record_stack(&trace, slot_index, sample);
    return trace.unwound_count;
}
