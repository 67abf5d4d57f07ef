// Compresses text with bzip2 and decompresses it again.
#include "workload.h"
#include <bzlib.h>
#include <string.h>

// The library calls this when it is built without stdio.
void bz_internal_error(int code) { exit(code); }

int main(int argc, char **argv) {
    unsigned size = (unsigned)get_scaled_amount(argc, argv, 1400000);
    unsigned compressed_size = size + size / 100 + 600;
    char *text = allocate_aligned(size);
    char *compressed = allocate_aligned(compressed_size);
    char *decompressed = allocate_aligned(size);
    fill_with_text(text, size);

    require(BZ2_bzBuffToBuffCompress(compressed, &compressed_size, text, size, 9, 0, 0) == BZ_OK,
            "compress");
    unsigned decompressed_size = size;
    require(BZ2_bzBuffToBuffDecompress(decompressed, &decompressed_size, compressed, compressed_size, 0, 0) == BZ_OK,
            "decompress");
    require(decompressed_size == size && memcmp(text, decompressed, size) == 0, "round trip");

    printf("decompressed %u bytes\n", decompressed_size);
    print_checksum(mix_bytes(0, compressed, compressed_size));
    free(text);
    free(compressed);
    free(decompressed);
    return 0;
}
