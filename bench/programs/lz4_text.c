// Compresses text with LZ4's fast and high-compression modes, and decompresses it again.
#include "workload.h"
#include <lz4.h>
#include <lz4hc.h>
#include <string.h>

int main(int argc, char **argv) {
    enum { SIZE = 1 << 19, CAPACITY = LZ4_COMPRESSBOUND(SIZE), HC_INTERVAL = 8 };
    char *text = allocate_aligned(SIZE);
    char *compressed = allocate_aligned(CAPACITY);
    char *decompressed = allocate_aligned(SIZE);
    fill_with_text(text, SIZE);

    uint64_t checksum = 0;
    for (long repetition = 0, repetitions = get_scaled_amount(argc, argv, 40); repetition < repetitions; repetition++) {
        int size = repetition % HC_INTERVAL ? LZ4_compress_default(text, compressed, SIZE, CAPACITY)
                                       : LZ4_compress_HC(text, compressed, SIZE, CAPACITY, 6);
        require(LZ4_decompress_safe(compressed, decompressed, size, SIZE) == SIZE, "decompress");
        require(memcmp(text, decompressed, SIZE) == 0, "round trip");
        checksum = mix_value(checksum, (uint64_t)size);
    }

    print_checksum(checksum);
    free(text);
    free(compressed);
    free(decompressed);
    return 0;
}
