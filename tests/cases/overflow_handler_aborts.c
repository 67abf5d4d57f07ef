// A handler on a small stack reports a fault and aborts, as Rust's does for a stack overflow.
// ends: signal 6
// calls: raise_fault=1
// bits: 64
// flags: -Wl,-z,now
#include "case.h"

static char small_stack[8192];

static void handle_fault(int signal_number) {
    stack_t current_stack;
    if (sigaltstack(NULL, &current_stack) || current_stack.ss_sp != small_stack || current_stack.ss_flags != SS_ONSTACK)
        _exit(signal_number);
    abort();
}

OPAQUE void raise_fault(void) { raise(SIGSEGV); }

int main(void) {
    stack_t stack = {.ss_sp = small_stack, .ss_size = sizeof small_stack}, current_stack;
    CHECK(sigaltstack(&stack, &current_stack) == 0);
    install_handler(SIGSEGV, handle_fault, SA_ONSTACK);
    raise_fault();
}
