// Prints the size of the writable segments of all modules.
#include "case.h"
#include <link.h>

static int add_segment_sizes(struct dl_phdr_info *info, size_t size, void *total) {
    for (int i = 0; i < info->dlpi_phnum; i++)
        if (info->dlpi_phdr[i].p_type == PT_LOAD && info->dlpi_phdr[i].p_flags & PF_W)
            *(size_t *)total += info->dlpi_phdr[i].p_memsz;
    return 0;
}

int main(void) {
    size_t total = 0;
    dl_iterate_phdr(add_segment_sizes, &total);
    printf("%zu", total);
}
