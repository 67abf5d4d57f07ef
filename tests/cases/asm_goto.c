// Inline assembly that jumps to the compiler's labels, and has a flag output operand.
// oracle[-O2]: callgrind
// bits: 64
#include "case.h"

static volatile long odd, even, carried;

OPAQUE void classify_parity(long value) {
    __asm__ goto("testb $1, %b0; jnz %l1" : : "r"(value) : "cc" : is_odd);
    even++; // count: 501
    return;
is_odd:
    odd = value; // count: 500
    sink = 1;
}

OPAQUE void shift_out_bits(unsigned long bits) {
    for (int i = 0; i < HIDE(64); i++) {
        _Bool carry;
        __asm__("shrq $1, %0" : "+r"(bits), "=@ccc"(carry));
        if (carry)
            carried = i; // count: 16
    }
}

int main(void) {
    for (long value = 0; value <= 1000; value++)
        classify_parity(value);
    shift_out_bits(0x0f0f00000f0f);
}
