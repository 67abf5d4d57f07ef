#include "eh_frame.h"

#include "../../arch/arch.h"

enum cfa_opcode {
    DW_CFA_nop = 0,
    DW_CFA_advance_loc1 = 2,
    DW_CFA_advance_loc2,
    DW_CFA_advance_loc4,
    DW_CFA_offset_extended,
    DW_CFA_restore_extended,
    DW_CFA_undefined,
    DW_CFA_same_value,
    DW_CFA_register,
    DW_CFA_remember_state,
    DW_CFA_restore_state,
    DW_CFA_def_cfa,
    DW_CFA_def_cfa_register,
    DW_CFA_def_cfa_offset,
    DW_CFA_def_cfa_expression,
    DW_CFA_expression,
    DW_CFA_offset_extended_sf,
    DW_CFA_def_cfa_sf,
    DW_CFA_def_cfa_offset_sf,
    DW_CFA_AARCH64_negate_ra_state = 0x2d,
    DW_CFA_GNU_args_size,
    /* These have an operand in their low six bits. */
    DW_CFA_advance_loc = 0x40,
    DW_CFA_offset = 0x80,
    DW_CFA_restore = 0xc0
};

struct cfa_interpreter {
    uintptr_t location, target_address;
    u64 code_alignment, return_register;
    i64 data_alignment;
    struct unwind_rules current, initial, remembered[4];
    size_t remembered_count;
};

i64 read_sleb128(const u8 **cursor) {
    const u8 *start = *cursor;
    u64 number = read_uleb128(cursor), bit_count = 7 * (u64)(*cursor - start);
    return (i64)(bit_count < 64 && number >> (bit_count - 1) ? number | ~0ULL << bit_count : number);
}

static u64 read_little_endian(const u8 **cursor, size_t size) {
    u64 number = 0;
    for (size_t i = 0; i < size; i++) number |= (u64)(*cursor)[i] << 8 * i;
    *cursor += size;
    return number;
}

static uintptr_t read_encoded_pointer(const u8 **cursor, u8 encoding) {
    enum { SIZE_MASK = 0x07, SIGNED = 0x08, BASE_MASK = 0x70, PC_RELATIVE = 0x10 };
    uintptr_t base = (encoding & BASE_MASK) == PC_RELATIVE ? (uintptr_t)*cursor : 0;
    if ((encoding & SIZE_MASK) == 1)
        return base + (uintptr_t)(encoding & SIGNED ? (u64)read_sleb128(cursor) : read_uleb128(cursor));
    size_t size = encoding & SIZE_MASK ? (size_t)1 << ((encoding & SIZE_MASK) - 1) : sizeof base;
    u64 number = read_little_endian(cursor, get_min(size, sizeof number));
    return base + (uintptr_t)(encoding & SIGNED && size == 4 ? (u64)(i32)number : number);
}

/* Returns the start of a block of bytes that follows its length. */
static const u8 *skip_block(const u8 **cursor) {
    const u8 *start = *cursor;
    read_sized_string(cursor);
    return start;
}

bool has_search_table(const u8 *index) {
    /* Version 1, with 32-bit fields: the only layout that linkers write. */
    enum { EXPECTED_HEADER = 0x3b031b01 };
    return *(const i32 *)index == EXPECTED_HEADER;
}

const u32 *find_distinctive_word(const struct unwind_tables *tables) {
    /* The second is the address in the first FDE, if that follows a CIE of the usual size. */
    enum { FDE_COUNT_WORD = 2, FIRST_ADDRESS_WORD = 8 };
    if (tables->index) return (const u32 *)tables->index + FDE_COUNT_WORD;
    size_t word_count = (tables->eh_frame.end - tables->eh_frame.start) / sizeof(u32);
    return word_count ? (const u32 *)tables->eh_frame.start + get_min(FIRST_ADDRESS_WORD, word_count - 1) : NULL;
}

