// The threads of std::thread are started inside the C++ library, where no wrapper sees them.
// calls: run_step=2000000
#include "case.h"
#include <thread>

extern "C" OPAQUE void run_step(volatile long *total) { *total = 1; }

int main() {
    std::thread threads[4];
    for (auto &thread : threads) {
        thread = std::thread([] {
            volatile long total;
            for (long i = 0; i < 500000; i++) // loop: entries=4 iterations=2000000
                run_step(&total);
        });
    }
    for (auto &thread : threads)
        thread.join();
}
