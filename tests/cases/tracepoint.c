// An ELF note that refers to an address in a loop, as in <sys/sdt.h>, does not create a loop entry.
// loop: run_traced_loop entries=1 iterations=1000
#include "case.h"

OPAQUE void run_traced_loop(long iterations) {
    for (; iterations; iterations--)
        __asm__ volatile("990: nop\n.pushsection .note.trace,\"?\",\"note\"\n.long 0, 8, 3\n.dc.a 990b\n.balign 8\n.popsection");
}

int main(void) {
    run_traced_loop(1000);
}
