// Tail calls: direct, conditional, through a pointer, into the C library, and too deep for a stack.
// levels: -Os -O2
// oracle[-O2]: callgrind
// calls: is_even=500001 is_odd=500000 call_through_pointer=1 call_library=1
// bits: 64
#include "case.h"

long is_odd(long value);

OPAQUE long is_even(long value) { return value == 0 ? HIDE(1) : is_odd(value - 1); }

OPAQUE long is_odd(long value) { return value == 0 ? HIDE(0) : is_even(value - 1); }

OPAQUE long call_through_pointer(long (*function)(long), long value) { return function(value); }

OPAQUE int call_library(const char *text) { return puts(text); }

int main(void) {
    call_library(call_through_pointer(is_even, 1000000) ? "even" : "odd");
    sink = 1; // count: 1
}
