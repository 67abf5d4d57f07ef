/* 64-bit RISC-V. Linux denies user code the cycle counter, so the clock is the time counter, at a few MHz. */
#pragma once

enum { DWARF_STACK_POINTER = 2, DWARF_FRAME_POINTER = 8, DWARF_REGISTER_COUNT = 32 };
#define DWARF_LINK_REGISTER 1

#define PROCESSOR_NAME "RISC-V"
#define CLOCK_NAME "rdtime"
/* No instruction orders a read of the clock. */
#define FENCE_INSTRUCTION ""
#define ADDITION_CHAIN "1: .rept 100\n add %0, %0, %0\n .endr\n addi %1, %1, -1\n bnez %1, 1b"

/* clang-format off */
/* The mask and the bits of: ld t6, 0(any); add or addi t6, t6, any; sd t6, 0(any) */
#define INCREMENT_PATTERN {{0xfff07fff, 0x00003f83}, {0x000fffdf, 0x000f8f93}, {0xfff07fff, 0x01f03023}}

/* Puts the address of the calling thread's slot header in t0. */
#define LOAD_SLOT_HEADER \
    " la.tls.ie t0, " SLOT_BASE_SYMBOL "\n add t0, t0, tp\n ld t1, 0(t0)\n lla t0, " OWNER_SYMBOL "\n add t0, t0, t1\n"

/* Whenever the return address is not published, it is in ra. */
#define TRAMPOLINE_BODY \
    " .option norelax\n" \
    " .if \\publishes\n" LOAD_SLOT_HEADER " sd ra, " PUBLISHED_OFFSET "(t0)\n .endif\n" \
    " addi sp, sp, -48\n .cfi_def_cfa_offset 48\n sd ra, 40(sp)\n .cfi_offset ra, -8\n" \
    " sd a0, 0(sp)\n sd a1, 8(sp)\n sd a2, 16(sp)\n sd a3, 24(sp)\n mv a0, ra\n mv a1, sp\n call \\handler\n" \
    " ld ra, 40(sp)\n .cfi_restore ra\n addi sp, sp, 48\n .cfi_def_cfa_offset 0\n" \
    " .if \\publishes\n" LOAD_SLOT_HEADER " sd zero, " PUBLISHED_OFFSET "(t0)\n .endif\n"
/* clang-format on */

static inline u64 read_timestamp_counter(void) {
    u64 count;
    __asm__ volatile("rdtime %0" : "=r"(count));
    return count;
}

static inline uintptr_t strip_pointer_signature(uintptr_t address) { return address; }

static inline real compute_square_root(real value) {
    __asm__("fsqrt.d %0, %0" : "+f"(value));
    return value;
}
