// Usage: small_stacks fiber|alternate|cancel SIZE. Is sampled while a stack of SIZE bytes is in use or installed, and
// checks that the memory below that stack stays unchanged.
#include "case.h"
#include <ucontext.h>

DEFINE_WORK(work)

enum { MARGIN_BYTES = 65536, PATTERN = 0x5a };
static char memory[2 * MARGIN_BYTES] __attribute__((aligned(64)));
static volatile int is_cleaned_up, is_ready;

static void run_fiber(void) { work(100000000); }

static void clean_up(void *unused) { is_cleaned_up = !unused; }

static void install_stack(long size) {
    stack_t stack = {.ss_sp = memory + MARGIN_BYTES, .ss_size = size}, installed;
    CHECK(sigaltstack(&stack, NULL) == 0);
    work(100000000);
    CHECK(sigaltstack(NULL, &installed) == 0 && installed.ss_sp == stack.ss_sp && installed.ss_size == stack.ss_size);
}

static void *wait_for_cancellation(void *size) {
    install_stack((long)size);
    pthread_cleanup_push(clean_up, NULL);
    for (is_ready = 1;;) pause();
    pthread_cleanup_pop(0);
}

int main(int argc, char **argv) {
    long size = atol(argv[argc - 1]);
    memset(memory, PATTERN, MARGIN_BYTES);
    if (strcmp(argv[1], "fiber") == 0) {
        static ucontext_t fiber, caller;
        CHECK(getcontext(&fiber) == 0);
        fiber.uc_stack = (stack_t){.ss_sp = memory + MARGIN_BYTES, .ss_size = size};
        fiber.uc_link = &caller;
        makecontext(&fiber, run_fiber, 0);
        CHECK(swapcontext(&caller, &fiber) == 0);
    } else if (strcmp(argv[1], "alternate") == 0) {
        install_stack(size);
    } else {
        // The first cancellation installs the C library's handler, and the second goes through the runtime's.
        for (int round = 0; round < 2; round++) {
            is_cleaned_up = is_ready = 0;
            pthread_t thread = start_thread(wait_for_cancellation, size, 0);
            while (!is_ready) usleep(1000);
            usleep(10000);
            CHECK(pthread_cancel(thread) == 0 && join_thread(thread) == PTHREAD_CANCELED && is_cleaned_up);
        }
    }
    for (int i = 0; i < MARGIN_BYTES; i++) CHECK(memory[i] == PATTERN);
}
