// Nearly all the time goes to code in the standard library's headers.
#include "case.h"
#include <algorithm>
#include <vector>

OPAQUE void sort_some(long size) {
    std::vector<long> values(size);
    for (long i = 0; i < size; i++)
        values[i] = i * 7919 % 10007;
    std::sort(values.begin(), values.end());
    sink = values[0];
}

int main() { run_for_cpu_time(sort_some, SAMPLED_MS); }
