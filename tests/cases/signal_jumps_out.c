// A fault in the middle of a counted loop, whose handler never returns to it.
// calls: fill_array=3 handle_fault=3
#include "case.h"
#include <setjmp.h>

static sigjmp_buf jump_buffer;

static void handle_fault(int signal_number) { siglongjmp(jump_buffer, signal_number); }

// loop: fill_array entries=3 iterations=3000..3003
OPAQUE void fill_array(volatile long *values, long length) {
    for (long i = 0; i < length; i++) {
        sink = i; // count: 3003
        values[i] = i;
        sink = i; // count: 3000
    }
    sink = 0; // count: 0
}

int main(void) {
    long *values = allocate_guarded_array(1000);
    install_handler(SIGSEGV, handle_fault, 0);
    for (volatile int attempt = 0; attempt < 3; attempt++)
        if (!sigsetjmp(jump_buffer, 1))
            fill_array(values, 5000);
    printf("%ld\n", values[999]);
}
