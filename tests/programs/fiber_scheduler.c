// A plain fiber library. Two fibers start on the main thread, and each is resumed by a new thread.
#include "case.h"
#include <ucontext.h>

static ucontext_t fibers[2], main_context, worker_contexts[2];

void yield_fiber(int index) { swapcontext(&fibers[index], &main_context); }

static void *resume_fiber(void *index) {
    swapcontext(&worker_contexts[(long)index], &fibers[(long)index]);
    return NULL;
}

void run_fibers(void (*function)(int)) {
    enum { STACK_BYTES = 1 << 18 };
    for (int i = 0; i < 2; i++) {
        getcontext(&fibers[i]);
        fibers[i].uc_stack = (stack_t){.ss_sp = malloc(STACK_BYTES), .ss_size = STACK_BYTES};
        fibers[i].uc_link = &worker_contexts[i];
        makecontext(&fibers[i], (void (*)(void))function, 1, i);
        swapcontext(&main_context, &fibers[i]);
    }
    pthread_t first = start_thread(resume_fiber, 0, 0), second = start_thread(resume_fiber, 1, 0);
    join_thread(first);
    join_thread(second);
}
