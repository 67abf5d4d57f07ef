// The program of the saved profiles. The argument is the number of rounds, which each MPI rank multiplies by its number.
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static volatile long sink;

static inline void add_row(long length) {
    for (long index = 0; index < length; index++)
        sink += index;
}

__attribute__((noinline)) static void *add_rows(void *round_count) {
    for (long round = 0; round < (long)round_count; round++)
        add_row(100 + round % 900);
    return NULL;
}

__attribute__((noinline)) static void touch_pages(long page_count) {
    char *pages = mmap(NULL, page_count * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, page_count * 4096, MADV_NOHUGEPAGE);
    for (long page = 0; page < page_count; page++)
        pages[page * 4096] = 1;
}

__attribute__((noinline)) void run_uninstrumented(void) { sink = 0; }

int main(int argument_count, char **arguments) {
    const char *rank = getenv("OMPI_COMM_WORLD_RANK");
    long round_count = atol(arguments[1]) * (rank ? atoi(rank) + 1 : 1);
    pthread_t thread;
    pthread_create(&thread, NULL, add_rows, (void *)(round_count / 2));
    add_rows((void *)round_count);
    pthread_join(thread, NULL);
    touch_pages(2000);
    run_uninstrumented();
    usleep(20000);
    if (argument_count > 2) {
        // A fatal signal interrupts a block.
        ualarm(20000, 0);
        add_rows((void *)-1UL - (1UL << 63));
    }
}
