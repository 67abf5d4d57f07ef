// Helpers shared by the workloads: scaling, deterministic input, and a checksum of the results.
#ifndef WORKLOAD_H
#define WORKLOAD_H

#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

static inline void require(int condition, const char *message) {
    if (!condition) {
        fprintf(stderr, "failed: %s\n", message);
        exit(1);
    }
}

// `amount` of work takes about 0.1 s. The program's argument scales it, in percent.
static inline long get_scaled_amount(int argc, char **argv, long amount) {
    long percent = argc > 1 ? strtol(argv[1], NULL, 10) : 100;
    require(percent > 0, "expected a positive percentage as the scale argument");
    return (amount * percent + 99) / 100;
}

// For workloads whose behavior depends on their size: the number of repetitions at about the default size.
static inline long get_repetition_count(int argc, char **argv) {
    long percent = get_scaled_amount(argc, argv, 100);
    return percent < 100 ? 1 : percent / 100;
}

// Page-aligned, because code that branches on alignment must count the same in every run.
static inline void *allocate_aligned(size_t size) {
    void *memory = aligned_alloc(4096, (size + 4095) / 4096 * 4096);
    require(memory != NULL, "allocate memory");
    return memory;
}

static inline uint32_t generate_random(uint64_t *state) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*state >> 33);
}

static inline uint64_t mix_value(uint64_t checksum, uint64_t value) {
    return (checksum ^ value) * 1099511628211U + 1;
}

static inline uint64_t mix_bytes(uint64_t checksum, const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++)
        checksum = mix_value(checksum, ((const unsigned char *)bytes)[i]);
    return checksum;
}

static inline void print_checksum(uint64_t checksum) {
    printf("checksum %016" PRIx64 "\n", checksum);
}

// Generates random words with a skewed frequency distribution, so that `text` compresses like prose.
static inline void fill_with_text(char *text, size_t size) {
    static const char letters[] = "eeetttaaooiinnsshhrrdlcumwfgypbv";
    uint64_t random_state = 1;
    size_t used = 0;
    while (used < size) {
        uint32_t random_value = generate_random(&random_state);
        uint64_t word = (random_value >> 8) % (8U << (random_value % 11));
        for (uint32_t remaining = 2 + generate_random(&word) % 8; remaining > 0 && used < size; remaining--)
            text[used++] = letters[generate_random(&word) % 32];
        if (used < size)
            text[used++] = random_value % 13 == 0 ? '\n' : ' ';
    }
}

#endif
