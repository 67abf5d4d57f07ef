// Loops that an optimizer vectorizes, unrolls, or replaces by a call or a formula.
#include <cstdio>
#include <stdexcept>
#include <thread>

static int numbers[1000], copies[1000];

static void fill(int count) {
    for (int i = 0; i < count; i++)
        numbers[i] = i * i;
}

static void copy(int count) {
    for (int i = 0; i < count; i++)
        copies[i] = numbers[i];
}

static long triangle(long count) {
    long sum = 0;
    for (long i = 0; i < count; i++)
        sum += i;
    return sum;
}

static int find(int target) {
    for (int i = 0; i < 1000; i++)
        if (copies[i] == target) return i;
    throw std::out_of_range("absent");
}

int main(int argc, char **) {
    long total = 0;
    fill(999 + argc);
    copy(argc - 1);
    std::thread([&] { copy(999 + argc); }).join();
    for (int iteration = 0; iteration < 4; iteration++) {
        try {
            total += triangle(100 * argc) + find(iteration);
        } catch (const std::out_of_range &) {
            total++;
        }
    }
    std::printf("%ld\n", total);
}
