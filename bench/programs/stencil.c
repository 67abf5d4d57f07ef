// Heat diffusion on a grid: short, dense inner loops, where a counter update per iteration would be costly.
#include "workload.h"

enum { GRID_SIZE = 200 };

static double grids[2][GRID_SIZE][GRID_SIZE];

static void diffuse_heat(double output[restrict GRID_SIZE][GRID_SIZE], double input[restrict GRID_SIZE][GRID_SIZE]) {
    for (int y = 1; y < GRID_SIZE - 1; y++)
        for (int x = 1; x < GRID_SIZE - 1; x++)
            output[y][x] = 0.25 * (input[y - 1][x] + input[y + 1][x] + input[y][x - 1] + input[y][x + 1]);
}

int main(int argc, char **argv) {
    uint64_t state = 1;
    for (int y = 0; y < GRID_SIZE; y++)
        for (int x = 0; x < GRID_SIZE; x++)
            grids[0][y][x] = grids[1][y][x] = generate_random(&state) % 1000;

    for (long steps = get_scaled_amount(argc, argv, 4800); steps > 0; steps--) {
        diffuse_heat(grids[1], grids[0]);
        diffuse_heat(grids[0], grids[1]);
    }

    print_checksum(mix_bytes(0, grids[0], sizeof grids[0]));
    return 0;
}
