#include <mpi.h>
#include <stdio.h>

long work(long iterations);

int main(int argc, char **argv) {
    int ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    printf("%ld\n", work(1000 * ranks));
    return MPI_Finalize();
}
