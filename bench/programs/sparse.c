// Power iteration on a sparse matrix: an inner loop of a few iterations that is entered very often.
#include "workload.h"

enum { ROWS = 4000, MAX_ROW_LENGTH = 24 };

static int row_starts[ROWS + 1];
static int columns[ROWS * MAX_ROW_LENGTH];
static double weights[ROWS * MAX_ROW_LENGTH];
static double vector[ROWS], product[ROWS];

static void multiply_and_normalize(void) {
    double maximum = 0;
    for (int row = 0; row < ROWS; row++) {
        double sum = 0;
        for (int i = row_starts[row]; i < row_starts[row + 1]; i++)
            sum += weights[i] * vector[columns[i]];
        product[row] = sum;
        maximum = sum > maximum ? sum : maximum;
    }
    for (int row = 0; row < ROWS; row++)
        vector[row] = product[row] / maximum;
}

int main(int argc, char **argv) {
    uint64_t state = 1;
    int nonzero_count = 0;
    for (int row = 0; row < ROWS; row++) {
        for (uint32_t remaining = 1 + generate_random(&state) % MAX_ROW_LENGTH; remaining > 0; remaining--) {
            columns[nonzero_count] = (int)(generate_random(&state) % ROWS);
            weights[nonzero_count++] = 1 + generate_random(&state) % 100;
        }
        row_starts[row + 1] = nonzero_count;
        vector[row] = 1;
    }

    for (long steps = get_scaled_amount(argc, argv, 5400); steps > 0; steps--)
        multiply_and_normalize();

    print_checksum(mix_bytes(0, vector, sizeof vector));
    return 0;
}
