// Hundreds of loops that call, each with a count of its own and far shorter
// than the time between two samples.
#include "case.h"

static volatile long call_iteration = 7;

OPAQUE void increment_sink(void) { sink++; }

#define DEFINE(n)                                                              \
  OPAQUE void brief##n(long iterations) {                                      \
    for (long i = 0; i < iterations; i++) {                                    \
      sink = sink / 2 + i;                                                     \
      if (i == call_iteration)                                                 \
        increment_sink();                                                      \
    }                                                                          \
  }
#define CALL(n)                                                                \
  for (int entry = 0; entry < 300; entry++)                                    \
    brief##n(entry < 299 ? 2 : 20000 + n);
#define FOUR(DO, n) DO(n##1) DO(n##2) DO(n##3) DO(n##4)
#define SIXTEEN(DO, n)                                                         \
  FOUR(DO, n##1) FOUR(DO, n##2) FOUR(DO, n##3) FOUR(DO, n##4)
#define SIXTY_FOUR(DO, n)                                                      \
  SIXTEEN(DO, n##1) SIXTEEN(DO, n##2) SIXTEEN(DO, n##3) SIXTEEN(DO, n##4)
#define ALL(DO)                                                                \
  SIXTY_FOUR(DO, 1) SIXTY_FOUR(DO, 2) SIXTY_FOUR(DO, 3) SIXTY_FOUR(DO, 4)

ALL(DEFINE)

int main(void) {
  ALL(CALL)
  // Long enough that the kernel's share of the run is small.
  for (long i = 0; i < 100000000; i++)
    sink = sink / 2 + i;
}
