// Code that uses all instruction set extensions of the host processor.
// levels: -O3
// flags: -march=native -funroll-loops
// with: vector_kernels.c
// calls: scale_values=300 compute_dot_product=300
int run_kernels(void);

int main(void) { return run_kernels(); }
