// Loops that vectorize, run at every length so that each remainder path is taken.
#include "case.h"

enum { MAX_LENGTH = 300 };

OPAQUE void scale_values(float *restrict values, float factor, int length) {
    for (int i = 0; i < length; i++)
        values[i] = values[i] > 100 ? 1 : values[i] * factor;
}

OPAQUE int compute_dot_product(const short *a, const short *b, int length) {
    int sum = 0;
    for (int i = 0; i < length; i++)
        sum += a[i] * b[i];
    return sum;
}

int run_kernels(void) {
    static float values[MAX_LENGTH];
    static short terms[MAX_LENGTH];
    for (int length = 0; length < MAX_LENGTH; length++) {
        values[length] = terms[length] = (short)length;
        scale_values(values, 1.5F, length);
        printf("%d %g\n", compute_dot_product(terms, terms, length), values[length / 2]);
    }
    return 0;
}