/* Returns the FDE of the last function that starts at or before `address`. */
static const u8 *search_index(const u8 *index, uintptr_t address) {
    const i32 *words = (const i32 *)index;
    const i32 *table = words + 3;
    size_t low = 0, high = (u32)words[2];
    while (low < high) {
        size_t middle = (low + high) / 2;
        if ((uintptr_t)(index + table[2 * middle]) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? index + table[2 * low - 1] : NULL;
}

static void set_rule(struct cfa_interpreter *state, u64 register_number, struct register_rule rule) {
    if (register_number == DWARF_FRAME_POINTER) state->current.frame_pointer = rule;
    if (register_number == state->return_register) state->current.return_address = rule;
}

static void set_offset_rule(struct cfa_interpreter *state, u64 register_number, i64 factored_offset) {
    i32 offset = (i32)(factored_offset * state->data_alignment);
    set_rule(state, register_number, (struct register_rule){RULE_AT_OFFSET, offset, NULL});
}

/* Returns false at an instruction that it does not support. */
static bool run_cfa_program(struct cfa_interpreter *state, const u8 *cursor, const u8 *end) {
    const u32 opcodes_with_register = 1U << DW_CFA_offset_extended | 1U << DW_CFA_restore_extended |
                                      1U << DW_CFA_undefined | 1U << DW_CFA_same_value | 1U << DW_CFA_register |
                                      1U << DW_CFA_def_cfa | 1U << DW_CFA_def_cfa_register | 1U << DW_CFA_expression |
                                      1U << DW_CFA_offset_extended_sf | 1U << DW_CFA_def_cfa_sf;
    struct unwind_rules *rules = &state->current;
    while (cursor < end && state->location <= state->target_address) {
        u8 byte = *cursor++, opcode = byte < DW_CFA_advance_loc ? byte : byte & 0xc0;
        u64 operand = opcode < 32 && opcodes_with_register >> opcode & 1 ? read_uleb128(&cursor) : byte & 0x3fU;
        if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_register || opcode == DW_CFA_def_cfa_sf)
            rules->cfa = (struct register_rule){RULE_IN_REGISTER, (i32)operand, NULL};
        switch (opcode) {
        case DW_CFA_nop:
        case DW_CFA_def_cfa_register:
        case DW_CFA_AARCH64_negate_ra_state: break;
        case DW_CFA_advance_loc: state->location += operand * state->code_alignment; break;
        case DW_CFA_advance_loc1:
        case DW_CFA_advance_loc2:
        case DW_CFA_advance_loc4:
            operand = read_little_endian(&cursor, (size_t)1 << (opcode - DW_CFA_advance_loc1));
            state->location += operand * state->code_alignment;
            break;
        case DW_CFA_offset:
        case DW_CFA_offset_extended: set_offset_rule(state, operand, (i64)read_uleb128(&cursor)); break;
        case DW_CFA_offset_extended_sf: set_offset_rule(state, operand, read_sleb128(&cursor)); break;
        case DW_CFA_restore:
        case DW_CFA_restore_extended:
            set_rule(state, operand,
                     operand == DWARF_FRAME_POINTER ? state->initial.frame_pointer : state->initial.return_address);
            break;
        case DW_CFA_undefined: set_rule(state, operand, (struct register_rule){RULE_UNDEFINED, 0, NULL}); break;
        case DW_CFA_same_value: set_rule(state, operand, (struct register_rule){RULE_SAME_VALUE, 0, NULL}); break;
        case DW_CFA_register:
            set_rule(state, operand, (struct register_rule){RULE_IN_REGISTER, (i32)read_uleb128(&cursor), NULL});
            break;
        case DW_CFA_expression:
            set_rule(state, operand, (struct register_rule){RULE_EXPRESSION, 0, skip_block(&cursor)});
            break;
        case DW_CFA_def_cfa:
        case DW_CFA_def_cfa_offset: rules->cfa_offset = (i32)read_uleb128(&cursor); break;
        case DW_CFA_def_cfa_sf:
        case DW_CFA_def_cfa_offset_sf: rules->cfa_offset = (i32)(read_sleb128(&cursor) * state->data_alignment); break;
        case DW_CFA_def_cfa_expression:
            rules->cfa = (struct register_rule){RULE_EXPRESSION, 0, skip_block(&cursor)};
            break;
        case DW_CFA_GNU_args_size: read_uleb128(&cursor); break;
        case DW_CFA_remember_state:
            if (state->remembered_count == ARRAY_LENGTH(state->remembered)) return false;
            state->remembered[state->remembered_count++] = *rules;
            break;
        case DW_CFA_restore_state:
            if (!state->remembered_count) return false;
            *rules = state->remembered[--state->remembered_count];
            break;
        default: return false;
        }
    }
    return true;
}

/* Runs the CIE at `cursor`. Returns the pointer encoding of its FDEs, or -1. */
static int run_cie(struct cfa_interpreter *state, const u8 *cursor, bool *has_augmentation_data) {
    size_t size = (size_t)read_little_endian(&cursor, 4);
    const u8 *end = cursor + size;
    cursor += 5;
    const char *augmentation = read_terminated_string(&cursor);
    state->code_alignment = read_uleb128(&cursor);
    state->data_alignment = read_sleb128(&cursor);
    state->return_register = read_uleb128(&cursor);
    u8 fde_encoding = 0;
    if ((*has_augmentation_data = *augmentation == 'z')) {
        for (const u8 *data = read_sized_string(&cursor).bytes; *++augmentation;) {
            u8 encoding = *augmentation == 'R' || *augmentation == 'P' || *augmentation == 'L' ? *data++ : 0;
            if (*augmentation == 'R') fde_encoding = encoding;
            if (*augmentation == 'P') read_encoded_pointer(&data, encoding);
        }
    }
    return run_cfa_program(state, cursor, end) ? fde_encoding : -1;
}

/* Reads the range of addresses of an FDE, which follows its CIE pointer. */
static struct range read_function_range(const u8 **cursor, u8 encoding) {
    uintptr_t start = read_encoded_pointer(cursor, encoding);
    return (struct range){start, start + read_encoded_pointer(cursor, encoding & 0x0f)};
}

/* Returns the FDE that covers `address`, by a linear search. musl-gcc, for example, links without an index. */
static const u8 *search_eh_frame(struct range eh_frame, uintptr_t address) {
    const u8 *last_cie = NULL;
    int encoding = -1;
    for (uintptr_t record = eh_frame.start; eh_frame.end - record >= 2 * sizeof(u32);) {
        const u8 *cursor = (const u8 *)record, *fde = cursor;
        u64 size = read_little_endian(&cursor, 4);
        uintptr_t body = (uintptr_t)cursor, cie_distance = (uintptr_t)read_little_endian(&cursor, 4);
        if (!size || size > eh_frame.end - body || cie_distance > body - eh_frame.start) break;
        record = body + (uintptr_t)size;
        if (!cie_distance) continue;
        const u8 *cie = (const u8 *)(body - cie_distance);
        if (cie != last_cie) {
            struct cfa_interpreter state = {0};
            bool has_augmentation_data;
            encoding = run_cie(&state, last_cie = cie, &has_augmentation_data);
        }
        if (encoding >= 0 && is_in_range(read_function_range(&cursor, (u8)encoding), address)) return fde;
    }
    return NULL;
}

/* Returns the start of the function of the FDE at `cursor`, or 0 if it does not cover `address`. */
static uintptr_t run_fde(const u8 *cursor, uintptr_t address, struct unwind_rules *rules) {
    size_t size = (size_t)read_little_endian(&cursor, 4);
    const u8 *end = cursor + size, *body = cursor;
    struct cfa_interpreter state = {.target_address = address};
    bool has_augmentation_data;
    int encoding = run_cie(&state, body - read_little_endian(&cursor, 4), &has_augmentation_data);
    if (encoding < 0) return 0;
    struct range function = read_function_range(&cursor, (u8)encoding);
    if (!is_in_range(function, address)) return 0;
    uintptr_t start = state.location = function.start;
    if (has_augmentation_data) skip_block(&cursor);
    state.initial = state.current;
    if (!run_cfa_program(&state, cursor, end)) return start;
    *rules = state.current;
    /* On targets whose calls put it in a link register. */
    if (rules->return_address.kind == RULE_SAME_VALUE)
        rules->return_address = (struct register_rule){RULE_IN_REGISTER, (i32)state.return_register, NULL};
    return start;
}

/* The rules at the first instruction of a function. */
static struct unwind_rules get_entry_rules(void) {
    struct unwind_rules rules = {.cfa = {RULE_IN_REGISTER, DWARF_STACK_POINTER, NULL}};
#ifdef DWARF_LINK_REGISTER
    rules.return_address = (struct register_rule){RULE_IN_REGISTER, DWARF_LINK_REGISTER, NULL};
#else
    rules.cfa_offset = sizeof(uintptr_t);
    rules.return_address = (struct register_rule){RULE_AT_OFFSET, -rules.cfa_offset, NULL};
#endif
    return rules;
}

uintptr_t find_unwind_rules(const struct unwind_tables *tables, uintptr_t address, struct unwind_rules *rules) {
    const u8 *fde = tables->index ? search_index(tables->index, address) : search_eh_frame(tables->eh_frame, address);
    uintptr_t function_start = fde ? run_fde(fde, address, rules) : 0;
    if (function_start) return function_start;
    /* Neither moves the stack pointer, except a PLT stub in the one call that binds its symbol. */
    uintptr_t stub_start = is_in_range(tables->plt, address) ? tables->plt.start : 0;
    /* Code without any tables may be a JIT's, which can be unmapped at any time. */
    if (!stub_start && (tables->index || tables->eh_frame.end)) stub_start = find_pc_thunk(address);
    if (stub_start) *rules = get_entry_rules();
    return stub_start;
}
