// Every argument register is preserved, on a new thread too. So are %al for a variadic
// call, and the scratch registers that gcc keeps across a call to a known callee.
// oracle[-O2]: callgrind
#include "case.h"
#include <stdarg.h>

// calls: combine_arguments=2 compute_average=2 use_many_registers=2
OPAQUE double combine_arguments(long a, long b, long c, long d, long e, long f, double s, double t, double u,
                    double v, double w, double x, double y, double z, long double extended) {
    return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + s * t + u / v + w * x - y / z + extended;
}

OPAQUE double compute_average(int count, ...) {
    va_list values;
    va_start(values, count);
    double sum = 0;
    for (int i = 0; i < count; i++) // loop: entries=2 iterations=6
        sum += va_arg(values, double);
    va_end(values);
    return sum / count;
}

__attribute__((noinline)) static long use_few_registers(long iterations) {
    while (--iterations > 0)
        sink = iterations; // count: 400
    return sink;
}

OPAQUE long use_many_registers(long a, long b, long c, long d, long e, double f) {
    long g = a * b, h = c * d, j = e * a;
    for (int i = 0; i < 100; i++) {
        a += use_few_registers(HIDE(3L)) + b;
        b ^= c + g, c += d ^ h, d ^= e + j, e += a & 7;
        g += h, h ^= j, j += 3, f += 0.5;
        a &= 0xffff, c &= 0xffff, g &= 0xffff;
    }
    return a + b + c + d + e + g + h + j + (long)f;
}

static void *compute_result(void *unused) {
    printf("%g\n", combine_arguments(1, 2, 3, 4, 5, 6, 1.5, 2.5, 3.5, 4.5, 5.5, 6.5, 7.5, 8.5, 9.5L));
    printf("%g %ld\n", compute_average(3, 1.0, 2.0, 6.0), use_many_registers(1, 2, 3, 4, 5, 6));
    return unused;
}

int main(void) {
    compute_result(NULL);
    join_thread(start_thread(compute_result, 0, 0));
}
