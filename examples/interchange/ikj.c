// ijk.c with its two inner loops swapped.
#include <stdio.h>

enum { ROWS = 500, INNER = 901, COLUMNS = 603 };

static float a[ROWS][INNER], b[INNER][COLUMNS], c[ROWS][COLUMNS];

// The innermost loop accesses rows of b and c sequentially, and its iterations are independent.
static void multiply(void) {
    for (int i = 0; i < ROWS; i++)
        for (int k = 0; k < INNER; k++)
            for (int j = 0; j < COLUMNS; j++)
                c[i][j] += a[i][k] * b[k][j];
}

int main(void) {
    for (int k = 0; k < INNER; k++) {
        for (int i = 0; i < ROWS; i++)
            a[i][k] = (float)((i + k) % 7);
        for (int j = 0; j < COLUMNS; j++)
            b[k][j] = (float)(k * j % 5);
    }

    multiply();

    double checksum = 0;
    for (int i = 0; i < ROWS; i++)
        for (int j = 0; j < COLUMNS; j++)
            checksum += c[i][j];
    printf("checksum %.0f\n", checksum);
    return 0;
}
