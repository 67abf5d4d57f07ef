/* AArch64. Its clock is the generic timer, whose frequency is between a few MHz and 1 GHz. */
#pragma once

enum { DWARF_FRAME_POINTER = 29, DWARF_STACK_POINTER = 31, DWARF_REGISTER_COUNT = 32 };
#define DWARF_LINK_REGISTER 30

#define PROCESSOR_NAME "AArch64"
#define CLOCK_NAME "cntvct_el0"
#define FENCE_INSTRUCTION "isb"
#define ADDITION_CHAIN "1: .rept 100\n add %0, %0, %0\n .endr\n subs %1, %1, 1\n b.ne 1b"

/* clang-format off */
/* The mask and the bits of: ldr x17, [any]; add x17, x17, any; str x17, [any] */
#define INCREMENT_PATTERN {{0xfffffc1f, 0xf9400011}, {0xe10003ff, 0x81000231}, {0xfffffc1f, 0xf9000011}}

/* Puts the address of the calling thread's slot header in x16. */
#define LOAD_SLOT_HEADER \
    " adrp x16, :gottprel:" SLOT_BASE_SYMBOL "\n ldr x16, [x16, :gottprel_lo12:" SLOT_BASE_SYMBOL "]\n" \
    " mrs x17, tpidr_el0\n ldr x17, [x17, x16]\n" \
    " adrp x16, " OWNER_SYMBOL "\n add x16, x16, :lo12:" OWNER_SYMBOL "\n add x16, x16, x17\n"
#define TRAMPOLINE_FENCE " .if \\is_fenced\n isb\n .endif\n"

/* Whenever the return address is not published, it is in x30. `hint 34` is a landing pad for a linker's veneer. */
#define TRAMPOLINE_BODY \
    " hint 34\n" TRAMPOLINE_FENCE \
    " .if \\publishes\n" LOAD_SLOT_HEADER " str x30, [x16, #" PUBLISHED_OFFSET "]\n .endif\n" \
    " stp x29, x30, [sp, -48]!\n .cfi_def_cfa_offset 48\n .cfi_offset x29, -48\n .cfi_offset x30, -40\n mov x29, sp\n" \
    " stp x0, x1, [sp, 16]\n stp x2, x3, [sp, 32]\n mov x0, x30\n add x1, sp, 16\n bl \\handler\n" \
    " ldp x29, x30, [sp], 48\n .cfi_def_cfa_offset 0\n .cfi_restore x29\n .cfi_restore x30\n" \
    " .if \\publishes\n" LOAD_SLOT_HEADER " str xzr, [x16, #" PUBLISHED_OFFSET "]\n .endif\n" TRAMPOLINE_FENCE
/* clang-format on */

static inline u64 read_timestamp_counter(void) {
    u64 count;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(count));
    return count;
}

/* `hint 7` is xpaclri, and a no-op without pointer authentication. */
static inline uintptr_t strip_pointer_signature(uintptr_t address) {
    register uintptr_t x30 __asm__("x30") = address;
    __asm__("hint 7" : "+r"(x30));
    return x30;
}

static inline real compute_square_root(real value) {
    __asm__("fsqrt %d0, %d0" : "+w"(value));
    return value;
}
