/* 32-bit code divides 64-bit numbers by calling these. libgcc has them, but a program may be linked without it. */
#include "../../base/prelude.h"

#ifdef __i386__
/* A weakref redirects this object's calls, and defines no symbol. gcc would make a function with the helper's own
 * name global, even a static one, and the program's divisions would then use it. */
#define REDIRECT_HELPER(helper, function) __asm__(".weakref " #helper ", " #function)
REDIRECT_HELPER(__udivmoddi4, divide_unsigned_with_remainder);
REDIRECT_HELPER(__divmoddi4, divide_signed_with_remainder);
REDIRECT_HELPER(__udivdi3, divide_unsigned);
REDIRECT_HELPER(__divdi3, divide_signed);
REDIRECT_HELPER(__umoddi3, get_unsigned_remainder);
REDIRECT_HELPER(__moddi3, get_signed_remainder);

static USED uint64_t divide_unsigned_with_remainder(uint64_t rest, uint64_t divisor, uint64_t *remainder) {
    uint64_t quotient = 0;
    if (!((rest | divisor) >> 32)) {
        quotient = (u32)rest / (u32)divisor;
        rest -= quotient * divisor;
    }
    for (int shift = 63; rest >= divisor && shift >= 0; shift--) {
        if (rest >> shift < divisor) continue;
        rest -= divisor << shift;
        quotient |= 1ULL << shift;
    }
    if (remainder) *remainder = rest;
    return quotient;
}

static USED int64_t divide_signed_with_remainder(int64_t dividend, int64_t divisor, int64_t *remainder) {
    uint64_t quotient = divide_unsigned_with_remainder(dividend < 0 ? -(uint64_t)dividend : (uint64_t)dividend,
                                                       divisor < 0 ? -(uint64_t)divisor : (uint64_t)divisor, NULL);
    if ((dividend < 0) != (divisor < 0)) quotient = -quotient;
    if (remainder) *remainder = (int64_t)((uint64_t)dividend - quotient * (uint64_t)divisor);
    return (int64_t)quotient;
}

static USED uint64_t divide_unsigned(uint64_t dividend, uint64_t divisor) {
    return divide_unsigned_with_remainder(dividend, divisor, NULL);
}

static USED int64_t divide_signed(int64_t dividend, int64_t divisor) {
    return divide_signed_with_remainder(dividend, divisor, NULL);
}

static USED uint64_t get_unsigned_remainder(uint64_t dividend, uint64_t divisor) {
    return dividend - divide_unsigned(dividend, divisor) * divisor;
}

static USED int64_t get_signed_remainder(int64_t dividend, int64_t divisor) {
    return dividend - divide_signed(dividend, divisor) * divisor;
}
#endif
