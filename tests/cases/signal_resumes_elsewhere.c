// A handler edits the interrupted context, so that the program resumes in another function.
// calls: fill_array=1 exit_after_fault=1
// ends: exit 8
// bits: 64
#include "case.h"
#include <ucontext.h>

__attribute__((force_align_arg_pointer)) static void exit_after_fault(void) { exit(8); }

static void handle_fault(int signal_number, siginfo_t *info, void *context) {
    CHECK(signal_number == SIGSEGV && info->si_code == SEGV_ACCERR);
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] = (greg_t)exit_after_fault;
}

OPAQUE void fill_array(volatile long *values, long length) {
    for (long i = 0; i < length; i++) {
        values[i] = i;
        sink = i; // count: 1000
    }
    sink = 0; // count: 0
}

int main(void) {
    struct sigaction action = {.sa_sigaction = handle_fault, .sa_flags = SA_SIGINFO};
    CHECK(sigaction(SIGSEGV, &action, NULL) == 0);
    fill_array(allocate_guarded_array(1000), 5000);
}
