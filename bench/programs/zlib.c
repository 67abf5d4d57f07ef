// Compresses text with zlib at a fast and at the default level, and decompresses it again.
#include "workload.h"
#include <string.h>
#include <zlib.h>

int main(int argc, char **argv) {
    uLong size = (uLong)get_scaled_amount(argc, argv, 2200000);
    uLong capacity = compressBound(size);
    Bytef *text = allocate_aligned(size);
    Bytef *compressed = allocate_aligned(capacity);
    Bytef *decompressed = allocate_aligned(size);
    fill_with_text((char *)text, size);

    static const int levels[] = {1, 6};
    uint64_t checksum = 0;
    for (size_t i = 0; i < sizeof levels / sizeof *levels; i++) {
        uLong compressed_size = capacity;
        uLong decompressed_size = size;
        require(compress2(compressed, &compressed_size, text, size, levels[i]) == Z_OK, "compress");
        require(uncompress(decompressed, &decompressed_size, compressed, compressed_size) == Z_OK, "decompress");
        require(decompressed_size == size && memcmp(text, decompressed, size) == 0, "round trip");
        checksum = mix_value(checksum, crc32(0, compressed, (uInt)compressed_size));
    }

    print_checksum(checksum);
    free(text);
    free(compressed);
    free(decompressed);
    return 0;
}
