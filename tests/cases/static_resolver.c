// In a static program a resolver runs before the thread pointer is set up.
// flags: -static
// calls: resolve_ifunc=1 run_implementation=1
#include "case.h"

OPAQUE static void run_implementation(void) { puts("chosen"); }

OPAQUE static void (*resolve_ifunc(void))(void) {
    for (int i = 0; i < HIDE(10); i++) // loop: entries=1 iterations=10
        sink = i;
    return run_implementation;
}
void call_ifunc(void) __attribute__((ifunc("resolve_ifunc")));

int main(void) { call_ifunc(); }
