// Vectorized and unrolled loops keep their results, and count as the plain build's code does.
// levels: -O3
// flags: -funroll-loops
// oracle: callgrind
// with: vector_kernels.c
// calls: scale_values=300 compute_dot_product=300
int run_kernels(void);

int main(void) { return run_kernels(); }
