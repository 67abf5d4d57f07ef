// Compresses text with zstd under three of its strategies, and decompresses it again.
#define ZSTD_STATIC_LINKING_ONLY
#include "workload.h"
#include <string.h>
#include <zstd.h>

enum { CONTEXT_SIZE = 32 << 20 };

int main(int argc, char **argv) {
    size_t size = (size_t)get_scaled_amount(argc, argv, 4200000);
    size_t capacity = ZSTD_compressBound(size);

    // The library compares the addresses of its buffers, so one allocation fixes their order.
    char *memory = allocate_aligned(2 * (size_t)CONTEXT_SIZE + 2 * size + capacity);
    ZSTD_CCtx *compressor = ZSTD_initStaticCCtx(memory, CONTEXT_SIZE);
    ZSTD_DCtx *decompressor = ZSTD_initStaticDCtx(memory + CONTEXT_SIZE, CONTEXT_SIZE);
    require(compressor && decompressor, "create the contexts");
    char *text = memory + 2 * (size_t)CONTEXT_SIZE;
    char *decompressed = text + size;
    char *compressed = decompressed + size;
    fill_with_text(text, size);

    static const int levels[] = {1, 3, 7};
    uint64_t checksum = 0;
    for (size_t i = 0; i < sizeof levels / sizeof *levels; i++) {
        size_t compressed_size = ZSTD_compressCCtx(compressor, compressed, capacity, text, size, levels[i]);
        require(!ZSTD_isError(compressed_size), "compress");
        require(ZSTD_decompressDCtx(decompressor, decompressed, size, compressed, compressed_size) == size,
                "decompress");
        require(memcmp(text, decompressed, size) == 0, "round trip");
        checksum = mix_bytes(checksum, compressed, compressed_size);
    }

    print_checksum(checksum);
    free(memory);
    return 0;
}
