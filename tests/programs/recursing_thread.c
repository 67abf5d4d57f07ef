// A thread whose time is spent at the bottom of two functions that call each
// other.
#include <pthread.h>

static volatile long sink;
long recurse_second(int depth);

__attribute__((noinline)) long recurse_first(int depth) {
  if (depth > 0)
    return recurse_second(depth - 1) + 1;
  for (long i = 0; i < 300000000; i++)
    sink = i;
  return 0;
}

__attribute__((noinline)) long recurse_second(int depth) { return recurse_first(depth) + 1; }

static void *run_thread(void *unused) {
  sink = recurse_first(3);
  return unused;
}

int main(void) {
  pthread_t thread;
  return pthread_create(&thread, 0, run_thread, 0) || pthread_join(thread, 0);
}
