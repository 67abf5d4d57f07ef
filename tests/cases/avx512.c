// Wide registers and masks stay live across probes, samples and the first call on a new thread.
// flags: -mavx512f
// needs-cpu: avx512f
#include "case.h"
#include <immintrin.h>

// calls: compute_masked_sum=2
OPAQUE __m512i compute_masked_sum(__m512i increment, __mmask16 mask, long iterations) {
    __m512i sum = _mm512_setzero_si512();
    for (long i = 0; i < iterations; i++) { // loop: entries=2 iterations=1000000
        sum = _mm512_mask_add_epi32(sum, mask, sum, increment);
        mask = _mm512_kxor(mask, _mm512_test_epi32_mask(sum, increment));
    }
    return sum;
}

static void *compute_result(void *mask) {
    __m512i increment = _mm512_set_epi32(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16);
    printf("%d\n", _mm512_reduce_add_epi32(compute_masked_sum(increment, (__mmask16)(long)mask, 500000)));
    return NULL;
}

int main(void) {
    compute_result((void *)0x5aa5);
    join_thread(start_thread(compute_result, 0xf00f, 0));
}
