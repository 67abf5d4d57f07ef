/* The functions of arch.h for x86. */
#include "../arch.h"

#if defined __x86_64__ || defined __i386__
#include <cpuid.h>

void *copy_bytes(void *destination, const void *source, size_t size) {
    void *next = destination;
    __asm__ volatile("rep movsb" : "+D"(next), "+S"(source), "+c"(size) : : "memory");
    return destination;
}

void *assign_bytes(void *destination, const void *source, size_t size) { return copy_bytes(destination, source, size); }

void *fill_bytes(void *destination, int byte, size_t size) {
    void *next = destination;
    __asm__ volatile("rep stosb" : "+D"(next), "+c"(size) : "a"(byte) : "memory");
    return destination;
}

__attribute__((noinline)) void call_with_vectors_saved(void (*function)(void *), void *argument) {
    enum { STATE_UP_TO_AVX_512 = 0xe7, AREA_BYTES = 2752 };
    STATIC_DATA u32 features;
    u8 area[AREA_BYTES] __attribute__((aligned(64)));
    u32 unused[3];
    if (!features) __cpuid(1, unused[0], unused[1], features, unused[2]);
    fill_bytes(area + 512, 0, 64);
    if (features & bit_OSXSAVE) {
        __asm__ volatile("xsave %0" : "+m"(area) : "a"(STATE_UP_TO_AVX_512), "d"(0));
        function(argument);
        __asm__ volatile("xrstor %0" : : "m"(area), "a"(STATE_UP_TO_AVX_512), "d"(0));
    } else {
        __asm__ volatile("fxsave %0" : "+m"(area));
        function(argument);
        __asm__ volatile("fxrstor %0" : : "m"(area));
    }
}

void run_dependency_chain(size_t hundreds) {
    size_t sum = 1;
    __asm__ volatile("1: .rept 100\n add %0, %0\n .endr\n dec %1\n jnz 1b" : "+r"(sum), "+r"(hundreds) : : "cc");
}

void get_processor_name(struct processor_name *name) {
    for (size_t leaf = 0; leaf < 3; leaf++) {
        u32 *words = name->words + 4 * leaf;
        __cpuid(0x80000002 + (u32)leaf, words[0], words[1], words[2], words[3]);
    }
    name->words[12] = 0;
}

u32 get_processor_signature(void) {
    u32 words[4];
    __cpuid(1, words[0], words[1], words[2], words[3]);
    return words[0];
}

/* The displacement of a call ends the instruction, as that of a `nopl` does. */
uintptr_t find_call_target(uintptr_t return_address) {
    const u8 *end = (const u8 *)return_address;
    return end[-5] == 0xe8 ? get_hook_argument(end - NOP_BYTES) : 0;
}

/* In 32-bit code it is `mov (%esp), %REGISTER; ret`. Only the page of `pc` is known to be mapped. */
uintptr_t find_pc_thunk(uintptr_t pc) {
    enum { MOV_BYTES = 3, RET = 0xc3, REGISTER_BITS = 0x38 };
    const u8 *code = (const u8 *)pc;
    if (sizeof pc != 4) return 0;
    if (*code == RET) code -= MOV_BYTES;
    if ((uintptr_t)code % PAGE_BYTES >= PAGE_BYTES - MOV_BYTES) return 0;
    bool is_thunk = code[0] == 0x8b && (code[1] & ~REGISTER_BITS) == 0x04 && code[2] == 0x24 && code[3] == RET;
    return is_thunk ? (uintptr_t)code : 0;
}

/* A counter update is one instruction. */
uintptr_t find_increment_start(uintptr_t pc) { return pc; }
#endif
