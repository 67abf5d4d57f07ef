// Searches text with PCRE2's backtracking matcher.
#include "workload.h"
#include <pcre2.h>

static const char *const patterns[] = {
    "\\b(\\w+) \\1\\b", "[aeiou]{3,}\\w*", "(?m)^t.*?e$", "\\b(?:th|sh|st)[a-z]+(?= )", "(\\w)(\\w)\\w?\\2\\1",
};

static uint64_t search_text(const char *pattern, const char *text, size_t size) {
    int error = 0;
    PCRE2_SIZE offset = 0;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, 0, &error, &offset, NULL);
    require(code != NULL, "compile");
    pcre2_match_data *match = pcre2_match_data_create_from_pattern(code, NULL);
    uint64_t checksum = 0;
    for (size_t start_offset = 0; pcre2_match(code, (PCRE2_SPTR)text, size, start_offset, 0, match, NULL) > 0;) {
        start_offset = pcre2_get_ovector_pointer(match)[1];
        checksum = mix_value(checksum, start_offset);
    }
    pcre2_match_data_free(match);
    pcre2_code_free(code);
    return checksum;
}

int main(int argc, char **argv) {
    size_t size = (size_t)get_scaled_amount(argc, argv, 900000);
    char *text = allocate_aligned(size);
    fill_with_text(text, size);
    uint64_t checksum = 0;
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++)
        checksum = mix_value(checksum, search_text(patterns[i], text, size));
    print_checksum(checksum);
    free(text);
    return 0;
}
