#include "case.h"

extern "C" __attribute__((noinline)) inline void shared_inline(long iterations) {
    for (long i = 0; i < iterations; i++)
        __asm__ volatile("pause");
}

template <int Step> __attribute__((noinline)) long shared_template(long value) {
    if (value < 0)
        throw value;
    return HIDE(value) + Step;
}
