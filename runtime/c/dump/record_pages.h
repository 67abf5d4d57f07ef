/* Records are several times the size of the code. They are pages of the program's file, so those that have been
 * read are discarded, and do not raise its peak memory. */
#pragma once
#include "model.h"

struct record_pages {
    const struct module *module;
    struct range read_range; /* since pages were last discarded */
    struct range mapping;    /* the one that was last looked up */
    bool is_file_mapping;
};

/* Call it after the record of `summary` has been read. */
INTERNAL void release_record_pages(struct record_pages *pages, const struct function_summary *summary,
                                   struct workspace *workspace);
