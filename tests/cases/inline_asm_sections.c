// Inline assembly that temporarily switches sections, to emit data and code.
// may-be-uninstrumented: negate_in_subsection
// calls: get_string_address=10 negate_in_subsection=10 main=1
// bits: 64
#include "case.h"

OPAQUE const char *get_string_address(void) {
    const char *text;
    __asm__ volatile(".pushsection .rodata\n"
            "1: .string \"a; b # c: jmp 1b\"\n"
            ".popsection\n"
            ".section .data\n"
            "2: .quad 1b\n"
            ".previous\n"
            "movq 2b(%%rip), %0"
            : "=r"(text));
    return text;
}

OPAQUE long negate_in_subsection(long value) {
    __asm__("testb $1, %b0\n"
            "jnz 2f\n"
            "1:\n"
            ".subsection 1\n"
            "2: negq %0\n"
            "jmp 1b\n"
            ".previous"
            : "+r"(value)
            :
            : "cc");
    return value;
}

int main(void) {
    for (long i = 0; i < HIDE(10); i++) // loop: entries=1 iterations=10
        printf("%s %ld\n", get_string_address(), negate_in_subsection(i));
}
