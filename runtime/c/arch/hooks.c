/* The hooks' trampolines, and the variables that probes read. */
#include "hooks.h"

#define FOR_LEVEL_ANY(text) text
#ifdef HAS_ASSEMBLY_LEVEL
#define FOR_LEVEL_ASSEMBLY(text) text
#else
#define FOR_LEVEL_ASSEMBLY(text)
#endif
#ifdef HAS_IR_LEVEL
#define FOR_LEVEL_IR(text) text
#else
#define FOR_LEVEL_IR(text)
#endif

#define DEFINE_HOOK(level, symbol, handler, publishes, is_fenced) \
    FOR_LEVEL_##level("instrcc_hook " symbol ", " #handler ", " #publishes ", " #is_fenced "\n")

/* clang-format off */
__asm__(".text\n"
        ".macro instrcc_hook symbol, handler, publishes, is_fenced\n"
        " .globl \\symbol\n .hidden \\symbol\n .type \\symbol, @function\n .p2align 4\n"
        "\\symbol:\n .cfi_startproc\n" TRAMPOLINE_BODY " ret\n .cfi_endproc\n .size \\symbol, .-\\symbol\n"
        ".endm\n"

        /* Compilers emit top-level assembly before any function, so these labels enclose the whole runtime. */
        ASM_LABEL(instrcc_text)
        ASM_LABEL(instrcc_hooks) FOR_EACH_PUBLISHING_HOOK(DEFINE_HOOK) ASM_LABEL(instrcc_hooks_end)
        FOR_EACH_PLAIN_HOOK(DEFINE_HOOK)
        ".subsection 1\n" ASM_LABEL(instrcc_text_end)

        ".section " COUNTERS_SECTION ",\"aw\",@progbits\n .p2align 3\n"
        " .globl " OWNER_SYMBOL "\n .hidden " OWNER_SYMBOL "\n" OWNER_SYMBOL ":\n"
        " .zero " STRINGIFY(SLOT_HEADER_BYTES) "\n .p2align 3\n"
        ".data\n .p2align 3\n .globl " MAPPED_SYMBOL "\n .hidden " MAPPED_SYMBOL "\n" MAPPED_SYMBOL ":\n .zero 8\n"
        ".text\n");
/* clang-format on */
