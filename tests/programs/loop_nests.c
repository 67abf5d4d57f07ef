// Usage: loop_nests ROUNDS
// A nest too deep for dotted ids, two equal loops, and loops that call: with one entry, and with many.
#include "case.h"

static volatile int two = 2;

#define LOOP(name) for (int name = 0; name < two; name++, sink++)

OPAQUE void run_deep_nest(void) {
    LOOP(a) LOOP(b) LOOP(c) LOOP(d) LOOP(e) LOOP(f) LOOP(g) LOOP(h) {
        LOOP(i) LOOP(j) LOOP(k) sink = sink / 2 + k;
        LOOP(l) sink = l;
    }
}

DEFINE_WORK(first_twin)
DEFINE_WORK(second_twin)

OPAQUE void call_twins(void) {
    for (int i = 0; i < two; i++) {
        first_twin(300);
        second_twin(300);
    }
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    for (long round = atol(argv[1]); round > 0; round--) {
        run_deep_nest();
        for (int i = 0; i < 10 * two; i++)
            call_twins();
    }
}
