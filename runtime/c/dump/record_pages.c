#include "record_pages.h"

void release_record_pages(struct record_pages *pages, const struct function_summary *summary,
                          struct workspace *workspace) {
    enum { MIN_DISCARD_BYTES = 256 << 10 };
    struct range *read = &pages->read_range;
    uintptr_t address = (uintptr_t)summary->function->record;
    if (summary->module != pages->module) *read = (struct range){address, address};
    pages->module = summary->module;
    *read = (struct range){get_min(read->start, address), get_max(read->end, address)};
    if (read->end - read->start < MIN_DISCARD_BYTES) return;
    /* A packed program, or an unloaded library, has its records in memory that could not be read back. */
    if (!is_in_range(pages->mapping, address))
        pages->is_file_mapping =
            find_file_mapping(address, allocate_in_workspace(workspace, 1, MAPPING_SEARCH_BYTES), &pages->mapping);
    uintptr_t start = round_up(read->start, MAX_PAGE_BYTES), end = read->end / MAX_PAGE_BYTES * MAX_PAGE_BYTES;
    if (pages->is_file_mapping && is_in_range(pages->mapping, start) && is_in_range(pages->mapping, end))
        advise_memory(start, end - start, ADVISE_DISCARD);
    *read = (struct range){address, address};
}
