// Two coroutines alternate inside the same loop. One finishes on another thread, and one never finishes.
// calls: run_coroutine=2
#include "case.h"
#include <ucontext.h>

static ucontext_t scheduler, coroutines[2];

OPAQUE void run_coroutine(int index, int iterations) {
    for (int i = 0; i < iterations; i++) {
        sink = i; // count: 200
        swapcontext(&coroutines[index], &scheduler);
        sink = -i; // count: 199
    }
    sink = 0; // count: 1
}

static void *resume_coroutine(void *index) {
    swapcontext(&scheduler, &coroutines[(long)index]);
    return NULL;
}

static void create_coroutine(int index, int iterations) {
    static char stacks[2][64 << 10];
    getcontext(&coroutines[index]);
    coroutines[index].uc_stack = (stack_t){.ss_sp = stacks[index], .ss_size = sizeof *stacks};
    coroutines[index].uc_link = &scheduler;
    makecontext(&coroutines[index], (void (*)(void))run_coroutine, 2, index, iterations);
}

int main(void) {
    create_coroutine(0, 100);
    create_coroutine(1, 1000);
    for (long turn = 0; turn < 200; turn++)
        resume_coroutine((void *)(turn % 2));
    join_thread(start_thread(resume_coroutine, 0, 0));
}
