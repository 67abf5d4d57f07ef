// Two inlined methods of one name. `same_method_name PHYSICS_STEPS AUDIO_STEPS` sets their trip counts.
#include <cstdlib>

namespace {
volatile long sink;

struct Physics {
    __attribute__((always_inline)) void update(long step_count) {
        for (long i = 0; i < step_count; i++)
            sink = i;
    }
};

struct Audio {
    void update(long step_count);
};

__attribute__((always_inline)) inline void Audio::update(long step_count) {
    for (long i = 0; i < step_count; i++)
        sink = sink + i;
}
} // namespace

int main(int, char **argv) {
    Physics().update(atol(argv[1]));
    Audio().update(atol(argv[2]));
}
