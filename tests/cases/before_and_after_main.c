// Code that runs before the runtime has started, or after `main` has returned.
// library: early_library.c
// calls: resolve_ifunc=1 run_implementation=1 run_preinit=1 run_first_constructor=1
// calls: run_constructor=1 run_at_exit=1 run_destructor=1 run_last_destructor=1
// calls: initialize_library=1 finalize_library=1 run_library_loop=3 run_loop=7
// loop: run_loop entries=7 iterations=700
// bits: 64
#include "case.h"

void run_library_loop(long iterations);

DEFINE_WORK(run_loop)

OPAQUE static void run_implementation(void) { run_loop(100); }

// The loader calls this while it relocates the program.
OPAQUE static void (*resolve_ifunc(void))(void) {
    for (int i = 0; i < HIDE(10); i++) // loop: entries=1 iterations=10
        sink = i;
    return run_implementation;
}
void call_ifunc(void) __attribute__((ifunc("resolve_ifunc")));

OPAQUE static void run_preinit(void) { run_loop(100); }
__attribute__((used, section(".preinit_array"))) static void (*preinit_entry)(void) = run_preinit;

__attribute__((constructor(101))) OPAQUE static void run_first_constructor(void) { run_loop(100); }
__attribute__((constructor)) OPAQUE static void run_constructor(void) { run_loop(100); }
OPAQUE static void run_at_exit(void) { run_loop(100); }
__attribute__((destructor)) OPAQUE static void run_destructor(void) { run_loop(100); }
__attribute__((destructor(101))) OPAQUE static void run_last_destructor(void) { run_loop(100); }

int main(void) {
    atexit(run_at_exit);
    call_ifunc();
    run_library_loop(100);
}
