// Rank r runs (r + 1) thousand iterations of `work`, and only the last rank enters the loop in `run_on_last_rank`.
#include <mpi.h>
#include <stdio.h>

long work(long iterations);

static volatile long sink;

__attribute__((noinline)) void run_on_last_rank(long iterations) {
    for (long i = 0; i < iterations; i++)
        sink = i;
}

int main(int argc, char **argv) {
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    long local_sum = work(1000L * (rank + 1)), global_sum = 0;
    if (rank == ranks - 1)
        run_on_last_rank(100L * ranks);
    MPI_Reduce(&local_sum, &global_sum, 1, MPI_LONG, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%ld\n", global_sum);
    return MPI_Finalize();
}
