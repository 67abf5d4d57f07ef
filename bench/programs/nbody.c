// Bodies under gravity: floating-point arithmetic in a triangular nest of loops.
#include "workload.h"
#include <math.h>

enum { BODY_COUNT = 64, AXIS_COUNT = 3 };

static struct {
    double position[AXIS_COUNT], velocity[AXIS_COUNT], mass;
} bodies[BODY_COUNT];

static void advance_bodies(double time_step) {
    for (int i = 0; i < BODY_COUNT; i++) {
        for (int j = i + 1; j < BODY_COUNT; j++) {
            double delta[AXIS_COUNT];
            double distance_squared = 0.01;
            for (int axis = 0; axis < AXIS_COUNT; axis++) {
                delta[axis] = bodies[i].position[axis] - bodies[j].position[axis];
                distance_squared += delta[axis] * delta[axis];
            }
            double force_scale = time_step / (distance_squared * sqrt(distance_squared));
            for (int axis = 0; axis < AXIS_COUNT; axis++) {
                bodies[i].velocity[axis] -= delta[axis] * bodies[j].mass * force_scale;
                bodies[j].velocity[axis] += delta[axis] * bodies[i].mass * force_scale;
            }
        }
    }
    for (int i = 0; i < BODY_COUNT; i++)
        for (int axis = 0; axis < AXIS_COUNT; axis++)
            bodies[i].position[axis] += time_step * bodies[i].velocity[axis];
}

int main(int argc, char **argv) {
    uint64_t state = 1;
    for (int i = 0; i < BODY_COUNT; i++) {
        bodies[i].mass = 1 + generate_random(&state) % 10;
        for (int axis = 0; axis < AXIS_COUNT; axis++)
            bodies[i].position[axis] = generate_random(&state) % 1000 / 10.0;
    }

    for (long steps = get_scaled_amount(argc, argv, 13000); steps > 0; steps--)
        advance_bodies(0.01);

    print_checksum(mix_bytes(0, bodies, sizeof bodies));
    return 0;
}
