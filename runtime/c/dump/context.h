/* What the parts of one profile are written from. */
#pragma once
#include "record_pages.h"
#include "writer.h"

struct dump_request {
    const char *termination; /* how the process ends, such as "exit 0" */
    bool is_partial;         /* the process continues, and will replace this profile */
    bool is_last;            /* the process is about to end */
    bool is_in_destructor;   /* of a library */
};

/* The state of one call of dump_profile. */
struct dump {
    const struct dump_request *request;
    const struct snapshot *snapshot;
    struct arena *arena;
    struct workspace workspace;
    struct record_pages record_pages;
    struct totals totals;
    struct writer buffered; /* what the text ranges of summaries and rows refer to */
    struct function_summary *summaries;
    struct loop_row *loop_rows;
    size_t summary_count, loop_row_count;
    char hottest_unit[256]; /* the description of the unit whose function executed the most instructions */
    u64 hottest_instruction_count;
    bool is_hottest_ir, has_other_units;
};

static inline struct text_range buffer_string(struct dump *dump, const char *text) {
    size_t start = dump->buffered.length;
    write_string(&dump->buffered, text);
    return (struct text_range){start, dump->buffered.length};
}
